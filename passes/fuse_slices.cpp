// Passes that make one node of several Slices.

#include <algorithm>
#include <isonnx/traversal.hpp>
#include <map>

#include "lib/ops/tensor/gather.hpp"
#include "passes/catalog.hpp"
#include "passes/layout.hpp"

namespace isonnx::passes {
namespace {

using std::int64_t;
using std::size_t;

// What a Slice says about one axis.
struct Cut {
  int64_t start;
  int64_t end;
  int64_t step;
};

Cut compose_on_known_size(const Cut& first, const Cut& second, int64_t size) {
  const auto outer = ops::SliceRange::of(size, first.start, first.end, first.step);
  const auto inner = ops::SliceRange::of(outer.count, second.start, second.end, second.step);
  if (inner.count == 0) return {0, 0, 1};
  const int64_t start = outer.start.number() + inner.start.number() * outer.step;
  const int64_t step = inner.count == 1 ? 1 : outer.step * inner.step;
  const int64_t end = start + (inner.count.number() - 1) * step + (step > 0 ? 1 : -1);
  return {start, end < 0 ? -size - 1 : end, step};
}

// Cuts that count forward from the front do not depend on the size.
std::optional<Cut> compose(const Cut& first, const Cut& second, const Dim& size) {
  if (size.is_number()) return compose_on_known_size(first, second, size.number());
  constexpr int64_t modest = INT32_MAX;
  for (const Cut& cut : {first, second})
    if (cut.start < 0 || cut.start > modest || cut.end < 0 || cut.step <= 0 || cut.step > modest) return std::nullopt;
  const bool is_endless = second.end > (INT64_MAX - first.start) / first.step;
  const int64_t end = is_endless ? first.end : std::min(first.end, first.start + second.end * first.step);
  return Cut{first.start + second.start * first.step, end, first.step * second.step};
}

Outcome fuse_pair(Node& second, Rewriter& rewriter) {
  const Node* first = second.input(0)->produced_by("Slice");
  if (!first) return no_match();
  const Facts& source = rewriter.facts(first->input(0));
  std::map<int64_t, Cut> cuts;
  for (const Node* slice : {first, static_cast<const Node*>(&second)}) {
    const std::optional<ops::SliceParams> params = ops::SliceParams::of(*slice);
    if (!params) return declined("their bounds are not all constant");
    const std::optional<Shape> axes = absolute_axes(params->axes, source.rank());
    if (!axes) return declined("an axis counts from the end of an unknown rank");
    for (size_t i = 0; const int64_t axis : *axes) {
      const Cut cut = {params->starts[i], params->ends[i], params->steps[i]};
      ++i;
      const auto [earlier, is_new] = cuts.try_emplace(axis, cut);
      if (is_new) continue;
      const std::optional<Cut> both =
          compose(earlier->second, cut, source.shape ? (*source.shape)[static_cast<size_t>(axis)] : Dim());
      if (!both) return declined("a bound on axis ", axis, " counts from the end of an unknown size");
      earlier->second = *both;
    }
  }
  ops::SliceParams fused;
  for (const auto& [axis, cut] : cuts) {
    fused.axes.push_back(axis);
    fused.starts.push_back(cut.start);
    fused.ends.push_back(cut.end);
    fused.steps.push_back(cut.step);
  }
  return forward(second, add_slice(first->input(0), fused, rewriter), rewriter);
}

// A node that takes one run of positions from an axis of known size, and all of the other axes.
struct Piece {
  Node* node;
  size_t axis;
  int64_t start;
  int64_t count;
};

std::optional<Piece> piece_of_slice(Node& slice, const Dims& shape) {
  const std::optional<ops::SliceParams> params = ops::SliceParams::of(slice);
  if (!params) return std::nullopt;
  std::optional<Piece> piece;
  for (size_t axis = 0; const ops::SliceRange& range : params->ranges(shape)) {
    if (!range.is_whole(shape[axis])) {
      if (piece || !shape[axis].is_number() || range.step != 1 || range.count == 0) return std::nullopt;
      piece = Piece{&slice, axis, range.start.number(), range.count.number()};
    }
    ++axis;
  }
  return piece;
}

std::optional<Piece> piece_of_gather(Node& gather, const Dims& shape) {
  const Tensor* indices = gather.input(1)->constant();
  const size_t axis = ops::normalize_axis(ops::GatherParams::of(gather).axis, shape.size());
  if (!indices || indices->rank() != 1 || indices->count() == 0 || !shape[axis].is_number()) return std::nullopt;
  Shape positions = ops::read_ints(*indices);
  for (int64_t& position : positions) position += position < 0 ? shape[axis].number() : 0;
  const auto breaks_run = [](int64_t a, int64_t b) { return a == INT64_MAX || a + 1 != b; };
  if (std::ranges::adjacent_find(positions, breaks_run) != positions.end()) return std::nullopt;
  return Piece{&gather, axis, positions[0], indices->count()};
}

std::optional<Piece> piece_of(Node& node, const Rewriter& rewriter) {
  if (!(node.is("Slice") || node.is("Gather")) || !node.is_used() || node.input(0)->has_one_use()) return std::nullopt;
  const Facts& input = rewriter.facts(node.input(0));
  // Constants and lists of sizes are better left to the passes that remove their parts altogether.
  if (!input.shape || input.constant || input.elements || !rewriter.facts(node.output()).shape) return std::nullopt;
  return node.is("Slice") ? piece_of_slice(node, *input.shape) : piece_of_gather(node, *input.shape);
}

Outcome split_into(std::vector<Piece> pieces, Rewriter& rewriter) {
  Value* input = pieces[0].node->input(0);
  const size_t axis = pieces[0].axis;
  std::ranges::sort(pieces, {}, &Piece::start);
  Shape sizes;
  int64_t covered = 0;
  for (const Piece& piece : pieces) {
    if (piece.start != covered) return no_match();
    sizes.push_back(piece.count);
    covered += piece.count;
  }
  if ((*rewriter.facts(input).shape)[axis] != covered) return no_match();
  const Node& split = add_split(input, axis, sizes, rewriter);
  for (size_t i = 0; i < pieces.size(); ++i) rewriter.replace(pieces[i].node->output(), split.output(i));
  return applied("in place of ", pieces.size(), " nodes");
}

void split_everywhere(Rewriter& rewriter) {
  if (rewriter.opset() < 2) return;  // before that, Split takes only floating-point tensors
  std::vector<std::vector<Piece>> groups;
  for_each_graph(rewriter.model(), [&](Graph& graph) {
    std::map<std::pair<const Value*, size_t>, size_t> group_of;
    for (Node& node : graph.nodes()) {
      const std::optional<Piece> piece = piece_of(node, rewriter);
      if (!piece) continue;
      const auto [entry, is_new] = group_of.try_emplace({node.input(0), piece->axis}, groups.size());
      (is_new ? groups.emplace_back() : groups[entry->second]).push_back(*piece);
    }
  });
  for (const std::vector<Piece>& pieces : groups)
    if (pieces.size() > 1)
      rewriter.attempt("fuse_slices_into_split", *pieces[0].node, [&] { return split_into(pieces, rewriter); });
}

}  // namespace

Pass fuse_consecutive_slices() {
  return {.name = "fuse_consecutive_slices",
          .summary =
              "Merges two Slices with constant bounds. On an axis that both cut, its size must be known, or both must "
              "count forward from the front.",
          .roots = {"Slice"},
          .rewrite = fuse_pair};
}

Pass fuse_slices_into_split() {
  return {.name = "fuse_slices_into_split",
          .summary = "Turns Slices and Gathers that together take each position of one axis once into a Split.",
          .sweep = split_everywhere};
}

}  // namespace isonnx::passes
