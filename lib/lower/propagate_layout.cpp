#include <algorithm>

#include "lib/lower/fusible.hpp"
#include "lib/lower/layout.hpp"
#include "lib/lower/stages.hpp"
#include "lib/ops/base/permutation.hpp"

namespace isonnx::lower {
namespace {

using std::int64_t;
using std::size_t;

ops::ChannelsLast takes_channels_last(const Node& node, Lowering& lowering) {
  const Dims* shape = lowering.shape_if(node.input(0));
  const size_t rank = shape ? shape->size() : 0;
  const Dims* output = lowering.shape_if(node.output());
  if (rank < 3 || !output || output->size() != rank || node.outputs().size() != 1) return ops::ChannelsLast::impossible;
  return lowering.traits_of(node).channels_last({lowering.input_facts(node), {}});
}

// Whether an operator that gains from channels-last depends on `node`. It gives up, and says so, after a few nodes.
bool has_company(const Node& node, Lowering& lowering) {
  constexpr size_t most_nodes_searched = 64;
  std::vector<const Node*> found = {&node};
  for (size_t i = 0; i < found.size(); ++i) {
    for (const Value* output : found[i]->outputs()) {
      if (!output) continue;
      for (const Use& use : output->uses()) {
        if (std::ranges::count(found, use.node) > 0) continue;
        if (found.size() == most_nodes_searched || use.node->is("Transpose") ||
            takes_channels_last(*use.node, lowering) >= ops::ChannelsLast::preferred_in_company)
          return true;
        found.push_back(use.node);
      }
    }
  }
  return false;
}

Outcome lay_out_spatial(Node& node, ops::ChannelsLast wish, Lowering& lowering) {
  const size_t rank = lowering.shape_if(node.input(0))->size();
  const std::optional<TransposedValue> input = as_transposed(node.input(0), lowering);
  const bool carries_on = input && input->perm == ops::to_channels_first(rank);
  if (!carries_on && (wish == ops::ChannelsLast::possible ||
                      (wish == ops::ChannelsLast::preferred_in_company && !has_company(node, lowering))))
    return no_match();
  const Shape perm = ops::to_channels_last(rank);
  lowering.rewriter().set_input(node, 0, transposed(node.input(0), perm, lowering));
  steps::Step& step = *lowering.step_of(node);
  step.parts[0].is_channels_last = true;
  step.parts[0].layouts = {{0, 0, perm}};
  step.definition = {.name = node.op_type};
  Lowering::mark_lowered(node);
  restore_layout(node, perm, lowering);
  return applied("channels last");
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

Value* ints_constant(const Shape& values, Lowering& lowering) {
  return lowering.rewriter().constant(Tensor::of(Attribute::Ints(values.begin(), values.end())));
}

// For an operator that names axes, as Concat and Slice do.
Outcome move_past_named_axes(Node& node, Lowering& lowering) {
  const OperatorDefinition& definition = lowering.step_of(node)->definition;
  std::vector<size_t> moved;
  for (size_t i = 0; i < node.inputs().size(); ++i)
    if (definition.use_of(i) == InputUse::moved || definition.use_of(i) == InputUse::measured) moved.push_back(i);
  std::optional<TransposedValue> first;
  for (const size_t i : moved)
    if (!first) first = as_transposed(node.input(i), lowering);
  if (!first) return no_match();
  const Shape perm = ops::inverse(first->perm);
  // In a convolutional network, one more Transpose here saves two after.
  const bool is_spatial = perm.size() > 3 && perm == ops::to_channels_last(perm.size());
  for (const size_t i : moved)
    if (lowering.facts(node.input(i)).rank() != perm.size() ||
        (!is_spatial && !transposes_freely(node.input(i), perm, lowering)))
      return no_match();
  const std::optional<ops::AxisEdit> edit = lowering.traits_of(node).follow_transpose(node, perm);
  if (!edit) return no_match();

  Rewriter& rewriter = lowering.rewriter();
  for (const size_t i : moved) rewriter.set_input(node, i, transposed(node.input(i), perm, lowering));
  if (edit->lists) {
    std::vector<Value*> inputs = {node.input(0)};
    for (const Shape& list : *edit->lists) inputs.push_back(ints_constant(list, lowering));
    rewriter.set_inputs(node, inputs);
    node.attributes.clear();
    node.opset = newest_opset;
  }
  for (const Attribute& attribute : edit->attributes) rewriter.set_attribute(node, attribute);
  lowering.reparse(node);
  if (edit->picks) {
    Value* picked = lowering.add("Gather", {node.output(), ints_constant(*edit->picks, lowering)});
    node.graph().move_node(node, picked->producer());
    lowering.replace(node.output(), picked);
    lowering.set_facts(node.output(), {.type = DataType::int64, .shape = Dims{std::ssize(perm)}});
  } else if (!std::ranges::is_sorted(edit->output_perm)) {
    restore_layout(node, edit->output_perm, lowering);
  }
  return applied();
}

}  // namespace

Outcome propagate_layout(Node& node, Lowering& lowering) {
  // Without a rank the node may be ill-shaped, and its axes are not to be trusted.
  if (!lowering.facts(node.output()).shape || !lowering.operator_of(node)) return no_match();
  if (!lowering.step_of(node)->parts[0].layouts.empty()) return no_match();
  if (const ops::ChannelsLast wish = takes_channels_last(node, lowering); wish != ops::ChannelsLast::impossible)
    return lay_out_spatial(node, wish, lowering);
  if (node.is("Transpose")) return merge_transposes(node, lowering);
  if (const std::optional<Shape> perm = undoing_perm(node, lowering)) {
    if (lowering.traits_of(node).ignores_axes({lowering.input_facts(node), {}}))
      return move_past_elementwise(node, *perm, lowering);
    // A fused operator of another domain may demand a rank of its inputs.
    if (node.domain != "com.microsoft" && fusibility(node, lowering) == Fusibility::elementwise)
      return move_past_elementwise(node, *perm, lowering);
  }
  return move_past_named_axes(node, lowering);
}

}  // namespace isonnx::lower
