#include <algorithm>

#include "lib/ops/fusion.hpp"
#include "lib/ops/permutation.hpp"
#include "lib/ops/product/product.hpp"
#include "lib/ops/tensor/concat.hpp"
#include "lib/ops/tensor/reshape.hpp"
#include "lib/ops/tensor/slice.hpp"
#include "lib/runtime/channels_last.hpp"
#include "lib/runtime/fusible.hpp"
#include "lib/runtime/layout.hpp"
#include "lib/runtime/stages.hpp"

namespace isonnx::runtime {
namespace {

using std::int64_t;
using std::size_t;

Outcome run_channels_last(Node& node, std::unique_ptr<Operator> op, size_t rank, Lowering& lowering) {
  const Shape perm = ops::to_channels_last(rank);
  lowering.rewriter().set_input(node, 0, transposed(node.input(0), perm, lowering));
  lowering.bind(node, std::move(op), {.name = node.op_type});
  restore_layout(node, perm, lowering);
  return applied("channels last");
}

// Convolutions start a channels-last stretch; other spatial operators only carry one on.
Outcome lay_out_spatial(Node& node, Lowering& lowering) {
  const Dims* shape = lowering.shape_if(node.input(0));
  const Dims* output = lowering.shape_if(node.output());
  if (!shape || !output || shape->size() < 3 || output->size() != shape->size() || node.outputs().size() != 1)
    return no_match();
  const size_t rank = shape->size();
  if (node.is("Conv"))
    return run_channels_last(node, ops::make_channels_last_conv(ops::ConvParams::of(node)), rank, lowering);

  const std::optional<TransposedValue> input = as_transposed(node.input(0), lowering);
  if (!node.is("ConvTranspose") && (!input || input->perm != ops::to_channels_first(rank))) return no_match();
  std::vector<const Facts*> inputs;
  for (const Value* value : node.inputs()) inputs.push_back(value ? &lowering.facts(value) : nullptr);
  if (!lowering.operator_as<ops::ChannelsLastCapable>(&node)->can_run_channels_last({inputs, {}})) return no_match();
  return run_channels_last(node, std::make_unique<ChannelsLast>(lowering.take_operator(node)), rank, lowering);
}

Outcome merge_transposes(Node& node, Lowering& lowering) {
  const std::optional<TransposedValue> outer = as_transposed(node.output(), lowering);
  if (!outer || !as_transposed(outer->source, lowering)) return no_match();
  lowering.replace(node.output(), transposed(outer->source, outer->perm, lowering));
  return applied("two transposes merge");
}

// Whether transposing moves no element, as the axes that may be longer than 1 keep their order.
bool transposes_as_a_view(const Dims& shape, const Shape& perm) {
  const auto missing = static_cast<int64_t>(perm.size() - shape.size());
  Shape long_axes;
  for (const int64_t axis : perm)
    if (axis >= missing && shape[axis - missing] != 1) long_axes.push_back(axis);
  return std::ranges::is_sorted(long_axes);
}

// The permutation that undoes the Transpose of the first input that has one of the output's rank.
std::optional<Shape> undoing_perm(const Node& node, Lowering& lowering) {
  for (const Value* value : node.inputs()) {
    const std::optional<TransposedValue> input = as_transposed(value, lowering);
    if (input && input->perm.size() == lowering.facts(node.output()).rank()) return ops::inverse(input->perm);
  }
  return std::nullopt;
}

bool transposes_freely(const Value* value, const Shape& perm, Lowering& lowering) {
  const std::optional<Dims>& shape = lowering.facts(value).shape;
  if (!shape || shape->size() > perm.size()) return false;
  if (value->constant() || transposes_as_a_view(*shape, perm)) return true;
  const std::optional<TransposedValue> input = as_transposed(value, lowering);
  return input && input->perm == ops::inverse(perm);
}

Outcome move_past_elementwise(Node& node, const Shape& perm, Lowering& lowering) {
  for (const Value* input : node.inputs())
    if (input && !transposes_freely(input, perm, lowering)) return no_match();
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Dims* shape = node.input(i) ? &*lowering.facts(node.input(i)).shape : nullptr;
    if (shape &&
        (shape->size() == perm.size() || !std::ranges::all_of(*shape, [](const Dim& dim) { return dim == 1; })))
      lowering.rewriter().set_input(node, i, transposed(node.input(i), perm, lowering));
  }
  restore_layout(node, perm, lowering);
  return applied();
}

// Where an axis of the logical value lies in `Transpose(value, perm)`.
Shape moved_axes(const Shape& axes, const Shape& perm) {
  const Shape places = ops::inverse(perm);
  Shape moved = ops::normalize_axes(axes, perm.size());
  for (int64_t& axis : moved) axis = places[static_cast<size_t>(axis)];
  return moved;
}

Value* ints_constant(const Shape& values, Lowering& lowering) {
  return lowering.rewriter().constant(Tensor::of(Attribute::Ints(values.begin(), values.end())));
}

// Ends a rewrite that has edited the node to work on its inputs transposed by `perm`.
Outcome finish_move(Node& node, const Shape& perm, Lowering& lowering) {
  lowering.reparse(node);
  restore_layout(node, perm, lowering);
  return applied();
}

Outcome move_past_concat(Node& node, const Shape& perm, Lowering& lowering) {
  const auto is_free = [&](const Value* input) { return transposes_freely(input, perm, lowering); };
  const auto has_rank = [&](const Value* input) { return input && lowering.facts(input).rank() == perm.size(); };
  if (!std::ranges::all_of(node.inputs(), has_rank)) return no_match();
  // In a convolutional network, one more Transpose here saves two after.
  const bool is_spatial = perm.size() > 3 && perm == ops::to_channels_last(perm.size());
  if (!is_spatial && !std::ranges::all_of(node.inputs(), is_free)) return no_match();
  lowering.rewriter().set_attribute(node, {"axis", moved_axes({ops::ConcatParams::of(node).axis}, perm)[0]});
  for (size_t i = 0; i < node.inputs().size(); ++i)
    lowering.rewriter().set_input(node, i, transposed(node.input(i), perm, lowering));
  return finish_move(node, perm, lowering);
}

Outcome move_past_split(Node& node, const TransposedValue& input, Lowering& lowering) {
  const Shape perm = ops::inverse(input.perm);
  lowering.rewriter().set_attribute(node, {"axis", moved_axes({ops::SplitParams::of(node).axis}, perm)[0]});
  lowering.rewriter().set_input(node, 0, input.source);
  return finish_move(node, perm, lowering);
}

Outcome move_past_slice(Node& node, const TransposedValue& input, Lowering& lowering) {
  const std::optional<ops::SliceParams> params = ops::SliceParams::of(node);
  if (!params) return no_match();
  const Shape perm = ops::inverse(input.perm);
  std::vector<Value*> inputs = {input.source};
  for (const Shape& list : {params->starts, params->ends, moved_axes(params->axes, perm), params->steps})
    inputs.push_back(ints_constant(list, lowering));
  lowering.rewriter().set_inputs(node, inputs);
  for (const char* old : {"starts", "ends", "axes"}) lowering.rewriter().remove_attribute(node, old);
  node.opset = newest_opset;
  return finish_move(node, perm, lowering);
}

Outcome move_past_squeeze(Node& node, const TransposedValue& input, Lowering& lowering) {
  const std::optional<Shape> axes = ops::SqueezeParams::of(node).axes.get(node);
  if (!axes || axes->empty()) return no_match();
  const Shape gone = moved_axes(*axes, ops::inverse(input.perm));
  Shape restoring;
  for (const int64_t axis : input.perm) {
    if (std::ranges::find(gone, axis) == gone.end())
      restoring.push_back(axis - std::ranges::count_if(gone, [&](int64_t other) { return other < axis; }));
  }
  Value* squeezed = lowering.add("Squeeze", {input.source, ints_constant(gone, lowering)});
  const Facts& result = lowering.facts(node.output());
  lowering.set_facts(squeezed, {.type = result.type, .shape = ops::permuted(*result.shape, ops::inverse(restoring))});
  const bool is_in_order = std::ranges::is_sorted(restoring);
  lowering.replace(node.output(),
                   is_in_order ? squeezed : lowering.add("Transpose", {squeezed}, {{"perm", restoring}}));
  return applied();
}

}  // namespace

