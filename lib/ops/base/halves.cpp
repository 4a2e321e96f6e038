#include "lib/ops/base/halves.hpp"

#include "kernels/device.hpp"
#include "kernels/quantized/convert.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/evaluate.hpp"

namespace isonnx::ops {
namespace {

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
  const auto widen = device_of(host).kernels<kernels::ConvertKernels>().widen;
  device_of(host).parallel_for(tensor.count(), 1, [&](std::int64_t begin, std::int64_t end) {
    widen(tensor.type(), tensor.data<std::uint16_t>() + begin, wide.mutable_data<float>() + begin, end - begin);
  });
  return wide;
}

void round_to_half(const kernels::Device& device, const Tensor& source, Tensor& target) {
  const auto narrow = device.kernels<kernels::ConvertKernels>().narrow;
  device.parallel_for(source.count(), 1, [&](std::int64_t begin, std::int64_t end) {
    narrow(target.type(), source.data<float>() + begin, target.mutable_data<std::uint16_t>() + begin, end - begin);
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
      round_to_half(device_of(context), result, context.allocate_output(i, type, result.shape()));
    } else {
      context.set_output(i, std::move(outputs[i]));
    }
  }
}

}  // namespace isonnx::ops
