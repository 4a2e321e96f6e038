#include "lib/runtime/fusible.hpp"

#include <algorithm>

#include "lib/ops/arguments.hpp"
#include "lib/ops/fusion.hpp"

namespace isonnx::runtime {
namespace {

bool is_formula_value(const Value* value, Lowering& lowering) {
  return lowering.shape_if(value) || lowering.shape_if(value, DataType::boolean);
}

// A fused step has the shape that its operands broadcast to. A scalar parameter takes no part in its node's shape.
bool broadcasts_like_an_operand(const Node& node, const ops::Expressible& op, std::size_t index, Lowering& lowering) {
  const Facts& input = lowering.facts(node.input(index));
  if (input.rank() > lowering.facts(node.output()).rank()) return false;
  return !op.takes_scalar(index) || std::ranges::all_of(*input.shape, [](const Dim& dim) { return dim == 1; });
}

}  // namespace

std::optional<kernels::Term> express(const Node& node, kernels::Formula& formula,
                                     FunctionRef<kernels::Term(Value*)> term_of, Lowering& lowering) {
  const auto* op = lowering.operator_as<ops::Expressible>(&node);
  if (!op || !is_formula_value(node.output(), lowering)) return std::nullopt;
  for (std::size_t i = 1; i < node.outputs().size(); ++i)
    if (node.output(i) && node.output(i)->is_used()) return std::nullopt;

  std::vector<ops::FormulaContext::Input> inputs(node.inputs().size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    Value* input = node.input(i);
    // A reduction's operator has read its constant axes from the node.
    if (!input || (i == 1 && input->constant() && node.op_type.starts_with("Reduce"))) continue;
    if (!is_formula_value(input, lowering)) return std::nullopt;
    if (input->constant() && input->constant()->count() == 1) {
      const Tensor& constant = *input->constant();
      const float value =
          constant.type() == DataType::float32 ? *constant.data<float>() : static_cast<float>(ops::read_int(constant));
      inputs[i] = {formula.constant(value), value};
    } else if (broadcasts_like_an_operand(node, *op, i, lowering)) {
      inputs[i].term = term_of(input);
    } else {
      return std::nullopt;
    }
  }
  return op->express({formula, inputs, lowering.facts(node.output()).rank().value_or(0)});
}

Fusibility fusibility(const Node& node, Lowering& lowering) {
  kernels::Formula formula;
  const std::optional<kernels::Term> result =
      express(node, formula, [&](Value*) { return formula.operand(0); }, lowering);
  if (!result) return Fusibility::none;
  formula.finish(*result);
  return formula.needs_whole_rows() ? Fusibility::rowwise : Fusibility::elementwise;
}

}  // namespace isonnx::runtime
