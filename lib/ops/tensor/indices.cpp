#include "lib/ops/tensor/indices.hpp"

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
  for (const int64_t each : indices.values<int64_t>()) checked_from_start(each, size);
  return indices;
}

TupleLocator::TupleLocator(const Shape& data, const Tensor& indices, size_t batch_axes)
    : indices_(indices.data<int64_t>()),
      sizes_(data.slice(batch_axes, batch_axes + static_cast<size_t>(indices.shape().back()))),
      tuples_(indices.shape().count(0, indices.rank() - 1)),
      tuples_per_batch_(tuples_ / std::max<int64_t>(data.count(0, batch_axes), 1)) {}

void TupleLocator::operator()(int64_t first, int64_t count, int64_t* places) const {
  const int64_t depth = std::ssize(sizes_);
  for (int64_t i = 0, batch = first / tuples_per_batch_; i < count; ++batch) {
    const int64_t end = std::min(count, (batch + 1) * tuples_per_batch_ - first);
    std::fill(places + i, places + end, batch);
    i = end;
  }
  for (int64_t axis = 0; axis < depth; ++axis) {
    const int64_t size = sizes_[static_cast<size_t>(axis)];
    const int64_t* indices = indices_ + first * depth + axis;
    for (int64_t i = 0; i < count; ++i) places[i] = places[i] * size + checked_from_start(indices[i * depth], size);
  }
}

void ElementLocator::check(const Dims& data, const Dims& indices, int64_t axis) {
  require(data.size() == indices.size(), "the data ", data, " and the indices ", indices, " must have one rank");
  const size_t indexed = normalize_axis(axis, data.size());
  for (size_t i = 0; i < data.size(); ++i) {
    if (i == indexed || !data[i].is_number() || !indices[i].is_number()) continue;
    require(indices[i].number() <= data[i].number(), "the indices ", indices, " are larger than the data ", data,
            " on axis ", i);
  }
}

ElementLocator::ElementLocator(const Shape& data, const Tensor& indices, size_t axis)
    : indices_(indices),
      rows_(indices.shape().slice(0, indices.rank() - 1)),
      strides_(data.strides()),
      axis_size_(data[axis]),
      axis_stride_(std::exchange(strides_[axis], 0)) {}

void ElementLocator::operator()(int64_t first, int64_t count, int64_t* places) const {
  for_each(first, count, [=](int64_t i, int64_t place) { places[i] = place; });
}

}  // namespace isonnx::ops
