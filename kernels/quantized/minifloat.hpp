#pragma once

// The 8-bit, 6-bit and 4-bit floating-point types as bit patterns.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <isonnx/data_type.hpp>
#include <limits>

namespace isonnx::kernels {

/// A type with a sign, an exponent and a mantissa: the float8 kinds but e8m0, the float6 kinds, and float4e2m1.
struct MinifloatFormat {
  int mantissa_bits;
  int bias;
  std::uint8_t sign_bit;
  /// The code of the largest finite value.
  std::uint8_t largest;
  /// What a NaN becomes. Where this is the sign bit of a float8 kind, there is no -0.
  std::uint8_t nan;
  /// What a value past the largest becomes without saturation: infinity, NaN, or the largest after all.
  std::uint8_t overflow;

  static constexpr MinifloatFormat of(DataType type) {
    switch (type) {
      case DataType::float8e4m3fn: return {3, 7, 0x80, 0x7e, 0x7f, 0x7f};
      case DataType::float8e4m3fnuz: return {3, 8, 0x80, 0x7f, 0x80, 0x80};
      case DataType::float8e5m2: return {2, 15, 0x80, 0x7b, 0x7e, 0x7c};
      case DataType::float8e5m2fnuz: return {2, 16, 0x80, 0x7f, 0x80, 0x80};
      case DataType::float6e2m3: return {3, 1, 0x20, 0x1f, 0x20, 0x1f};
      case DataType::float6e3m2: return {2, 3, 0x20, 0x1f, 0x20, 0x1f};
      default: return {1, 1, 0x08, 0x07, 0x08, 0x07};
    }
  }

  constexpr bool has_negative_zero() const { return nan != 0x80; }
};

inline float minifloat_to_float(const MinifloatFormat& format, std::uint8_t code) {
  const int magnitude = code & (format.sign_bit - 1);
  const bool is_negative = (code & format.sign_bit) != 0;
  if (is_negative && magnitude == 0 && !format.has_negative_zero()) return std::numeric_limits<float>::quiet_NaN();
  float value = std::numeric_limits<float>::infinity();
  if (magnitude <= format.largest) {
    const int exponent = std::max(magnitude >> format.mantissa_bits, 1);
    const int significand = magnitude - ((exponent - 1) << format.mantissa_bits);
    const auto unit = std::bit_cast<float>((exponent - format.bias - format.mantissa_bits + 127) << 23);
    value = static_cast<float>(significand) * unit;
  } else if (magnitude != format.overflow || magnitude == format.nan) {
    return std::numeric_limits<float>::quiet_NaN();
  }
  return is_negative ? -value : value;
}

/// Rounds to nearest, ties to even. With `saturate`, infinities and values past the largest become the largest.
inline std::uint8_t float_to_minifloat(const MinifloatFormat& format, float value, bool saturate) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t magnitude = bits & 0x7fffffff;
  if (magnitude > 0x7f800000) return format.nan;
  const int dropped = 23 - format.mantissa_bits;
  std::uint32_t code = 0;
  if (magnitude >= static_cast<std::uint32_t>(128 - format.bias) << 23) {
    const std::uint32_t rebased = magnitude - (static_cast<std::uint32_t>(127 - format.bias) << 23);
    code = (rebased + (1U << (dropped - 1)) - 1 + (rebased >> dropped & 1)) >> dropped;
  } else {  // next to `anchor`, floats lie one subnormal step apart, so the addition does the rounding
    const auto anchor = static_cast<std::uint32_t>(128 - format.bias + dropped) << 23;
    code = std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + std::bit_cast<float>(anchor)) - anchor;
  }
  if (code > format.largest) code = saturate ? format.largest : format.overflow;
  const bool keeps_sign = bits != magnitude && (code != 0 || format.has_negative_zero());
  return static_cast<std::uint8_t>(keeps_sign ? code | format.sign_bit : code);
}

/// How a value between two powers of two becomes a float8e8m0. `nearest` takes ties up.
enum class PowerRounding { up, down, nearest };

/// float8e8m0 is 2^(code - 127), and NaN for 255.
inline float e8m0_to_float(std::uint8_t code) {
  if (code == 0xff) return std::numeric_limits<float>::quiet_NaN();
  return code == 0 ? 0x1p-127F : std::bit_cast<float>(std::uint32_t{code} << 23);
}

/// Ignores the sign. A value outside [2^-127, 2^127] becomes the nearer bound with `saturate`, and NaN without.
inline std::uint8_t float_to_e8m0(float value, PowerRounding rounding, bool saturate) {
  constexpr std::uint32_t least = 0x400000;
  const std::uint32_t magnitude = std::bit_cast<std::uint32_t>(value) & 0x7fffffff;
  if (magnitude > 0x7f800000) return 0xff;
  if (magnitude > 0x7f000000) return saturate ? 0xfe : 0xff;
  if (magnitude < least) return saturate ? 0 : 0xff;
  // 2^-127 is a subnormal float; up to 2^-126 it is put in the form of the normal ones.
  const std::uint32_t normal = magnitude < 2 * least ? 2 * (magnitude - least) : magnitude;
  const std::uint32_t lift = rounding == PowerRounding::up ? 0x7fffff : rounding == PowerRounding::down ? 0 : 0x400000;
  return static_cast<std::uint8_t>((normal + lift) >> 23);
}

}  // namespace isonnx::kernels
