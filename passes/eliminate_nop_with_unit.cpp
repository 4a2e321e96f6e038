#include <cmath>

#include "passes/catalog.hpp"
#include "passes/operands.hpp"

namespace isonnx::passes {
namespace {

double unit_of(const Node& node) {
  return node.is("Mul") || node.is("Div") || node.is("Pow") || node.is("And") ? 1 : 0;
}

Outcome drop_neutral_operand(Node& node, Rewriter& rewriter) {
  const auto operands = ConstantOperand::of(node);
  if (!operands) return no_match();
  const std::optional<double> number = uniform_number(operands->contents());
  if (!number || *number != unit_of(node)) return no_match();
  if (!keeps_shape(rewriter.facts(operands->variable), rewriter.facts(operands->constant)))
    return declined("the constant may broadcast the other operand to a larger shape");

  const DataType type = rewriter.facts(operands->variable).type;
  const bool fits_a_double = is_floating(type) || (is_integer(type) && bit_width(type) <= 32);
  if (node.is("Pow") && is_floating(operands->contents().type()) && !fits_a_double)
    return declined("the base may be rounded to a double");

  // Among floats the neutral zero is -0 for Add and +0 for Sub. The other one turns -0 into +0.
  const bool adds_positive_zero =
      is_floating(operands->contents().type()) && *number == 0 && std::signbit(*number) == node.is("Sub");
  if (adds_positive_zero && !rewriter.is_relaxed() && rewriter.range(operands->variable).may_be_negative_zero)
    return needs_relaxed("the other operand may be -0, which this turns into +0");

  rewriter.replace(node.output(), operands->variable);
  return applied();
}

}  // namespace

Pass eliminate_nop_with_unit() {
  return {
      .name = "eliminate_nop_with_unit",
      .summary =
          "Removes `x + 0`, `x - 0`, `x * 1`, `x / 1`, `x` to the power 1, And with true, and Or or Xor with false, "
          "unless the constant broadcasts `x`. Adding +0 to a float needs `relaxed` unless `x` is never -0.",
      .roots = {"Add", "Sub", "Mul", "Div", "Pow", "And", "Or", "Xor"},
      .rewrite = drop_neutral_operand};
}

}  // namespace isonnx::passes
