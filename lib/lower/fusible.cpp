#include "lib/lower/fusible.hpp"

#include <algorithm>

#include "lib/ops/base/arguments.hpp"
#include "lib/ops/base/own_formula.hpp"

namespace isonnx::lower {
namespace {

bool is_formula_value(const Value* value, Lowering& lowering) {
  const DataType type = value ? lowering.facts(value).type : DataType::undefined;
  return (type == DataType::float32 || type == DataType::boolean || is_half(type)) && lowering.shape_if(value, type);
}

// A fused step has the shape that its operands broadcast to. A scalar parameter takes no part in its node's shape.
bool broadcasts_like_an_operand(const Node& node, const ops::Traits& op, std::size_t index, Lowering& lowering) {
  const Facts& input = lowering.facts(node.input(index));
  if (input.rank() > lowering.facts(node.output()).rank()) return false;
  return !op.takes_scalar(index) || std::ranges::all_of(*input.shape, [](const Dim& dim) { return dim == 1; });
}

}  // namespace

std::optional<kernels::Term> express(const Node& node, kernels::Formula& formula,
                                     FunctionRef<kernels::Term(Value*)> term_of, Lowering& lowering) {
  if (!is_formula_value(node.output(), lowering) || !lowering.operator_of(node) ||
      !lowering.step_of(node)->parts[0].layouts.empty())
    return std::nullopt;
  const ops::Traits* op = &lowering.traits_of(node);
  for (std::size_t i = 1; i < node.outputs().size(); ++i)
    if (node.output(i) && node.output(i)->is_used()) return std::nullopt;

  std::vector<ops::FormulaContext::Input> inputs(node.inputs().size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    Value* input = node.input(i);
    if (!input || op->has_read(i)) continue;
    if (!is_formula_value(input, lowering)) return std::nullopt;
    if (input->constant() && input->constant()->count() == 1) {
      const float value = ops::only_element(*input->constant());
      inputs[i] = {formula.constant(value), value};
    } else if (broadcasts_like_an_operand(node, *op, i, lowering)) {
      inputs[i].term = term_of(input);
    } else {
      return std::nullopt;
    }
  }
  const std::optional<kernels::Term> result =
      op->express({formula, inputs, lowering.facts(node.output()).rank().value_or(0)});
  const DataType type = lowering.facts(node.output()).type;
  if (!result || !is_half(type) || formula.step(*result).opcode == ops::rounding_to(type)) return result;
  return formula.apply(ops::rounding_to(type), *result);
}

Fusibility fusibility(const Node& node, Lowering& lowering) {
  kernels::Formula formula;
  const std::optional<kernels::Term> result =
      express(node, formula, [&](Value*) { return formula.operand(0); }, lowering);
  if (!result) return Fusibility::none;
  formula.finish(*result);
  return formula.needs_whole_rows() ? Fusibility::rowwise : Fusibility::elementwise;
}

}  // namespace isonnx::lower
