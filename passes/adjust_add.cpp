#include "passes/catalog.hpp"
#include "passes/operands.hpp"

namespace isonnx::passes {
namespace {

Outcome put_constant_second(Node& add, Rewriter& rewriter) {
  const auto operands = ConstantOperand::of(add);
  if (!operands || operands->constant == add.input(1)) return no_match();
  rewriter.set_inputs(add, {operands->variable, operands->constant});
  return applied();
}

}  // namespace

Pass adjust_add() {
  return {.name = "adjust_add",
          .summary = "Makes the constant operand of an Add its second, where some engines look for a bias.",
          .roots = {"Add"},
          .rewrite = put_constant_second};
}

}  // namespace isonnx::passes
