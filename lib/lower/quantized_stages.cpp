#include <algorithm>
#include <cmath>

#include "kernels/conv/winograd.hpp"
#include "lib/lower/quantized_operators.hpp"
#include "lib/lower/quantized_values.hpp"
#include "lib/lower/stages.hpp"
#include "lib/ops/base/arguments.hpp"
#include "lib/ops/base/evaluate.hpp"
#include "lib/ops/base/permutation.hpp"
#include "lib/ops/base/window.hpp"
#include "lib/ops/math/clip.hpp"
#include "lib/ops/quantized/products.hpp"
#include "lib/ops/quantized/quantize.hpp"

namespace isonnx::lower {
namespace {

using std::int64_t;
using std::size_t;

// Up to this many products of two differences of bytes cannot overflow an int32.
constexpr int64_t deepest_product = INT32_MAX / (255 * 255);
// A pool's input is padded in memory and each of its taps is visited, which suits small windows only.
constexpr int64_t largest_pool_reach = 256;

std::optional<Quantized> dequantized_input(const Node& node, size_t index, Lowering& lowering) {
  const Value* input = node.input(index);
  return uniformly_quantized_by(input ? input->produced_by("DequantizeLinear") : nullptr, lowering);
}

const Node* only_reader(const Node& node) {
  const Value* output = node.output();
  if (node.outputs().size() != 1 || !output || !output->has_one_use()) return nullptr;
  const Use use = output->uses()[0];
  return use.index == 0 && &use.node->graph() == &node.graph() ? use.node : nullptr;
}

std::optional<Quantized> quantized_output(const Node& node, Lowering& lowering) {
  const Node* reader = only_reader(node);
  return uniformly_quantized_by(reader && reader->is("QuantizeLinear") ? reader : nullptr, lowering);
}

// Where a node's result is quantized. Quantizing keeps order, so a Relu or Clip on the way narrows the levels.
struct Destination {
  Quantized quantized;
  ByteOutput output;
};

std::optional<Destination> destination_of(const Node& node, Lowering& lowering) {
  const Node* last = &node;
  ops::ClipParams bounds = {.low = -HUGE_VAL, .high = HUGE_VAL};
  if (const Node* reader = only_reader(node); reader && (reader->is("Relu") || reader->is("Clip"))) {
    if (!lowering.operator_of(*reader) || !lowering.shape_if(reader->output())) return std::nullopt;
    bounds = reader->is("Clip") ? ops::ClipParams::of(*reader) : ops::ClipParams{.low = 0, .high = HUGE_VAL};
    last = reader;
  }
  const std::optional<Quantized> quantized = quantized_output(*last, lowering);
  if (!quantized || !bounds.low || !bounds.high || !(*bounds.low <= *bounds.high)) return std::nullopt;
  const kernels::ByteRounding all = quantized->rounding();
  const auto level = [&](double bound) {
    const double steps = std::nearbyint(static_cast<float>(bound) / quantized->scale());
    return static_cast<std::int32_t>(std::clamp<double>(steps + all.zero_point, all.low, all.high));
  };
  return Destination{*quantized, {quantized->type, {all.zero_point, level(*bounds.low), level(*bounds.high)}}};
}

// The contents of a float32 constant, or of a DequantizeLinear of constants; else no tensor.
Tensor known_floats(const Value* value, Lowering& lowering) {
  if (!lowering.shape_if(value)) return {};
  if (value->constant()) return *value->constant();
  const Node* node = value->produced_by("DequantizeLinear");
  if (!node) return {};
  std::vector<Datum> inputs;
  for (const Value* input : node->inputs()) {
    if (input && !input->constant()) return {};
    inputs.push_back(input ? *input->constant() : Datum());
  }
  ops::StandaloneHost host(std::numeric_limits<size_t>::max());
  return ops::evaluate(host, *node, inputs)[0].tensor();
}

// Puts a step in place of `old`. A spatial one is channels-last, between Transposes that later cancel.
Outcome put_step(std::unique_ptr<Operator> op, const std::string& op_type, std::vector<Value*> inputs, Value* old,
                 bool is_spatial, Lowering& lowering) {
  const Shape perm = is_spatial ? ops::to_channels_last(lowering.facts(old).rank().value_or(0)) : Shape();
  if (is_spatial) inputs[0] = lowering.add("Transpose", {inputs[0]}, {{"perm", perm}});
  Value* result = lowering.add(
      std::move(op), {.name = "Quantized" + op_type, .works_in_place = op_type == "Add" || op_type == "Mul"}, inputs);
  if (is_spatial) {
    lowering.set_facts(result,
                       {.type = lowering.facts(old).type, .shape = ops::permuted(*lowering.facts(old).shape, perm)});
    result = lowering.add("Transpose", {result}, {{"perm", ops::inverse(perm)}});
  }
  lowering.replace(old, result);
  return applied(op_type, " runs in integers");
}

Outcome needs_relaxed_for_integers() { return needs_relaxed("in integers it rounds differently"); }

Outcome lower_product(Node& node, const Quantized& x, Lowering& lowering) {
  const Node* dequantize = node.input(1)->produced_by("DequantizeLinear");
  const std::optional<Quantized> w = quantized_by(dequantize, lowering);
  if (!w || !w->bytes->constant() || w->bytes->constant()->count() == 0) return no_match();
  const Shape& shape = w->bytes->constant()->shape();
  const ops::GemmParams gemm = node.is("Gemm") ? ops::GemmParams::of(node) : ops::GemmParams();
  QuantizedProduct::Params params = {.weight_zero_points = w->zero_points};
  const size_t column_axis = node.is("Conv") || gemm.transposes_b ? 0 : 1;
  if (node.is("Conv")) {
    const std::optional<Shape> output = lowering.facts(node.output()).fixed_shape();
    const bool is_small =
        output && output->size() == 4 && !kernels::WinogradFilters::suits_output((*output)[2], (*output)[3]);
    const std::optional<ops::WeightView> view =
        ops::view_of_filters(shape, params.conv.emplace(ops::ConvParams::of(node)), !is_small);
    if (!view) return no_match();
    params.view = *view;
  } else {
    if (shape.size() != 2 || gemm.transposes_a)
      return declined("the weights are no matrix, or the input is transposed");
    params.view = {{shape[1 - column_axis], shape[column_axis]}, gemm.transposes_b};
  }
  const int64_t columns = shape[column_axis];
  if (w->scales.count() > 1 &&
      ops::normalize_axis(ops::QuantizeParams::of(*dequantize).axis, shape.size()) != column_axis)
    return declined("the weights' scales differ within one sum");
  if (shape.count() / columns > deepest_product) return declined("a sum could overflow int32");
  const bool has_bias = node.input(2) && gemm.beta != 0;
  const Tensor bias = has_bias ? known_floats(node.input(2), lowering) : Tensor();
  if (has_bias && (!bias || (bias.count() != 1 && (bias.count() != columns || bias.shape().back() != columns))))
    return declined("the bias is no constant with a value for each column");
  if (!lowering.rewriter().is_relaxed()) return needs_relaxed_for_integers();

  const std::optional<Destination> y = destination_of(node, lowering);
  const double unit = y ? y->quantized.scale() : 1;
  if (y) params.bytes = y->output;
  for (int64_t i = 0; i < columns; ++i) {
    params.factors.push_back(static_cast<float>(double{gemm.alpha} * x.scale() * w->scale(i) / unit));
    params.offsets.push_back(bias ? static_cast<float>(double{gemm.beta} * bias.data<float>()[i % bias.count()] / unit)
                                  : 0);
  }
  return put_step(std::make_unique<QuantizedProduct>(std::move(params)), node.op_type,
                  {x.bytes, w->bytes, x.zero_points ? lowering.rewriter().constant(x.zero_points) : nullptr},
                  y ? y->quantized.bytes : node.output(), node.is("Conv"), lowering);
}

Outcome lower_add(Node& node, const Quantized& a, Lowering& lowering) {
  const std::optional<Quantized> b = dequantized_input(node, 1, lowering);
  const std::optional<Destination> y = destination_of(node, lowering);
  if (!b || !y) return no_match();
  if (!lowering.rewriter().is_relaxed()) return needs_relaxed_for_integers();
  const auto factor = [&](const Quantized& x) { return x.scale() / y->quantized.scale(); };
  const auto zero = [&](const Quantized& x) {
    return double{factor(x)} * (x.rounding().zero_point - x.rounding().low);
  };
  // The offset cancels the zero points to within its rounding error, which has to stay far below one level.
  if (std::max(factor(a), factor(*b)) > 256) return declined("the result's scale is far finer than an operand's");
  const kernels::ByteSum sum = {factor(a), factor(*b), static_cast<float>(-zero(a) - zero(*b)),
                                kernels::unsigned_flip(a.type), kernels::unsigned_flip(b->type)};
  return put_step(std::make_unique<QuantizedPair>(sum, y->output), node.op_type, {a.bytes, b->bytes},
                  y->quantized.bytes, false, lowering);
}

Outcome lower_mul(Node& node, const Quantized& a, Lowering& lowering) {
  const std::optional<Quantized> b = dequantized_input(node, 1, lowering);
  const std::optional<Destination> y = destination_of(node, lowering);
  if (!b || !y) return no_match();
  if (!lowering.rewriter().is_relaxed()) return needs_relaxed_for_integers();
  const double factor = double{a.scale()} * b->scale() / y->quantized.scale();
  if (factor > 1) return declined("the result's scale is far finer than the operands'");
  const auto zero = [](const Quantized& x) { return x.rounding().zero_point - x.rounding().low; };
  const kernels::ByteSum terms = {static_cast<float>(-factor * zero(*b)),
                                  static_cast<float>(-factor * zero(a)),
                                  static_cast<float>(factor * zero(a) * zero(*b)),
                                  kernels::unsigned_flip(a.type),
                                  kernels::unsigned_flip(b->type),
                                  static_cast<float>(factor)};
  return put_step(std::make_unique<QuantizedPair>(terms, y->output), node.op_type, {a.bytes, b->bytes},
                  y->quantized.bytes, false, lowering);
}

Outcome lower_function(Node& quantize, Lowering& lowering) {
  Value* result =
      uniformly_quantized_by(&quantize, lowering) ? look_up(quantize.input(0), quantize, lowering) : nullptr;
  if (!result) return no_match();
  lowering.replace(quantize.output(), result);
  return applied("a function of bytes is looked up");
}

// An operator that only picks elements may pick the bytes, where they would be quantized back to the same levels.
Outcome lower_selection(Node& node, Lowering& lowering) {
  const std::optional<Quantized> y = quantized_output(node, lowering);
  if (!y) return no_match();
  std::vector<Value*> inputs = node.inputs();
  std::vector<size_t> requantized;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (i > 0 && lowering.step_of(node)->definition.use_of(i) != InputUse::moved) continue;
    const std::optional<Quantized> x = dequantized_input(node, i, lowering);
    const bool can_look_up = x && node.is("Concat") && !x->bytes->constant();
    if (!x || (!x->has_the_levels_of(*y) && !can_look_up)) return declined("the levels change");
    if (!x->has_the_levels_of(*y)) requantized.push_back(i);
    inputs[i] = x->bytes;
  }
  for (const size_t i : requantized) inputs[i] = look_up(node.input(i), *only_reader(node), lowering);
  if (node.is("MaxPool")) {
    const PoolParams params = PoolParams::of(node);
    double reach = 1;
    for (size_t axis = 0; axis < params.kernel.size(); ++axis)
      reach *= static_cast<double>(params.kernel[axis] * params.dilation(axis) + params.pad_begin(axis) +
                                   params.pad_end(axis));
    if (reach > largest_pool_reach) return declined("the window is large");
    return put_step(std::make_unique<QuantizedMaxPool>(params), node.op_type, inputs, y->bytes, true, lowering);
  }
  Value* picked = lowering.add(node.op_type, inputs, node.attributes);
  picked->producer()->opset = node.opset;
  lowering.replace(y->bytes, picked);
  return applied(node.op_type, " moves bytes");
}

}  // namespace

