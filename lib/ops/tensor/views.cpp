#include "lib/ops/tensor/views.hpp"

#include "kernels/strided_copy.hpp"
#include "lib/ops/permutation.hpp"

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
  kernels::strided_copy(context.device(), source.bytes() + static_cast<size_t>(first) * size, strides,
                        context.output(index).mutable_bytes(), size, shape);
}

void set_transposed_output(ComputeContext& context, const Tensor& source, const Shape& shape, const Shape& perm) {
  if (source.count() == 0) return context.set_output(0, source.reshaped(context.output_shape()));
  set_strided_output(context, 0, source, 0, permuted(shape.strides(), perm), permuted(shape, perm));
}

}  // namespace isonnx::ops
