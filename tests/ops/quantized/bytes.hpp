#pragma once

#include "tests/support/support.hpp"

namespace isonnx::test {

/// A tensor of a type that takes one byte.
inline Tensor bytes(DataType type, const std::vector<int>& values, Shape shape) {
  Tensor tensor = Tensor::allocate(type, std::move(shape));
  for (std::size_t i = 0; i < values.size(); ++i)
    tensor.mutable_data<std::uint8_t>()[i] = static_cast<std::uint8_t>(values[i]);
  return tensor;
}

/// Seeded uint8 or int8 values over the whole range.
inline Tensor byte_noise(DataType type, const Shape& shape, std::uint64_t seed) {
  const Tensor source = noise(shape, seed);
  std::vector<int> values;
  for (const float value : source.values<float>()) values.push_back(static_cast<int>((value + 2) * 64));
  return bytes(type, values, shape);
}

/// Element `index` of a uint8 or int8 tensor, whose elements repeat for ever.
inline int level(const Tensor& tensor, int64_t index) {
  index %= tensor.count();
  return tensor.type() == DataType::int8 ? tensor.data<std::int8_t>()[index] : tensor.data<std::uint8_t>()[index];
}

}  // namespace isonnx::test
