#pragma once

// From a DataType to a C++ type: `dispatch(FloatTypes(), type, [&]<class T>() { ... })`.

#include <cstdint>

#include "lib/ops/base/arguments.hpp"

namespace isonnx::ops {

template <class... T>
struct Types {};

/// Holds any sum of 64-bit integers that fit in memory.
__extension__ using Int128 = __int128;

using FloatTypes = Types<float, double>;
using IntegerTypes = Types<std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t, std::uint16_t,
                           std::uint32_t, std::uint64_t>;
using NumberTypes = Types<float, double, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
                          std::uint16_t, std::uint32_t, std::uint64_t>;

/// Calls `body.operator()<T>()` for the listed `T` that is `type`. Throws if none is.
template <class... T, class Body>
void dispatch(Types<T...> /*types*/, DataType type, const Body& body) {
  if (!((type == data_type_of<T> && (body.template operator()<T>(), true)) || ...)) reject_type(type);
}

/// An element of 16 bytes: a complex128, or the view of a string. The runtime gives each string output its own text.
struct Bytes16 {
  std::uint64_t low;
  std::uint64_t high;
};

/// Like `dispatch`, with a plain type of the element's size, for operators that only move elements.
template <class Body>
void dispatch_size(DataType type, const Body& body) {
  switch (element_size(type)) {
    case 1: return body.template operator()<std::uint8_t>();
    case 2: return body.template operator()<std::uint16_t>();
    case 4: return body.template operator()<std::uint32_t>();
    case 8: return body.template operator()<std::uint64_t>();
    case 16: return body.template operator()<Bytes16>();
    default: reject_type(type);
  }
}

/// The 8-bit type that holds a 4-bit or 2-bit integer in memory; any other type as it is.
constexpr DataType storage_type(DataType type) {
  if (!is_integer(type) || bit_width(type) >= 8) return type;
  return is_signed_integer(type) ? DataType::int8 : DataType::uint8;
}

}  // namespace isonnx::ops
