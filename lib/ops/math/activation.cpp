// Activation functions. On float32 each has the roundings of its ONNX function body, except Softplus (and so Mish),
// whose body overflows, and Celu, whose body rounds positive inputs.

#include <algorithm>
#include <numbers>

#include "lib/ops/base/elements.hpp"
#include "lib/ops/base/keyword.hpp"
#include "lib/ops/base/ranges.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/broadcast_map.hpp"
#include "lib/ops/math/unary_function.hpp"

namespace isonnx::ops {
namespace {

using namespace expression;

constexpr auto leaky_relu = [](auto x, Coefficients c) { return leaky(x, c.alpha); };
constexpr auto thresholded_relu = [](auto x, Coefficients c) { return where(c.alpha < x, x, 0); };
constexpr auto elu = [](auto x, Coefficients c) { return where(x < 0, c.alpha * (exp(x) - 1), x); };
constexpr auto celu = [](auto x, Coefficients c) { return where(x < 0, c.alpha * (exp(x / c.alpha) - 1), x); };
constexpr auto selu = [](auto x, Coefficients c) { return c.beta * where(x < 0, c.alpha * exp(x) - c.alpha, x); };
constexpr auto hard_sigmoid = [](auto x, Coefficients c) { return clamp(x * c.alpha + c.beta, 0, 1); };
constexpr auto hard_swish = [](auto x, Coefficients) { return x * hard_sigmoid(x, {1.0 / 6, 0.5}); };
constexpr auto softsign = [](auto x, Coefficients) { return x / (1 + abs(x)); };
constexpr auto swish = [](auto x, Coefficients c) { return x * sigmoid(c.alpha == 1 ? x : c.alpha * x); };

constexpr auto shrink = [](auto x, Coefficients c) {
  return where(x < -c.alpha, x + c.beta, where(c.alpha < x, x - c.beta, 0));
};

// max(x, 0) + log(1 + e^-|x|). The quotient puts back what rounding took from 1 + e^-|x|.
constexpr auto softplus = [](auto x, Coefficients) {
  const auto small = exp(-abs(x));
  const auto sum = 1 + small;
  return relu(x) + (log(sum) + (small - (sum - 1)) / sum);
};

constexpr auto mish = [](auto x, Coefficients c) { return x * tanh(softplus(x, c)); };

constexpr auto gelu = [](auto x, Coefficients) {
  const auto gate = 1 + erf(x / std::numbers::sqrt2);
  return 0.5 * x * gate;
};

constexpr auto gelu_by_tanh = []<class T>(T x, Coefficients) {
  const double scale = std::sqrt(static_cast<Precision<T>>(2 / std::numbers::pi));
  const T gate = 1 + tanh(scale * (x + 0.044715 * (x * x * x)));
  return 0.5 * x * gate;
};

class Shrink : public UnaryFunction {
 public:
  explicit Shrink(const Node& node)
      : UnaryFunction(shrink, {node.get<float>("lambd", 0.5F), node.get<float>("bias", 0)}) {}

 private:
  bool takes_integers() const override { return true; }
};

// A function of `x + bias`, with one bias for each position along the last axis.
class Biased : public UnaryFunction {
 public:
  using UnaryFunction::UnaryFunction;

  void infer(InferContext& context) const override {
    UnaryFunction::infer(context);
    common_type(context);
    require_rank(context, 1, 1);
    if (!context.has_input(1) || !context.has_shapes()) return;
    require(!context.shape(0).empty(), "input 0 must have an axis for the bias");
    unify(context.shape(0).back(), context.shape(1)[0], "the last dimension and the length of the bias");
  }

  void compute(ComputeContext& context) const override {
    if (!context.has_input(1) || context.input(0).type() == DataType::float32) return UnaryFunction::compute(context);
    map_elements<double, double, double>(context, {&context.input(0), &context.input(1)}, context.output(),
                                         std::plus());
    evaluate(context, context.output(), context.output());
  }

  std::optional<Term> express(const FormulaContext& f) const override {
    return trace({f, f.has_input(1) ? f(Opcode::add, f.input(0), f.input(1)) : f.input(0)});
  }
};

// A function of input 0, times input 1.
class Gated : public UnaryFunction {
 public:
  Gated(const Node& node, const std::function<UnaryFunction(const Node&)>& gate_of) : UnaryFunction(gate_of(node)) {}

