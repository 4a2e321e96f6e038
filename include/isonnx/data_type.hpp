#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace isonnx {

/// The type of a tensor's elements, numbered as in ONNX.
///
/// In memory an element of under 8 bits takes a byte of its own (signed integers sign-extended), and a string element
/// is a `std::string_view` of text that the tensor keeps alive.
enum class DataType : std::int32_t {
  undefined = 0,
  float32 = 1,
  uint8 = 2,
  int8 = 3,
  uint16 = 4,
  int16 = 5,
  int32 = 6,
  int64 = 7,
  string = 8,
  boolean = 9,
  float16 = 10,
  float64 = 11,
  uint32 = 12,
  uint64 = 13,
  complex64 = 14,
  complex128 = 15,
  bfloat16 = 16,
  float8e4m3fn = 17,
  float8e4m3fnuz = 18,
  float8e5m2 = 19,
  float8e5m2fnuz = 20,
  uint4 = 21,
  int4 = 22,
  float4e2m1 = 23,
  float8e8m0 = 24,
  uint2 = 25,
  int2 = 26,
  float6e2m3 = 27,
  float6e3m2 = 28,
};

namespace detail {

enum class TypeClass : std::uint8_t { other, floating, signed_integer, unsigned_integer };

struct TypeInfo {
  std::string_view name;
  int bits;
  TypeClass type_class;
};

inline constexpr TypeInfo type_table[] = {
    {"undefined", 0, TypeClass::other},
    {"float32", 32, TypeClass::floating},
    {"uint8", 8, TypeClass::unsigned_integer},
    {"int8", 8, TypeClass::signed_integer},
    {"uint16", 16, TypeClass::unsigned_integer},
    {"int16", 16, TypeClass::signed_integer},
    {"int32", 32, TypeClass::signed_integer},
    {"int64", 64, TypeClass::signed_integer},
    {"string", 8 * sizeof(std::string_view), TypeClass::other},
    {"bool", 8, TypeClass::other},
    {"float16", 16, TypeClass::floating},
    {"float64", 64, TypeClass::floating},
    {"uint32", 32, TypeClass::unsigned_integer},
    {"uint64", 64, TypeClass::unsigned_integer},
    {"complex64", 64, TypeClass::other},
    {"complex128", 128, TypeClass::other},
    {"bfloat16", 16, TypeClass::floating},
    {"float8e4m3fn", 8, TypeClass::floating},
    {"float8e4m3fnuz", 8, TypeClass::floating},
    {"float8e5m2", 8, TypeClass::floating},
    {"float8e5m2fnuz", 8, TypeClass::floating},
    {"uint4", 4, TypeClass::unsigned_integer},
    {"int4", 4, TypeClass::signed_integer},
    {"float4e2m1", 4, TypeClass::floating},
    {"float8e8m0", 8, TypeClass::floating},
    {"uint2", 2, TypeClass::unsigned_integer},
    {"int2", 2, TypeClass::signed_integer},
    {"float6e2m3", 6, TypeClass::floating},
    {"float6e3m2", 6, TypeClass::floating},
};

}  // namespace detail

/// Whether `number` is one of ONNX's element types.
constexpr bool is_data_type(std::int64_t number) {
  return number > 0 && number < static_cast<std::int64_t>(std::size(detail::type_table));
}

namespace detail {

constexpr const TypeInfo& info(DataType type) {
  const auto number = static_cast<std::int64_t>(type);
  return type_table[is_data_type(number) ? number : 0];
}

}  // namespace detail

/// The type's name, such as "float32".
constexpr std::string_view to_string(DataType type) { return detail::info(type).name; }

/// The bits that an element takes in a file.
constexpr int bit_width(DataType type) { return detail::info(type).bits; }

/// The bytes that an element takes in memory.
constexpr std::size_t element_size(DataType type) { return static_cast<std::size_t>(bit_width(type) + 7) / 8; }

/// Whether the type is a real floating-point type of any width.
constexpr bool is_floating(DataType type) { return detail::info(type).type_class == detail::TypeClass::floating; }

/// Whether the type is float16 or bfloat16.
constexpr bool is_half(DataType type) { return type == DataType::float16 || type == DataType::bfloat16; }

/// Whether the type is an integer type with a sign.
constexpr bool is_signed_integer(DataType type) {
  return detail::info(type).type_class == detail::TypeClass::signed_integer;
}

/// Whether the type is an integer type. Bool is not one.
constexpr bool is_integer(DataType type) {
  return is_signed_integer(type) || detail::info(type).type_class == detail::TypeClass::unsigned_integer;
}

/// The `DataType` of a C++ type; `undefined` if it has none.
template <class T>
inline constexpr DataType data_type_of = [] {
  using U = std::remove_cv_t<T>;
  constexpr DataType by_size[2][4] = {{DataType::uint8, DataType::uint16, DataType::uint32, DataType::uint64},
                                      {DataType::int8, DataType::int16, DataType::int32, DataType::int64}};
  if (std::is_same_v<U, float>) return DataType::float32;
  if (std::is_same_v<U, double>) return DataType::float64;
  if (std::is_same_v<U, bool>) return DataType::boolean;
  if (std::is_same_v<U, std::string_view>) return DataType::string;
  if (std::is_integral_v<U> && sizeof(U) <= 8)
    return by_size[std::is_signed_v<U>][sizeof(U) == 8 ? 3 : sizeof(U) / 2 % 4];
  return DataType::undefined;
}();

}  // namespace isonnx
