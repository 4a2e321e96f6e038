#include "lib/ops/tensor/indices.hpp"

#include <algorithm>

namespace isonnx::ops {

Tensor wide_indices(const ComputeContext& context, size_t index) {
  const Tensor& indices = context.input(index);
  if (indices.type() == DataType::int64) return indices;
  Tensor wide = context.allocate(DataType::int64, indices.shape());
  std::ranges::copy(indices.values<std::int32_t>(), wide.mutable_data<int64_t>());
  return wide;
}

void reject_index(int64_t index, int64_t size) {
  fail(ErrorCode::invalid_input, "the index ", index, " is out of range for an axis of size ", size);
}

Tensor checked_indices(const ComputeContext& context, size_t index, int64_t size) {
  Tensor indices = wide_indices(context, index);
  for (const int64_t each : indices.values<int64_t>())
    if (!is_in_range(each, size)) reject_index(each, size);
  return indices;
}

}  // namespace isonnx::ops
