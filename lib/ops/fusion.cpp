#include "lib/ops/fusion.hpp"

namespace isonnx::ops {

bool compute_by_formula(const Expressible& op, ComputeContext& context) {
  if (context.output_spec().type != DataType::float32) return false;
  for (std::size_t i = 0; i < context.input_count(); ++i)
    if (context.has_input(i) && context.input(i).type() != DataType::float32) return false;

  kernels::Formula formula;
  std::vector<FormulaContext::Input> inputs(context.input_count());
  std::vector<kernels::FormulaOperand> operands(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!context.has_input(i)) continue;
    const Tensor& input = context.input(i);
    inputs[i].term = formula.operand(static_cast<int>(i));
    if (input.count() == 1) inputs[i].scalar = *input.data<float>();
    operands[i] = {input.data<float>(), &input.shape()};
  }
  const std::optional<Term> result = op.express({formula, inputs, context.output_shape().size()});
  if (!result) return false;
  formula.finish(*result);
  kernels::evaluate(context.device(), formula, operands, context.output_shape(),
                    context.output().mutable_data<float>());
  return true;
}

}  // namespace isonnx::ops
