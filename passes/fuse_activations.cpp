// Activations that exporters spell out. They differ in how they group the factors, so a match goes by products.

#include <cmath>
#include <numbers>

#include "lib/ops/math/clip.hpp"
#include "passes/catalog.hpp"
#include "passes/operands.hpp"

namespace isonnx::passes {
namespace {

// Close enough to be the same constant, once written to five digits or stored as float16.
bool is_about(double number, double expected, DataType type) {
  return std::abs(number - expected) <= std::abs(expected) * (is_half(type) ? 1e-3 : 2e-5);
}

// The number in a constant operand that cannot broadcast the other one.
std::optional<double> scalar_of(const std::optional<ConstantOperand>& operands, const Rewriter& rewriter) {
  const std::optional<double> number = operands ? single_number(operands->constant) : std::nullopt;
  return number && keeps_shape(rewriter.facts(operands->variable), rewriter.facts(operands->constant)) ? number
                                                                                                       : std::nullopt;
}

// A value as a number times other values.
struct Product {
  double coefficient = 1;
  std::vector<Value*> factors;

  // `leaf`, and a value that is read elsewhere too, are not taken apart.
  static Product of(Value* value, const Rewriter& rewriter, const Value* leaf = nullptr) {
    Product product;
    product.multiply(value, 0, leaf, rewriter);
    return product;
  }

  bool is_power_of(const Value* x, std::size_t exponent) const {
    return factors.size() == exponent && std::ranges::all_of(factors, [x](const Value* each) { return each == x; });
  }

 private:
  void multiply(Value* value, int depth, const Value* leaf, const Rewriter& rewriter) {
    const bool may_open = value != leaf && depth < 4 && (depth == 0 || value->has_one_use());
    const Node* node = may_open ? value->producer() : nullptr;
    const auto operands = node ? ConstantOperand::of(*node) : std::nullopt;
    const std::optional<double> number = scalar_of(operands, rewriter);
    if (number && (node->is("Mul") || node->is("Div"))) {
      coefficient *= node->is("Mul") ? *number : 1 / *number;
      multiply(operands->variable, depth + 1, leaf, rewriter);
    } else if (number && node->is("Pow") && (*number == 2 || *number == 3)) {
      factors.insert(factors.end(), static_cast<std::size_t>(*number), operands->variable);
    } else if (node && arithmetic_behind(value, "Mul")) {
      for (Value* factor : node->inputs()) multiply(factor, depth + 1, leaf, rewriter);
    } else {
      factors.push_back(value);
    }
  }
};

// A value as another plus a number, where nothing else reads the sum.
struct Shifted {
  Value* base;
  double shift;

