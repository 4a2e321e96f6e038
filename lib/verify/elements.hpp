#pragma once

// Single elements of any type, for code that is not hot.

#include <isonnx/tensor.hpp>
#include <limits>

namespace isonnx::verification {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// The element's bytes, zero-extended. Not for strings or complex128.
inline std::uint64_t element_bits(const Tensor& tensor, std::int64_t position) {
  const std::size_t size = element_size(tensor.type());
  std::uint64_t bits = 0;
  std::memcpy(&bits, tensor.bytes() + static_cast<std::size_t>(position) * size, size);
  return bits;
}

/// A complex tensor as a real one with a last axis of two. Any other stays as it is.
Tensor as_real(const Tensor& tensor);

/// Writes the nearest value of a real tensor's type, which must be able to hold it.
void set_element(Tensor& tensor, std::int64_t position, double value);

/// SplitMix64's step: every bit of the result depends on every bit of `word`.
constexpr std::uint64_t scramble(std::uint64_t word) {
  word += 0x9e3779b97f4a7c15;
  word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
  word = (word ^ word >> 27) * 0x94d049bb133111eb;
  return word ^ word >> 31;
}

}  // namespace isonnx::verification
