// Removes nodes that leave every element where it is.

#include <algorithm>

#include "lib/ops/base/dim.hpp"
#include "lib/ops/tensor/concat.hpp"
#include "lib/ops/tensor/gather.hpp"
#include "lib/ops/tensor/shape.hpp"
#include "lib/ops/tensor/size_lists.hpp"
#include "lib/ops/tensor/transpose.hpp"
#include "passes/catalog.hpp"
#include "passes/layout.hpp"

namespace isonnx::passes {
namespace {

using std::int64_t;
using std::size_t;

// Whether it is a Reshape or Expand of `x` to Shape(x), which can be told even where the rank is unknown.
bool targets_own_shape(const Node& node) {
  const Node* shape = node.input(1) ? node.input(1)->produced_by("Shape") : nullptr;
  if (!shape || shape->input(0) != node.input(0) || !(node.is("Reshape") || node.is("Expand"))) return false;
  const ops::ShapeParams params = ops::ShapeParams::of(*shape);
  return params.start == 0 && params.end == INT64_MAX;
}

// For operators that keep the order of the elements that they keep or repeat.
Outcome remove_if_shape_stays(Node& node, Rewriter& rewriter) {
  if (!have_same_shape(node.input(0), node.output(), rewriter) && !targets_own_shape(node)) return no_match();
  return forward(node, node.input(0), rewriter);
}

Pass shape_keeping_pass(std::string name, std::vector<std::string> roots, std::string_view what) {
  return {.name = std::move(name),
          .summary = join_text("Removes ", what, " whose output is proved to have the shape of its input."),
          .roots = std::move(roots),
          .rewrite = remove_if_shape_stays};
}

Outcome remove_transpose(Node& transpose, Rewriter& rewriter) {
  Shape perm = ops::TransposeParams::of(transpose).perm;
  if (perm.empty() || !std::ranges::is_sorted(perm)) {
    if (!have_same_shape(transpose.input(0), transpose.output(), rewriter)) return no_match();
    const Dims& shape = *rewriter.facts(transpose.input(0)).shape;
    Shape long_axes;
    for (const int64_t axis : ops::TransposeParams::of(transpose).permutation(shape.size()))
      if (shape[static_cast<size_t>(axis)] != 1) long_axes.push_back(axis);
    if (!std::ranges::is_sorted(long_axes)) return no_match();
  }
  return forward(transpose, transpose.input(0), rewriter);
}

// Exporters write 2^31 - 1 or 10^9 for "to the end". That is proved where a longer axis would make the tensor larger
// than the 2^48 bytes that a process can address.
bool no_axis_passes(int64_t end, size_t axis, const Facts& input) {
  auto bytes = static_cast<double>(end) * static_cast<double>(element_size(input.type));
  for (size_t other = 0; other < input.shape->size(); ++other) {
    const Dim& size = (*input.shape)[other];
    if (other != axis) bytes *= size.is_number() ? static_cast<double>(size.number()) : 0;
  }
  return bytes >= 0x1p48;
}

bool takes_everything(const ops::SliceParams& params, const Facts& input) {
  for (size_t i = 0; i < params.axes.size(); ++i) {
    const bool is_from_start = params.starts[i] == 0 && params.steps[i] == 1;
    if (is_from_start && params.ends[i] == INT64_MAX) continue;
    if (!input.shape) return false;
    const size_t axis = ops::normalize_axis(params.axes[i], input.shape->size());
    const Dim& size = (*input.shape)[axis];
    if (!ops::SliceRange::of(size, params.starts[i], params.ends[i], params.steps[i]).is_whole(size) &&
        !(is_from_start && no_axis_passes(params.ends[i], axis, input)))
      return false;
  }
  return true;
}

Outcome remove_slice(Node& slice, Rewriter& rewriter) {
  if (const std::optional<ops::SliceParams> params = ops::SliceParams::of(slice))
    return takes_everything(*params, rewriter.facts(slice.input(0))) ? forward(slice, slice.input(0), rewriter)
                                                                     : no_match();
  const Tensor* steps = slice.input(4) ? slice.input(4)->constant() : nullptr;
  const bool runs_forward =
      !slice.input(4) || (steps && std::ranges::all_of(ops::read_ints(*steps), [](int64_t step) { return step > 0; }));
  return runs_forward ? remove_if_shape_stays(slice, rewriter) : no_match();
}

Outcome remove_gather(Node& gather, Rewriter& rewriter) {
  const Tensor* indices = gather.input(1)->constant();
  if (!indices || indices->rank() != 1 || !have_same_shape(gather.input(0), gather.output(), rewriter))
    return no_match();
  if (ops::read_ints(*indices) != ops::first_axes(static_cast<size_t>(indices->count()))) return no_match();
  return forward(gather, gather.input(0), rewriter);
}

Outcome remove_split(Node& split, Rewriter& rewriter) {
  for (Value* part : split.outputs()) {
    if (!part || !part->is_used()) continue;
    if (split.outputs().size() > 1 && !have_same_shape(split.input(0), part, rewriter)) continue;
    rewriter.replace(part, split.input(0));
    return applied();
  }
  return no_match();
}

bool rejoins_split(const Node& concat, const Rewriter& rewriter) {
  const Node* split = concat.input(0)->produced_by("Split");
  if (!split || split->outputs() != concat.inputs()) return false;
  const std::optional<size_t> rank = rewriter.facts(split->input(0)).rank();
  const int64_t cut = ops::SplitParams::of(*split).axis;
  const int64_t joined = ops::ConcatParams::of(concat).axis;
  return cut == joined || (rank && ops::normalize_axis(cut, *rank) == ops::normalize_axis(joined, *rank));
}

Outcome remove_concat(Node& concat, Rewriter& rewriter) {
  if (concat.inputs().size() == 1) return forward(concat, concat.input(0), rewriter);
  if (rejoins_split(concat, rewriter)) return forward(concat, concat.input(0)->producer()->input(0), rewriter);
  const std::optional<size_t> rank = rewriter.facts(concat.output()).rank();
  if (!rank) return no_match();
  const size_t axis = ops::normalize_axis(ops::ConcatParams::of(concat).axis, *rank);
  const auto shape_of = [&](const Value* part) {
    return rewriter.facts(part).rank() == rank ? *rewriter.facts(part).shape : Dims(*rank);
  };
  std::vector<Value*> parts = concat.inputs();
  std::erase_if(parts, [&](const Value* part) { return shape_of(part)[axis] == 0; });
  if (parts.empty()) return forward(concat, concat.input(0), rewriter);
  // Where all parts turn out empty, the first gives the other sizes.
  Dims next = shape_of(parts[0]);
  next[axis] = 0;
  const auto has_length = [&](const Value* part) { return is_positive(shape_of(part)[axis]); };
  if (parts[0] != concat.input(0) && next != shape_of(concat.input(0)) && std::ranges::none_of(parts, has_length))
    parts.insert(parts.begin(), concat.input(0));
  const size_t empty_parts = concat.inputs().size() - parts.size();
  if (empty_parts == 0) return no_match();
  rewriter.set_inputs(concat, parts);
  return applied("dropped ", empty_parts, " empty inputs");
}

}  // namespace

Pass eliminate_nop_reshape() {
  return shape_keeping_pass("eliminate_nop_reshape", {"Reshape", "Squeeze", "Unsqueeze"},
                            "a Reshape, Squeeze or Unsqueeze");
}

Pass eliminate_nop_flatten() { return shape_keeping_pass("eliminate_nop_flatten", {"Flatten"}, "a Flatten"); }

Pass eliminate_nop_expand() {
  return shape_keeping_pass("eliminate_nop_expand", {"Expand", "Tile"}, "an Expand or Tile");
}

Pass eliminate_nop_transpose() {
  return {.name = "eliminate_nop_transpose",
          .summary = "Removes a Transpose that keeps the axes in order, or only exchanges axes of size 1.",
          .roots = {"Transpose"},
          .rewrite = remove_transpose};
}

Pass eliminate_nop_slice() {
  return {.name = "eliminate_nop_slice",
          .summary = "Removes a Slice that is proved to take every element, in order.",
          .roots = {"Slice"},
          .rewrite = remove_slice};
}

Pass eliminate_nop_gather() {
  return {.name = "eliminate_nop_gather",
          .summary = "Removes a Gather whose constant indices list a whole axis, in order.",
          .roots = {"Gather"},
          .rewrite = remove_gather};
}

Pass eliminate_nop_split() {
  return {.name = "eliminate_nop_split",
          .summary = "Bypasses a Split for a part that is the whole input.",
          .roots = {"Split"},
          .rewrite = remove_split};
}

Pass eliminate_nop_concat() {
  return {.name = "eliminate_nop_concat",
          .summary =
              "Drops the empty inputs of a Concat, and removes one that has a single input or rejoins the parts of a "
              "Split.",
          .roots = {"Concat"},
          .rewrite = remove_concat};
}

}  // namespace isonnx::passes
