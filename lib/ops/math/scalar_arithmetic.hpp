#pragma once

// The element types that arithmetic takes, and its operations on one element, as docs/numerics.md defines them.

#include <cmath>
#include <type_traits>

#include "lib/ops/base/dispatch.hpp"

namespace isonnx::ops {

/// float16, bfloat16, float32 or float64.
constexpr bool is_real_type(DataType type) { return is_floating(type) && bit_width(type) >= 16; }
/// An integer type of 8 bits or more.
constexpr bool is_whole_type(DataType type) { return is_integer(type) && bit_width(type) >= 8; }
constexpr bool is_arithmetic_type(DataType type) { return is_real_type(type) || is_whole_type(type); }

using UnsignedTypes = Types<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>;
/// For operations that give the same bits with a sign and without; see `without_sign`.
using SignlessTypes = Types<std::uint64_t, float, double, std::uint8_t, std::uint16_t, std::uint32_t>;

/// The unsigned type of a signed integer's size; any other type as it is.
constexpr DataType without_sign(DataType type) {
  switch (type) {
    case DataType::int8: return DataType::uint8;
    case DataType::int16: return DataType::uint16;
    case DataType::int32: return DataType::uint32;
    case DataType::int64: return DataType::uint64;
    default: return type;
  }
}

namespace scalar {

/// The value in a type whose arithmetic cannot overflow: integers wrap round there, even after promotion.
template <class T>
constexpr auto wrapping(T value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::make_unsigned_t<decltype(+value)>>(value);
  } else {
    return value;
  }
}

inline constexpr auto add = []<class T>(T a, T b) { return static_cast<T>(wrapping(a) + wrapping(b)); };
inline constexpr auto subtract = []<class T>(T a, T b) { return static_cast<T>(wrapping(a) - wrapping(b)); };
inline constexpr auto multiply = []<class T>(T a, T b) { return static_cast<T>(wrapping(a) * wrapping(b)); };
inline constexpr auto negate = []<class T>(T a) { return static_cast<T>(-wrapping(a)); };

/// IEEE 754 `maximum`: a NaN propagates, and -0 < +0.
inline constexpr auto maximum = []<class T>(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(a) || (a == b && std::signbit(b))) return a;
  }
  return a > b ? a : b;
};

/// IEEE 754 `minimum`.
inline constexpr auto minimum = []<class T>(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(a) || (a == b && std::signbit(a))) return a;
  }
  return a < b ? a : b;
};

}  // namespace scalar
}  // namespace isonnx::ops