Outcome fuse_integer_cast(Node& node, Lowering& lowering) {
  if (!node.is("MatMulInteger") || !lowering.shape_if(node.output(), DataType::int32)) return no_match();
  const Node* cast = only_reader(node);
  if (!cast || !cast->is("Cast") || !lowering.shape_if(cast->output())) return no_match();
  lowering.replace(cast->output(), lowering.add(ops::make_matmul_integer_to_float(node), {.name = "MatMulInteger+Cast"},
                                                node.inputs()));
  return applied();
}

Outcome run_in_integers(Node& node, Lowering& lowering) {
  if (node.is("QuantizeLinear")) return lower_function(node, lowering);
  // With a shape for its output, the node has passed its operator's checks.
  if (!node.domain.empty() || !lowering.shape_if(node.output())) return no_match();
  const std::optional<Quantized> x = dequantized_input(node, 0, lowering);
  if (!x || !lowering.operator_of(node)) return no_match();
  if (node.is("Conv") || node.is("Gemm") || node.is("MatMul")) return lower_product(node, *x, lowering);
  if (node.is("Add")) return lower_add(node, *x, lowering);
  if (node.is("Mul")) return lower_mul(node, *x, lowering);
  if (node.is("GlobalAveragePool")) {
    if (!lowering.rewriter().is_relaxed()) return needs_relaxed_for_integers();
    return put_step(std::make_unique<QuantizedMean>(x->scale(), x->rounding().zero_point - x->rounding().low),
                    node.op_type, {x->bytes}, node.output(), false, lowering);
  }
  const bool selects = node.is("MaxPool") || lowering.step_of(node)->definition.use_of(0) == InputUse::moved;
  return selects ? lower_selection(node, lowering) : no_match();
}

}  // namespace isonnx::lower