  static std::optional<Shifted> of(const Value* value, const Rewriter& rewriter) {
    const Node* add = value->has_one_use() ? arithmetic_behind(value, "Add") : nullptr;
    const auto operands = add ? ConstantOperand::of(*add) : std::nullopt;
    const std::optional<double> number = scalar_of(operands, rewriter);
    return number ? std::optional(Shifted{operands->variable, *number}) : std::nullopt;
  }
};

// ONNX Runtime has these activations for no other types.
bool has_kernels(DataType type) { return type == DataType::float32 || type == DataType::float16; }

// Whether `value` is `x + 0.044715 x^3`.
bool is_gelu_cubic(const Value* value, const Value* x, DataType type, const Rewriter& rewriter) {
  const Node* add = arithmetic_behind(value, "Add");
  if (!add || (add->input(0) != x && add->input(1) != x)) return false;
  const Product cube = Product::of(add->input(add->input(0) == x ? 1 : 0), rewriter, x);
  return cube.is_power_of(x, 3) && is_about(cube.coefficient, 0.044715, type);
}

// If `gate` is twice the normal distribution function of `x`, Gelu's name for the way that it is computed.
std::optional<std::string> gelu_approximation(const Value* gate, const Value* x, DataType type,
                                              const Rewriter& rewriter) {
  const std::optional<Shifted> sum = Shifted::of(gate, rewriter);
  const Node* curve = sum && sum->shift == 1 && sum->base->has_one_use() ? sum->base->producer() : nullptr;
  if (!curve || !(curve->is("Erf") || curve->is("Tanh"))) return std::nullopt;
  const Product argument = Product::of(curve->input(0), rewriter, x);
  if (argument.factors.size() != 1) return std::nullopt;
  if (curve->is("Erf") && argument.factors[0] == x && is_about(argument.coefficient, std::numbers::sqrt2 / 2, type))
    return "none";
  if (curve->is("Tanh") && is_about(argument.coefficient, std::numbers::sqrt2 * std::numbers::inv_sqrtpi, type) &&
      is_gelu_cubic(argument.factors[0], x, type, rewriter))
    return "tanh";
  return std::nullopt;
}

Outcome make_gelu(Node& root, Rewriter& rewriter) {
  const DataType type = rewriter.facts(root.output()).type;
  const Product product = Product::of(root.output(), rewriter);
  if (!has_kernels(type) || product.factors.size() != 2 || product.coefficient != 0.5) return no_match();
  for (const std::size_t side : {0, 1}) {
    Value* x = product.factors[side];
    const std::optional<std::string> approximation = gelu_approximation(product.factors[1 - side], x, type, rewriter);
    if (!approximation) continue;
    if (rewriter.opset() < 20) return declined("Gelu needs opset 20");
    supersede(root.output(), rewriter.op("Gelu", {x}, {{"approximate", *approximation}}), rewriter);
    return applied();
  }
  return no_match();
}

// Clip(x + b, 0, h) / h is HardSigmoid(x), with a slope of 1 / h and an offset of b / h.
Outcome make_hard_sigmoid(Node& root, Rewriter& rewriter) {
  const DataType type = rewriter.facts(root.output()).type;
  const Product product = Product::of(root.output(), rewriter);
  if (!has_kernels(type) || product.factors.size() > 2) return no_match();
  for (std::size_t side = 0; side < product.factors.size(); ++side) {
    const Node* clip = product.factors[side]->has_one_use() ? product.factors[side]->produced_by("Clip") : nullptr;
    const std::optional<Shifted> sum = clip ? Shifted::of(clip->input(0), rewriter) : std::nullopt;
    if (!sum) continue;
    const ops::ClipParams bounds = ops::ClipParams::of(*clip);
    const double high = bounds.high.value_or(0);
    if (bounds.low != 0 || high <= 0 || !is_about(product.coefficient * high, 1, type)) continue;
    Value* result = rewriter.op("HardSigmoid", {sum->base}, {{"alpha", 1 / high}, {"beta", sum->shift / high}});
    if (product.factors.size() == 2) result = rewriter.op("Mul", {product.factors[1 - side], result});
    supersede(root.output(), result, rewriter);
    return applied();
  }
  return no_match();
}

// HardSwish is defined as this very product.
Outcome make_hard_swish(Node& mul, Rewriter& rewriter) {
  for (const std::size_t side : {0, 1}) {
    Value* x = mul.input(side);
    const Node* gate = mul.input(1 - side)->produced_by("HardSigmoid");
    if (!gate || gate->input(0) != x || !gate->output()->has_one_use()) continue;
    const double slope = gate->get<float>("alpha", 0.2F);
    if (!is_about(slope, 1.0 / 6, DataType::float32) || gate->get<float>("beta", 0.5F) != 0.5F) continue;
    if (rewriter.opset() < 14) return declined("HardSwish needs opset 14");
    if (!rewriter.is_relaxed() && (slope != 1.0F / 6 || rewriter.facts(x).type != DataType::float32))
      return needs_relaxed("only in float32, and with a slope of exactly 1/6, does HardSwish round alike");
    supersede(mul.output(), rewriter.op("HardSwish", {x}), rewriter);
    return applied();
  }
  return no_match();
}

}  // namespace

Pass fuse_gelu() {
  return {.name = "fuse_gelu",
          .level = Level::relaxed,
          .summary = "From opset 20 on, turns GELU that is spelled out with Erf or Tanh into Gelu.",
          .roots = {"Mul", "Div"},
          .rewrite = make_gelu};
}

Pass fuse_hard_sigmoid() {
  return {.name = "fuse_hard_sigmoid",
          .level = Level::relaxed,
          .summary = "Turns `Clip(x + b, 0, h) / h` into HardSigmoid, also where it is one factor of a product.",
          .roots = {"Mul", "Div"},
          .rewrite = make_hard_sigmoid};
}

Pass fuse_hard_swish() {
  return {.name = "fuse_hard_swish",
          .summary =
              "From opset 14 on, turns `x * HardSigmoid(x)` with a slope of 1/6 into HardSwish. Types other than "
              "float32 need `relaxed`.",
          .roots = {"Mul"},
          .rewrite = make_hard_swish};
}

}  // namespace isonnx::passes
