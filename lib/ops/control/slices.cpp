#include "lib/ops/control/slices.hpp"

#include <algorithm>
#include <cstring>

#include "lib/ops/base/dim.hpp"
#include "lib/ops/base/own_text.hpp"

namespace isonnx::ops {
namespace {

// The bytes of one position of `axis`, within one position of the axes before it.
int64_t bytes_after(const Tensor& tensor, size_t axis) {
  return tensor.shape().count(axis + 1, tensor.rank()) * static_cast<int64_t>(element_size(tensor.type()));
}

void copy_runs(std::byte* target, int64_t target_stride, const std::byte* source, int64_t source_stride, int64_t runs,
               int64_t bytes) {
  for (int64_t run = 0; run < runs; ++run)
    std::memcpy(target + run * target_stride, source + run * source_stride, static_cast<size_t>(bytes));
}

Tensor zeros(Host& host, DataType type, const Shape& shape) {
  Tensor tensor = host.allocate(type, shape);
  if (tensor.count() > 0) std::memset(tensor.mutable_bytes(), 0, tensor.byte_size());
  return tensor;
}

}  // namespace

Tensor slice_along(Host& host, const Tensor& tensor, size_t axis, int64_t first, int64_t count) {
  Shape shape = tensor.shape();
  shape[axis] = count;
  if (shape.count() == 0) return {tensor.type(), shape, tensor.bytes(), tensor.owner()};
  const int64_t runs = shape.count(0, axis);
  const int64_t bytes = bytes_after(tensor, axis);
  const std::byte* source = tensor.bytes() + first * bytes;
  if (runs == 1) return {tensor.type(), shape, source, tensor.owner()};
  Tensor slice = host.allocate(tensor.type(), shape);
  copy_runs(slice.mutable_bytes(), count * bytes, source, tensor.shape()[axis] * bytes, runs, count * bytes);
  return with_own_text(host, slice);
}

Tensor element_along(Host& host, const Tensor& tensor, size_t axis, int64_t position) {
  return slice_along(host, tensor, axis, position, 1).reshaped(without_axis(tensor.shape(), axis));
}

StackedOutput::StackedOutput(const Value& element, int64_t axis) : axis_(axis), declared_type_(element.declared.type) {
  if (!element.declared.shape) return;
  for (const DeclaredDim& dim : *element.declared.shape)
    declared_shape_.push_back(dim.is_fixed() ? dim.size.value_or(0) : 0);
}

Facts StackedOutput::infer(const Facts& element, const Dim& trips) const {
  const bool may_be_empty = !is_positive(trips);
  const bool type_is_open = may_be_empty && declared_type_ != DataType::undefined && declared_type_ != element.type;
  Facts stacked{.type = type_is_open ? DataType::undefined : element.type};
  if (!element.shape) return stacked;
  Dims dims = *element.shape;
  // Without a declared type, a session declares the sizes that it infers to be numbers.
  const bool is_declared = declared_type_ != DataType::undefined;
  if (may_be_empty && is_declared && dims.size() != declared_shape_.size()) return stacked;
  for (size_t i = 0; may_be_empty && i < dims.size(); ++i)
    if (is_declared ? dims[i] != declared_shape_[i] : !dims[i].is_number()) dims[i] = Dim();
  stacked.shape = with_axis(dims, normalize_axis(axis_, dims.size() + 1), trips);
  return stacked;
}

void Stack::start(DataType type, const Shape& element_shape) {
  element_shape_ = element_shape;
  axis_ = normalize_axis(output_.axis(), element_shape.size() + 1);
  stacked_ = zeros(host_, type, with_axis(element_shape, axis_, capacity_));
}

void Stack::put(int64_t position, const Tensor& element) {
  if (!stacked_) start(element.type(), element.shape());
  require(element.type() == stacked_.type() && element.shape() == element_shape_,
          "a scan output must keep its type and shape, but was ", stacked_.type(), element_shape_, " and is now ",
          element);
  if (position >= capacity_) {
    const Tensor full = stacked_;
    capacity_ = 2 * position + 1;
    start(element.type(), element.shape());
    if (full.count() > 0) std::memcpy(stacked_.mutable_bytes(), full.bytes(), full.byte_size());
  }
  if (element.count() == 0) return;
  const int64_t bytes = bytes_after(stacked_, axis_);
  copy_runs(stacked_.mutable_bytes() + position * bytes, capacity_ * bytes, element.bytes(), bytes,
            element_shape_.count(0, axis_), bytes);
  if (element.type() == DataType::string) texts_.push_back(element);
}

Tensor Stack::finish(int64_t length) {
  if (!stacked_) {
    require_valid(output_.declared_type() != DataType::undefined,
                  "there was no iteration, and the body declares no type for a scan output");
    start(output_.declared_type(), output_.declared_shape());
  }
  const Tensor result = {stacked_.type(), with_axis(element_shape_, axis_, length), stacked_.bytes(), stacked_.owner()};
  return with_own_text(host_, result);
}

}  // namespace isonnx::ops
