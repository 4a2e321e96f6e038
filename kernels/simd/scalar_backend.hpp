#pragma once

// Vectors of one lane. This is also the definition of what each primitive does.

#include <cstdint>

#include "kernels/kernel_table.hpp"

#define ISONNX_INLINE [[gnu::always_inline]] inline

namespace isonnx::kernels::simd {
namespace {

inline constexpr Isa isa = Isa::scalar;
/// The floats in a vector.
inline constexpr int width = 1;

struct Floats {
  Floats() = default;
  /// Every lane holds `value`.
  ISONNX_INLINE Floats(float value) : raw(value) {}
  float raw;
};

/// int32 lanes, whose arithmetic wraps round.
struct Ints {
  Ints() = default;
  ISONNX_INLINE Ints(std::int32_t value) : raw(value) {}
  std::int32_t raw;
};

struct Mask {
  bool raw;
};

ISONNX_INLINE Floats load(const float* source) { return *source; }
ISONNX_INLINE void store(float* target, Floats x) { *target = x.raw; }
ISONNX_INLINE Ints load(const std::int32_t* source) { return *source; }
ISONNX_INLINE void store(std::int32_t* target, Ints x) { *target = x.raw; }
/// Touches only the first `count` floats, from none to a whole vector. The other lanes are +0.
ISONNX_INLINE Floats load_first(const float* source, int count) { return count > 0 ? *source : 0.0F; }
ISONNX_INLINE void store_first(float* target, Floats x, int count) {
  if (count > 0) *target = x.raw;
}

ISONNX_INLINE Floats operator+(Floats a, Floats b) { return a.raw + b.raw; }
ISONNX_INLINE Floats operator-(Floats a, Floats b) { return a.raw - b.raw; }
ISONNX_INLINE Floats operator*(Floats a, Floats b) { return a.raw * b.raw; }
ISONNX_INLINE Floats operator/(Floats a, Floats b) { return a.raw / b.raw; }
/// `a * b + c` with one rounding.
ISONNX_INLINE Floats fma(Floats a, Floats b, Floats c) { return __builtin_fmaf(a.raw, b.raw, c.raw); }
ISONNX_INLINE Floats sqrt(Floats x) { return __builtin_sqrtf(x.raw); }
ISONNX_INLINE Floats floor(Floats x) { return __builtin_floorf(x.raw); }
ISONNX_INLINE Floats ceil(Floats x) { return __builtin_ceilf(x.raw); }
/// To the nearest integer, ties to even.
ISONNX_INLINE Floats round(Floats x) { return __builtin_nearbyintf(x.raw); }
/// `a > b ? a : b`, so `b` if they are equal or unordered.
ISONNX_INLINE Floats greater_or_second(Floats a, Floats b) { return a.raw > b.raw ? a : b; }
/// `a < b ? a : b`.
ISONNX_INLINE Floats lesser_or_second(Floats a, Floats b) { return a.raw < b.raw ? a : b; }

ISONNX_INLINE Mask operator<(Floats a, Floats b) { return {a.raw < b.raw}; }
ISONNX_INLINE Mask operator<=(Floats a, Floats b) { return {a.raw <= b.raw}; }
ISONNX_INLINE Mask is_equal(Floats a, Floats b) { return {a.raw == b.raw}; }
ISONNX_INLINE Mask is_unordered(Floats a, Floats b) { return {__builtin_isunordered(a.raw, b.raw) != 0}; }
ISONNX_INLINE Mask operator&(Mask a, Mask b) { return {a.raw && b.raw}; }
ISONNX_INLINE Mask operator|(Mask a, Mask b) { return {a.raw || b.raw}; }
ISONNX_INLINE Mask operator~(Mask a) { return {!a.raw}; }
/// Bit i is lane i.
ISONNX_INLINE unsigned lane_bits(Mask a) { return a.raw ? 1 : 0; }
ISONNX_INLINE Floats select(Mask condition, Floats a, Floats b) { return condition.raw ? a : b; }

ISONNX_INLINE Ints to_bits(Floats x) { return __builtin_bit_cast(std::int32_t, x.raw); }
ISONNX_INLINE Floats from_bits(Ints x) { return __builtin_bit_cast(float, x.raw); }
/// Rounds toward zero. Clamp first: the result must fit, and a NaN does not.
ISONNX_INLINE Ints to_ints(Floats x) { return static_cast<std::int32_t>(x.raw); }
ISONNX_INLINE Floats to_floats(Ints x) { return static_cast<float>(x.raw); }

ISONNX_INLINE Ints operator+(Ints a, Ints b) { return static_cast<std::int32_t>(int64_t{a.raw} + b.raw); }
ISONNX_INLINE Ints operator-(Ints a, Ints b) { return static_cast<std::int32_t>(int64_t{a.raw} - b.raw); }
ISONNX_INLINE Ints operator*(Ints a, Ints b) { return static_cast<std::int32_t>(int64_t{a.raw} * b.raw); }
ISONNX_INLINE Ints operator&(Ints a, Ints b) { return a.raw & b.raw; }
ISONNX_INLINE Ints operator|(Ints a, Ints b) { return a.raw | b.raw; }
ISONNX_INLINE Ints operator^(Ints a, Ints b) { return a.raw ^ b.raw; }
ISONNX_INLINE Ints operator<<(Ints a, int count) { return a.raw << count; }
/// Keeps the sign.
ISONNX_INLINE Ints operator>>(Ints a, int count) { return a.raw >> count; }

}  // namespace
}  // namespace isonnx::kernels::simd
