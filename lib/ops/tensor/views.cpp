#include "lib/ops/tensor/views.hpp"

#include "kernels/movement/strided_copy.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/permutation.hpp"

namespace isonnx::ops {
namespace {

bool is_one_run(const Shape& strides, const Shape& shape) {
  int64_t run = 1;
  for (size_t axis = shape.size(); axis-- > 0; run *= shape[axis])
    if (shape[axis] != 1 && strides[axis] != run) return false;
  return true;
}

}  // namespace

void set_strided_output(ComputeContext& context, size_t index, const Tensor& source, int64_t first,
                        const Shape& strides, const Shape& shape) {
  if (shape.count() == 0) return context.set_output(index, part_of(source, 0, context.output_shape(index)));
  if (is_one_run(strides, shape)) return context.set_output(index, part_of(source, first, context.output_shape(index)));
  const size_t size = element_size(source.type());
  kernels::strided_copy(device_of(context), source.bytes() + static_cast<size_t>(first) * size, strides,
                        context.output(index).mutable_bytes(), size, shape);
}

void set_transposed_output(ComputeContext& context, const Tensor& source, const Shape& shape, const Shape& perm) {
  if (source.count() == 0) return context.set_output(0, source.reshaped(context.output_shape()));
  set_strided_output(context, 0, source, 0, permuted(shape.strides(), perm), permuted(shape, perm));
}

Tensor dense_copy(const ComputeContext& context, const Tensor& source, std::int64_t offset, const Shape& strides,
                  const Shape& shape) {
  Tensor copy = context.allocate(source.type(), shape);
  const std::size_t size = element_size(source.type());
  if (copy.count() > 0)
    kernels::strided_copy(device_of(context), source.bytes() + offset * size, strides, copy.mutable_bytes(), size,
                          shape);
  return copy;
}

Tensor transposed(const ComputeContext& context, const Tensor& x, const Shape& perm) {
  Shape long_axes;
  for (const std::int64_t axis : perm)
    if (x.shape()[axis] != 1) long_axes.push_back(axis);
  if (x.count() == 0 || std::ranges::is_sorted(long_axes)) return x.reshaped(permuted(x.shape(), perm));
  return dense_copy(context, x, 0, permuted(x.shape().strides(), perm), permuted(x.shape(), perm));
}

void through_channels_last(ComputeContext& context, FunctionRef<void(const Tensor& input, Tensor& output)> compute) {
  const Shape perm = to_channels_last(context.input(0).rank());
  Tensor output = context.allocate(context.output_spec().type, permuted(context.output_shape(), perm));
  compute(transposed(context, context.input(0), perm), output);
  kernels::transpose(device_of(context), output.bytes(), context.output().mutable_bytes(), element_size(output.type()),
                     output.shape(), inverse(perm));
}

}  // namespace isonnx::ops
