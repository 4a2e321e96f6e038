#pragma once

// Naive definitions of data movement, position by position.

#include <cstring>
#include <functional>

#include "tests/support/support.hpp"

namespace isonnx::test {

/// One type of each element size.
inline constexpr DataType types_by_size[] = {DataType::uint8, DataType::float16, DataType::int32, DataType::int64,
                                             DataType::complex128};

/// A tensor of scrambled bytes.
inline Tensor scrambled(DataType type, const Shape& shape) {
  Tensor tensor = Tensor::allocate(type, shape);
  for (std::size_t i = 0; i < tensor.byte_size(); ++i)
    tensor.mutable_bytes()[i] = static_cast<std::byte>((i + 1) * 0x9e3779b97f4a7c15 >> 58);
  return tensor;
}

/// Seeded indices in [-size, size).
inline Tensor random_indices(const Shape& shape, int64_t size, std::uint64_t seed = 1) {
  Tensor tensor = Tensor::allocate(DataType::int64, shape);
  for (int64_t i = 0; i < tensor.count(); ++i) {
    seed = seed * 6364136223846793005 + 1442695040888963407;
    tensor.mutable_data<int64_t>()[i] = static_cast<int64_t>(seed >> 33) % (2 * size) - size;
  }
  return tensor;
}

/// A tensor of `shape` whose element at each position is that of `source` at the position that `trace` turns it into.
/// Where that lies outside `source`, it is `outside`, or has every bit clear.
inline Tensor traced(const Tensor& source, const Shape& shape, const std::function<void(Shape&)>& trace,
                     const Tensor& outside = {}) {
  Tensor result = Tensor::zeros(source.type(), shape);
  const std::size_t size = element_size(source.type());
  for (int64_t i = 0; i < result.count(); ++i) {
    Shape position = shape;
    int64_t rest = i;
    for (std::size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) position[axis] = rest % shape[axis];
    trace(position);
    int64_t offset = 0;
    bool is_inside = true;
    for (std::size_t axis = 0; axis < source.rank(); ++axis) {
      is_inside &= position[axis] >= 0 && position[axis] < source.shape()[axis];
      offset = offset * source.shape()[axis] + position[axis];
    }
    const std::byte* from = is_inside ? source.bytes() + static_cast<std::size_t>(offset) * size : outside.bytes();
    if (from) std::memcpy(result.mutable_bytes() + static_cast<std::size_t>(i) * size, from, size);
  }
  return result;
}

inline Tensor list_of(const Shape& numbers) { return ints({numbers.begin(), numbers.end()}); }

/// The message with which the operator refuses these inputs.
inline std::string refusal(std::string_view op_type, const std::vector<Tensor>& inputs,
                           const Attributes& attributes = {}, int opset = newest_opset) {
  return error_of([&] { run_op(op_type, inputs, attributes, opset); });
}

}  // namespace isonnx::test
