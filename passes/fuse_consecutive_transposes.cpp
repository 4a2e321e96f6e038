#include <algorithm>

#include "lib/ops/base/permutation.hpp"
#include "lib/ops/tensor/transpose.hpp"
#include "passes/catalog.hpp"
#include "passes/layout.hpp"

namespace isonnx::passes {
namespace {

Outcome compose_transposes(Node& second, Rewriter& rewriter) {
  const Node* first = second.input(0)->produced_by("Transpose");
  if (!first) return no_match();
  const ops::TransposeParams inner = ops::TransposeParams::of(*first);
  const ops::TransposeParams outer = ops::TransposeParams::of(second);
  // Where neither tells the rank, both reverse the axes, and the empty permutation says that they cancel.
  const std::size_t rank = std::max(inner.perm.size(), outer.perm.size());
  const Shape perm = ops::permuted(inner.permutation(rank), outer.permutation(rank));
  if (std::ranges::is_sorted(perm)) return forward(second, first->input(0), rewriter);
  rewriter.set_input(second, 0, first->input(0));
  rewriter.set_attribute(second, {"perm", perm});
  return applied();
}

}  // namespace

Pass fuse_consecutive_transposes() {
  return {.name = "fuse_consecutive_transposes",
          .summary = "Composes two Transposes into one, or into none if they cancel.",
          .roots = {"Transpose"},
          .rewrite = compose_transposes};
}

}  // namespace isonnx::passes
