#include "passes/catalog.hpp"
#include "passes/operands.hpp"

namespace isonnx::passes {
namespace {

Outcome swap_choices(Node& where, Rewriter& rewriter) {
  const Node* negation = where.input(0)->produced_by("Not");
  if (!negation) return no_match();
  rewriter.set_inputs(where, {negation->input(0), where.input(2), where.input(1)});
  return applied();
}

// The operand that every element is taken from, or null.
Value* certain_choice(const Node& where) {
  if (where.input(1) == where.input(2)) return where.input(1);
  const Tensor* condition = where.input(0)->constant();
  const std::optional<double> truth = condition ? uniform_number(*condition) : std::nullopt;
  return truth ? where.input(*truth != 0 ? 1 : 2) : nullptr;
}

Outcome take_certain_choice(Node& where, Rewriter& rewriter) {
  Value* choice = certain_choice(where);
  if (!choice) return no_match();
  for (const Value* operand : where.inputs())
    if (operand != choice && !keeps_shape(rewriter.facts(choice), rewriter.facts(operand)))
      return declined("'", operand->name, "' may broadcast the chosen operand to a larger shape");
  rewriter.replace(where.output(), choice);
  return applied();
}

}  // namespace

Pass rewrite_where() {
  return {.name = "rewrite_where",
          .summary = "Turns `Where(Not(c), a, b)` into `Where(c, b, a)`.",
          .roots = {"Where"},
          .rewrite = swap_choices};
}

Pass eliminate_nop_where() {
  return {.name = "eliminate_nop_where",
          .summary = "Removes a Where that always takes one operand, unless the others broadcast it.",
          .roots = {"Where"},
          .rewrite = take_certain_choice};
}

}  // namespace isonnx::passes
