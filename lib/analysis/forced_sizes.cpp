#include <algorithm>

#include "lib/analysis/refinements.hpp"
#include "lib/ops/base/dim.hpp"
#include "lib/ops/tensor/concat.hpp"

namespace isonnx::ops {

// Of the sizes that Concat forces to be equal, a computed value's says more than a graph input's, which is tied to
// nothing. So a decoder's cache takes on the batch size of the tokens.
void apply_forced_sizes(const Node& node, InputFacts inputs, Facts& output) {
  if (!node.is("Concat") || !output.shape) return;
  Dims& joined = *output.shape;
  const size_t axis = normalize_axis(ConcatParams::of(node).axis, joined.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (node.input(i)->is_graph_input() || !inputs[i]->shape || !is_positive((*inputs[i]->shape)[axis])) continue;
    for (size_t other = 0; other < joined.size(); ++other)
      if (other != axis && !joined[other].is_number()) joined[other] = (*inputs[i]->shape)[other];
    return;
  }
}

bool is_disputed(const Node& node, InputFacts inputs) {
  if (!node.is("Squeeze") || inputs.size() < 2 || !inputs[1] || inputs[1]->fixed_shape() != Shape{0}) return false;
  const std::optional<Dims>& shape = inputs[0]->shape;
  return !shape || std::ranges::any_of(*shape, [](const Dim& size) { return may_equal(size, 1); });
}

// A Reshape cannot work out its -1 if another size is zero.
void learn_from_success(const Node& node, InputFacts inputs, const Facts& output) {
  if (!node.is("Reshape") || inputs.size() < 2 || !inputs[1] || !output.shape) return;
  const std::optional<Dims> target = elements_of(*inputs[1]);
  if (!target || target->size() != output.shape->size() || std::ranges::count(*target, Dim(-1)) == 0) return;
  for (size_t axis = 0; axis < target->size(); ++axis)
    if ((*target)[axis] != -1) learn_not_zero((*output.shape)[axis]);
}

}  // namespace isonnx::ops
