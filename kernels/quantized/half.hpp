#pragma once

// float16 and bfloat16 as bit patterns. Narrowing rounds to nearest, ties to even.

#include <bit>
#include <cstdint>

namespace isonnx::kernels {

inline float bfloat16_to_float(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

inline std::uint16_t float_to_bfloat16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  if ((bits & 0x7fffffff) > 0x7f800000) return static_cast<std::uint16_t>(bits >> 16 | 0x40);
  return static_cast<std::uint16_t>((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

inline float float16_to_float(std::uint16_t bits) {
  const std::uint32_t sign = (bits & 0x8000U) << 16;
  const std::uint32_t magnitude = bits & 0x7fffU;
  if (magnitude >= 0x7c00) return std::bit_cast<float>(sign | 0x7f800000 | magnitude << 13);
  if (magnitude >= 0x400) return std::bit_cast<float>(sign | ((magnitude << 13) + (112U << 23)));
  return std::bit_cast<float>(sign | std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F));
}

inline std::uint16_t float_to_float16(float value) {
  const std::uint32_t sign = std::bit_cast<std::uint32_t>(value) >> 16 & 0x8000;
  const std::uint32_t magnitude = std::bit_cast<std::uint32_t>(value) & 0x7fffffff;
  std::uint32_t bits = 0;
  if (magnitude >= 143U << 23) {  // 65536 or more
    bits = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
  } else if (magnitude >= 113U << 23) {
    bits = (magnitude - (112U << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
  } else {  // a subnormal: next to 0.5, floats lie 2^-24 apart, so the addition does the rounding
    bits = std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - std::bit_cast<std::uint32_t>(0.5F);
  }
  return static_cast<std::uint16_t>(sign | bits);
}

}  // namespace isonnx::kernels
