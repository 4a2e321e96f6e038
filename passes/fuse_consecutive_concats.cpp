#include "lib/ops/tensor/concat.hpp"
#include "passes/catalog.hpp"

namespace isonnx::passes {
namespace {

// Whether `value` comes from a Concat that is only there to feed another along the same axis.
bool is_partial_join(const Value* value, const Rewriter& rewriter) {
  const Node* inner = value->produced_by("Concat");
  const Node* outer = inner && value->has_one_use() ? value->uses()[0].node : nullptr;
  if (!outer || !outer->is("Concat") || &outer->graph() != &inner->graph()) return false;
  const std::int64_t first = ops::ConcatParams::of(*inner).axis;
  const std::int64_t second = ops::ConcatParams::of(*outer).axis;
  const std::optional<std::size_t> rank = rewriter.facts(outer->output()).rank();
  return first == second || (rank && ops::normalize_axis(first, *rank) == ops::normalize_axis(second, *rank));
}

// A whole tree is flattened at its root, since merging pair by pair would copy the list each time.
Outcome flatten(Node& root, Rewriter& rewriter) {
  if (is_partial_join(root.output(), rewriter)) return no_match();
  std::vector<Value*> parts;
  std::size_t merged = 0;
  for (std::vector<Value*> pending(root.inputs().rbegin(), root.inputs().rend()); !pending.empty();) {
    Value* next = pending.back();
    pending.pop_back();
    if (is_partial_join(next, rewriter)) {
      pending.insert(pending.end(), next->producer()->inputs().rbegin(), next->producer()->inputs().rend());
      ++merged;
    } else {
      parts.push_back(next);
    }
  }
  if (merged == 0) return no_match();
  rewriter.set_inputs(root, parts);
  return applied("took in ", merged, " Concat nodes");
}

}  // namespace

Pass fuse_consecutive_concats() {
  return {.name = "fuse_consecutive_concats",
          .summary = "Merges a Concat into the Concat along the same axis that alone reads it.",
          .roots = {"Concat"},
          .rewrite = flatten};
}

}  // namespace isonnx::passes
