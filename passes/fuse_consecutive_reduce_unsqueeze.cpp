#include <isonnx/operator.hpp>

#include "lib/ops/reduce/arg.hpp"
#include "lib/ops/tensor/reshape.hpp"
#include "passes/catalog.hpp"
#include "passes/operands.hpp"
#include "passes/reduced_axes.hpp"

namespace isonnx::passes {
namespace {

Outcome keep_axes(Node& unsqueeze, Rewriter& rewriter) {
  const Node* reduce = unsqueeze.input(0)->producer();
  if (!reduce || !reduce->domain.empty() || !builtin_operators().find(*reduce)) return no_match();
  const bool is_arg = reduce->is("ArgMax") || reduce->is("ArgMin");
  if (!(is_arg || reduce->op_type.starts_with("Reduce")) || reduce->get<std::int64_t>("keepdims", 1) != 0)
    return no_match();
  if (!sole_reader(reduce->output())) return declined("the result without the axes is needed too");

  // If as many axes come back as went, both lists count in the same rank.
  const std::optional<std::size_t> rank = rewriter.facts(reduce->input(0)).rank();
  const std::optional<Shape> removed =
      is_arg ? sorted_axes({ArgParams::of(*reduce).axis}, rank) : reduced_axes(*reduce, rank);
  const std::optional<Shape> inserted = ops::SqueezeParams::of(unsqueeze).axes.get(unsqueeze);
  if (!removed || !inserted || sorted_axes(*inserted, rank) != *removed)
    return declined("the Unsqueeze does not put back just the reduced axes");

  Node& kept = rebuild(*reduce, reduce->inputs(), rewriter);
  rewriter.set_attribute(kept, {"keepdims", 1});
  supersede(unsqueeze.output(), kept.output(), rewriter);
  return applied();
}

}  // namespace

Pass fuse_consecutive_reduce_unsqueeze() {
  return {.name = "fuse_consecutive_reduce_unsqueeze",
          .summary = "Sets `keepdims` on a reduction, ArgMax or ArgMin whose axes an Unsqueeze puts back.",
          .roots = {"Unsqueeze"},
          .rewrite = keep_axes};
}

}  // namespace isonnx::passes
