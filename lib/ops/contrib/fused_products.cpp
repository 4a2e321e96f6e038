// The products with a neighbour that ONNX Runtime's graph optimizer writes into models.

#include <algorithm>
#include <array>
#include <numeric>

#include "lib/ops/catalog.hpp"
#include "lib/ops/contrib/contrib.hpp"

namespace isonnx::ops {
namespace {

// All inputs have one floating-point type. The result is rounded to it once.
Composition in_one_type(Value* (*compose)(Composer&)) {
  return [compose](Composer& c) {
    require_type(c, 0, is_floating);
    const DataType type = common_type(c);
    c.give(0, c.cast(compose(c), type));
  };
}

// With `moves_batch` the first axis goes behind the batch axes. Then, with `swaps`, the last two change places.
Value* matmul_operand(Composer& c, size_t input, bool moves_batch, bool swaps) {
  Value* x = c.widened(c[input]);
  if (!moves_batch && !swaps) return x;
  return c.transposed(x, [&](size_t rank) {
    Shape axes = Shape::filled(rank, 0);
    std::iota(axes.begin(), axes.end(), 0);
    if (moves_batch && rank > 1) std::rotate(axes.begin(), axes.begin() + 1, axes.end() - 1);
    if (swaps && rank > 1) std::swap(axes[rank - 2], axes[rank - 1]);
    return axes;
  });
}

Value* fused_matmul(Composer& c) {
  const auto is_set = [&](std::string_view name) { return c.node().get<int64_t>(name, 0) != 0; };
  const bool has_batch_flags = c.node().op_type == "FusedMatMul";
  Value* a = matmul_operand(c, 0, has_batch_flags && is_set("transBatchA"), is_set("transA"));
  Value* b = matmul_operand(c, 1, has_batch_flags && is_set("transBatchB"), is_set("transB"));
  return c.times(c.op("MatMul", {a, b}), c.node().get<float>("alpha", 1));
}

struct FusedActivation {
  std::string_view name;
  /// Its attributes, in the order in which FusedConv lists their values.
  std::array<std::string_view, 2> parameters{};
};

// Null if the node names none.
const FusedActivation* fused_activation_of(const Node& node) {
  static constexpr FusedActivation activations[] = {{"Clip", {"min", "max"}},
                                                    {"Elu", {"alpha"}},
                                                    {"HardSigmoid", {"alpha", "beta"}},
                                                    {"HardSwish"},
                                                    {"LeakyRelu", {"alpha"}},
                                                    {"ParametricSoftplus", {"alpha", "beta"}},
                                                    {"Relu"},
                                                    {"ScaledTanh", {"alpha", "beta"}},
                                                    {"Selu", {"alpha", "gamma"}},
                                                    {"Sigmoid"},
                                                    {"Softplus"},
                                                    {"Softsign"},
                                                    {"Tanh"},
                                                    {"ThresholdedRelu", {"alpha"}}};
  const auto name = node.get<std::string>("activation", "");
  if (name.empty()) return nullptr;
  const auto* found = std::ranges::find(activations, name, &FusedActivation::name);
  if (found == std::end(activations)) fail(ErrorCode::unsupported, "the activation '", name, "' is not supported");
  return found;
}

Value* fused_conv(Composer& c) {
  Value* y = c.op("Conv", {c.widened(c[0]), c.widened(c[1]), c.widened(c[2])}, convolution_attributes(c));
  if (const std::optional<Dims>& shape = c.facts(y).shape) require_shape(c, 3, *shape);
  y = c.plus(y, c.widened(c[3]));
  const FusedActivation* activation = fused_activation_of(c.node());
  const auto values = c.node().get<Attribute::Floats>("activation_params", {});
  if (!activation) return y;
  const auto count = activation->parameters.size() - std::ranges::count(activation->parameters, "");
  require_valid(count == 0 || values.size() == count, activation->name, " takes ", count,
                " numbers in 'activation_params', got ", values.size());
  if (activation->name == "Clip") return c.op("Clip", {y, c.number(values[0], y), c.number(values[1], y)});
  Attributes attributes;
  for (size_t i = 0; i < count; ++i) attributes.emplace_back(std::string(activation->parameters[i]), values[i]);
  return c.op(activation->name, {y}, std::move(attributes));
}

Value* fused_gemm(Composer& c) {
  Value* y = c.op("Gemm", {c.widened(c[0]), c.widened(c[1]), c.widened(c[2])},
                  c.attributes({"alpha", "beta", "transA", "transB"}));
  const FusedActivation* activation = fused_activation_of(c.node());
  if (!activation) return y;
  require_valid(activation->name != "Clip", "the operator has no attributes for the bounds of a Clip");
  Attributes attributes = c.attributes({"activation_alpha", "activation_beta", "activation_gamma"});
  for (Attribute& attribute : attributes) attribute.name.erase(0, attribute.name.find('_') + 1);
  // As in ONNX Runtime, those that the activation has no use for are passed over.
  std::erase_if(attributes,
                [&](const Attribute& each) { return !std::ranges::count(activation->parameters, each.name); });
  return c.op(activation->name, {y}, std::move(attributes));
}

Value* gemm_fast_gelu(Composer& c) {
  return c.op("com.microsoft.FastGelu", {c.op("MatMul", {c.widened(c[0]), c.widened(c[1])}), c.widened(c[2])});
}

}  // namespace

void define_fused_products(OperatorRegistry& registry) {
  add_composite(registry, microsoft_operator("FusedMatMul", {2}), in_one_type(fused_matmul));
  add_composite(registry, microsoft_operator("TransposeMatMul", {2}), in_one_type(fused_matmul));
  add_composite(registry, microsoft_operator("FusedConv", {2, 4}), in_one_type(fused_conv));
  add_composite(registry, microsoft_operator("FusedGemm", {2, 3}), in_one_type(fused_gemm));
  add_composite(registry, microsoft_operator("GemmFastGelu", {2, 3}), in_one_type(gemm_fast_gelu));
}

}  // namespace isonnx::ops
