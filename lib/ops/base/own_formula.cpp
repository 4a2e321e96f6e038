#include "lib/ops/base/own_formula.hpp"

#include <bit>

#include "kernels/quantized/half.hpp"
#include "lib/ops/base/device_of.hpp"

namespace isonnx::ops {

float only_element(const Tensor& tensor) {
  if (tensor.type() == DataType::boolean) return *tensor.data<std::uint8_t>() != 0 ? 1 : 0;
  if (tensor.type() == DataType::float32) return *tensor.data<float>();
  const std::uint16_t bits = *tensor.data<std::uint16_t>();
  return tensor.type() == DataType::float16 ? kernels::float16_to_float(bits) : kernels::bfloat16_to_float(bits);
}

std::unique_ptr<OwnFormula> OwnFormula::of(const Operator& op, bool widens_halves, const ComputeContext& context) {
  const auto is_float = [&](DataType type) { return type == DataType::float32 || (widens_halves && is_half(type)); };
  if (!context.has_output(0) || !is_float(context.output_spec().type) || !context.output_spec().shape) return nullptr;
  for (std::size_t i = 1; i < context.output_count(); ++i)
    if (context.has_output(i)) return nullptr;
  for (std::size_t i = 0; i < context.input_count(); ++i)
    if (context.has_input(i) && !is_float(context.input(i).type())) return nullptr;

  auto own = std::make_unique<OwnFormula>();
  std::vector<FormulaContext::Input> inputs(context.input_count());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!context.has_input(i)) continue;
    inputs[i].term = own->formula_.operand(static_cast<int>(i));
    if (context.input(i).count() == 1 && context.input(i).bytes()) inputs[i].scalar = only_element(context.input(i));
  }
  const Shape& shape = context.output_shape();
  const std::optional<Term> result = Traits::of(op).express({own->formula_, inputs, shape.size()});
  // An operator that hands its input on, as a Cast to the same type does, needs no copy.
  if (!result || (!widens_halves && *result == inputs[0].term)) return nullptr;
  own->formula_.finish(*result);
  if (own->formula_.needs_whole_rows() && context.input(0).shape() != shape) return nullptr;
  for (std::size_t i = 0; i < inputs.size(); ++i)
    if (inputs[i].is_scalar_read && inputs[i].scalar) own->scalars_.emplace_back(i, only_element(context.input(i)));
  return own;
}

bool OwnFormula::fits(const ComputeContext& context) const {
  return std::ranges::all_of(scalars_, [&](const auto& scalar) {
    return std::bit_cast<int>(only_element(context.input(scalar.first))) == std::bit_cast<int>(scalar.second);
  });
}

kernels::FormulaLoop formula_loop(const kernels::Formula& formula, const ComputeContext& context, bool widen) {
  std::vector<kernels::FormulaOperand> operands(context.input_count());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (!context.has_input(i)) continue;
    const Tensor& input = context.input(i);
    operands[i] = {input.bytes(), &input.shape(), input.type()};
  }
  return {device_of(context), formula, operands, context.output_shape(), widen && !formula.needs_whole_rows()};
}

bool compute_by_formula(const Operator& op, bool widens_halves, ComputeContext& context) {
  const std::unique_ptr<OwnFormula> own = OwnFormula::of(op, widens_halves, context);
  if (!own) return false;
  Tensor& output = context.output();
  if (output.count() > 0)
    formula_loop(own->formula(), context, true).evaluate(device_of(context), output.mutable_bytes(), output.type());
  return true;
}

}  // namespace isonnx::ops