  void infer(InferContext& context) const override {
    UnaryFunction::infer(context);
    common_type(context);
    require(!context.has_shapes() || std::ranges::equal(context.shape(0), context.shape(1), may_equal),
            "the gate and the value must have one shape, got ", context.input(0).shape.value_or(Dims()), " and ",
            context.input(1).shape.value_or(Dims()));
  }

  void compute(ComputeContext& context) const override {
    evaluate(context, context.input(0), context.output());
    map_elements<double, double, double>(context, {&context.output(), &context.input(1)}, context.output(),
                                         scalar::multiply);
  }

  std::optional<Term> express(const FormulaContext& f) const override {
    return f(Opcode::mul, trace({f, f.input(0)}), f.input(1));
  }
};

UnaryFunction gelu_of(const Node& node) {
  return read_keyword<bool>(node, "approximate", {"none", "tanh"}) ? UnaryFunction(gelu_by_tanh) : UnaryFunction(gelu);
}

UnaryFunction selu_of(const Node& node) {
  const bool is_first_version = node.opset < 6;
  return UnaryFunction(selu, {node.get<float>("alpha", is_first_version ? 1.6732F : 1.6732632F),
                              node.get<float>("gamma", is_first_version ? 1.0507F : 1.050701F)});
}

UnaryFunction hard_sigmoid_of(const Node& node) {
  return UnaryFunction(hard_sigmoid, {node.get<float>("alpha", 0.2F), node.get<float>("beta", 0.5F)});
}

template <class Function>
auto with_alpha(Function function, float by_default) {
  return [=](const Node& node) { return UnaryFunction(function, {node.get<float>("alpha", by_default)}); };
}

void add_function(OperatorRegistry& registry, OperatorDefinition definition,
                  std::function<UnaryFunction(const Node&)> function_of) {
  definition.make = [function_of = std::move(function_of)](const Node& node) {
    return std::make_unique<UnaryFunction>(function_of(node));
  };
  registry.add(std::move(definition));
}

Range range_of_hard_sigmoid(const RangeQuery& q) { return bounds::float_result(q, {0, 1, true, true}); }

}  // namespace

void define_activation(OperatorRegistry& registry) {
  add_function(registry, unary_definition("LeakyRelu"), with_alpha(leaky_relu, 0.01F));
  add_function(registry, unary_definition("ThresholdedRelu"), with_alpha(thresholded_relu, 1));
  add_function(registry, unary_definition("Elu"), with_alpha(elu, 1));
  add_function(registry, unary_definition("Celu", 12), with_alpha(celu, 1));
  add_function(registry, unary_definition("Swish", 24), with_alpha(swish, 1));
  add_function(registry, unary_definition("Selu"), selu_of);
  add_function(registry, with(unary_definition("HardSigmoid"), range_of_hard_sigmoid), hard_sigmoid_of);
  add_function(registry, unary_definition("Gelu", 20), gelu_of);
  registry.add<UnaryFunction>(unary_definition("HardSwish", 14), UnaryFunction(hard_swish));
  registry.add<UnaryFunction>(unary_definition("Softplus"), UnaryFunction(softplus));
  registry.add<UnaryFunction>(unary_definition("Softsign"), UnaryFunction(softsign));
  registry.add<UnaryFunction>(unary_definition("Mish", 18), UnaryFunction(mish));
  registry.add<Shrink>(unary_definition("Shrink", 9));
  registry.add<Gated>({.name = "SwiGLU", .since = 28, .inputs = {2}, .widens_halves = true}, with_alpha(swish, 1));
  registry.add<Gated>({.name = "GeGLU", .since = 29, .inputs = {2}, .widens_halves = true}, &gelu_of);

  const auto microsoft = [](const char* name, Arity inputs) {
    OperatorDefinition definition = unary_definition(name, 1, "com.microsoft");
    definition.inputs = inputs;
    return definition;
  };
  add_function(registry, microsoft("QuickGelu", {1}), with_alpha(swish, 1.702F));
  registry.add<UnaryFunction>(microsoft("Gelu", {1}), UnaryFunction(gelu));
  registry.add<Biased>(microsoft("BiasGelu", {2}), gelu);
  registry.add<Biased>(microsoft("FastGelu", {1, 2}), gelu_by_tanh);
}

}  // namespace isonnx::ops