Outcome propagate_layout(Node& node, Lowering& lowering) {
  // Without a rank the node may be ill-shaped, and its axes are not to be trusted.
  if (!lowering.facts(node.output()).shape || !lowering.operator_of(node)) return no_match();
  if (node.is("Conv") || lowering.operator_as<ops::ChannelsLastCapable>(&node)) return lay_out_spatial(node, lowering);
  if (node.is("Transpose")) return merge_transposes(node, lowering);
  if (const std::optional<Shape> perm = undoing_perm(node, lowering)) {
    if (node.is("Concat")) return move_past_concat(node, *perm, lowering);
    if (is_quantized_elementwise(node, lowering)) return move_past_elementwise(node, *perm, lowering);
    // A fused operator of another domain may demand a rank of its inputs.
    if (node.domain != "com.microsoft" && fusibility(node, lowering) == Fusibility::elementwise)
      return move_past_elementwise(node, *perm, lowering);
  }
  const std::optional<TransposedValue> input = as_transposed(node.input(0), lowering);
  if (!input) return no_match();
  if (node.is("Split")) return move_past_split(node, *input, lowering);
  if (node.is("Slice")) return move_past_slice(node, *input, lowering);
  return node.is("Squeeze") ? move_past_squeeze(node, *input, lowering) : no_match();
}

}  // namespace isonnx::runtime
