// An operator right after itself does nothing more, or undoes itself.

#include "passes/catalog.hpp"

namespace isonnx::passes {
namespace {

bool gives_whole_numbers(const Node& node) {
  return node.is("Ceil") || node.is("Floor") || node.is("Round") || node.is("Sign");
}

Outcome drop_repetition(Node& node, Rewriter& rewriter) {
  const Node* first = node.input(0)->producer();
  if (!first) return no_match();
  const bool rounds_whole_numbers = gives_whole_numbers(*first) && gives_whole_numbers(node) && !node.is("Sign");
  if (!first->is(node.op_type) && !rounds_whole_numbers) return no_match();
  rewriter.replace(node.output(), node.input(0));
  return applied();
}

Outcome drop_both(Node& node, Rewriter& rewriter) {
  const Node* first = node.input(0)->produced_by(node.op_type);
  if (!first) return no_match();
  rewriter.replace(node.output(), first->input(0));
  return applied();
}

}  // namespace

Pass eliminate_consecutive_idempotent_ops() {
  return {
      .name = "eliminate_consecutive_idempotent_ops",
      .summary = "Removes the second of two Abs, Relu or Sign, and a Ceil, Floor or Round of what is already rounded.",
      .roots = {"Abs", "Ceil", "Floor", "Relu", "Round", "Sign"},
      .rewrite = drop_repetition};
}

Pass eliminate_double_negation() {
  return {.name = "eliminate_double_negation",
          .summary = "Removes a pair of Neg, Not or BitwiseNot.",
          .roots = {"Neg", "Not", "BitwiseNot"},
          .rewrite = drop_both};
}

}  // namespace isonnx::passes
