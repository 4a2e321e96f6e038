#include "lib/ops/halves.hpp"

#include "kernels/device.hpp"
#include "kernels/half.hpp"
#include "lib/ops/evaluate.hpp"

namespace isonnx::ops {
namespace {

template <class From, class To, class Convert>
void convert_all(const kernels::Device& device, const Tensor& source, Tensor& target, Convert convert) {
  const From* from = source.data<From>();
  To* to = target.mutable_data<To>();
  device.parallel_for(source.count(), 2, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) to[i] = convert(from[i]);
  });
}

bool involves_halves(const ComputeContext& context) {
  for (std::size_t i = 0; i < context.input_count(); ++i)
    if (context.has_input(i) && is_half(context.datum(i).type())) return true;
  for (std::size_t i = 0; i < context.output_count(); ++i)
    if (is_half(context.output_spec(i).type)) return true;
  return false;
}

}  // namespace

Tensor widen_half(Host& host, const Tensor& tensor) {
  if (!is_half(tensor.type())) return tensor;
  Tensor wide = host.allocate(DataType::float32, tensor.shape());
  convert_all<std::uint16_t, float>(host.device(), tensor, wide, [&](std::uint16_t bits) {
    return tensor.type() == DataType::float16 ? kernels::float16_to_float(bits) : kernels::bfloat16_to_float(bits);
  });
  return wide;
}

void round_to_half(const kernels::Device& device, const Tensor& source, Tensor& target) {
  convert_all<float, std::uint16_t>(device, source, target, [&](float value) {
    return target.type() == DataType::float16 ? kernels::float_to_float16(value) : kernels::float_to_bfloat16(value);
  });
}

void compute_in_float32(const Operator& op, ComputeContext& context) {
  if (!involves_halves(context)) return op.compute(context);
  std::vector<Datum> inputs(context.input_count());
  std::vector<const Datum*> pointers(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!context.has_input(i)) continue;
    inputs[i] = widen_half(context.host(), context.input(i));
    pointers[i] = &inputs[i];
  }
  std::vector<OutputSpec> specs;
  for (std::size_t i = 0; i < context.output_count(); ++i) {
    specs.push_back(context.output_spec(i));
    if (is_half(specs[i].type)) specs[i].type = DataType::float32;
  }
  std::vector<Datum> outputs(specs.size());
  InnerHost host(context.host());
  ComputeContext wide(host, pointers, specs, outputs);
  op.compute(wide);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const DataType type = context.output_spec(i).type;
    if (is_half(type) && outputs[i].is_tensor()) {
      const Tensor& result = outputs[i].tensor();
      round_to_half(context.device(), result, context.allocate_output(i, type, result.shape()));
    } else {
      context.set_output(i, std::move(outputs[i]));
    }
  }
}

}  // namespace isonnx::ops
