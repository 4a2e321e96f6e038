#include "lib/ops/base/arguments.hpp"
#include "passes/catalog.hpp"

namespace isonnx::passes {
namespace {

Outcome inline_taken_branch(Node& node, Rewriter& rewriter) {
  const Tensor condition = rewriter.facts(node.input(0)).constant;
  if (condition.type() != DataType::boolean || condition.count() != 1) return no_match();
  const std::string_view taken = ops::read_int(condition) != 0 ? "then_branch" : "else_branch";
  Cloner cloner;
  const std::vector<Value*> results = rewriter.inline_graph(*node.subgraph(taken), cloner);
  for (Value* output : node.outputs())
    if (output) rewriter.replace(output, results[output->index()]);
  rewriter.erase_if_unused(node);
  return applied("inlined its ", taken);
}

}  // namespace

Pass eliminate_if_with_const_cond() {
  return {
      .name = "eliminate_if_with_const_cond",
      .summary = "Replaces an If by the branch that it takes, where its condition is constant or follows from shapes.",
      .roots = {"If"},
      .rewrite = inline_taken_branch};
}

}  // namespace isonnx::passes
