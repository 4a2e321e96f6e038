#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace isonnx::ops {

/// An unsigned number that sorts as the value does. The zeros tie, and so do all NaNs, above everything else.
template <class T>
std::uint64_t sort_key(T value) {
  constexpr std::uint64_t sign = std::uint64_t{1} << 63;
  if constexpr (std::is_floating_point_v<T>) {
    const auto bits = std::bit_cast<std::uint64_t>(double{value} + 0.0);
    return std::isnan(value) ? UINT64_MAX : bits ^ ((0 - (bits >> 63)) | sign);
  } else {
    return static_cast<std::uint64_t>(value) ^ (std::is_signed_v<T> ? sign : 0);
  }
}

}  // namespace isonnx::ops
