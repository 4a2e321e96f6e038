#pragma once

// The vector types of the instruction set that this file is compiled for. Every operation gives the same bits in
// every lane on every instruction set; where xsimd's does not, the way round stands here. Only kernels/isa/ may
// include this, and all of it has internal linkage, so that no wide instruction can be linked into baseline code.

#include <cstdint>

#include "kernels/kernel_table.hpp"

#if defined(ISONNX_ISA_SCALAR)
#include "kernels/simd/scalar_backend.hpp"
#else
#include "kernels/simd/xsimd_backend.hpp"
#endif

namespace isonnx::kernels::simd {
namespace {

ISONNX_INLINE Floats operator-(Floats x) { return from_bits(to_bits(x) ^ Ints(INT32_MIN)); }
ISONNX_INLINE Floats abs(Floats x) { return from_bits(to_bits(x) & Ints(INT32_MAX)); }
ISONNX_INLINE Floats copy_sign(Floats magnitude, Floats sign) {
  return from_bits(to_bits(abs(magnitude)) | (to_bits(sign) & Ints(INT32_MIN)));
}
ISONNX_INLINE Mask operator>(Floats a, Floats b) { return b < a; }
ISONNX_INLINE Mask operator>=(Floats a, Floats b) { return b <= a; }
ISONNX_INLINE Mask is_nan(Floats x) { return is_unordered(x, x); }

/// IEEE 754 `maximum`: a NaN propagates, and -0 < +0.
ISONNX_INLINE Floats maximum(Floats a, Floats b) {
  const Floats ordered = from_bits(to_bits(greater_or_second(a, b)) & to_bits(greater_or_second(b, a)));
  return select(is_unordered(a, b), Floats(__builtin_nanf("")), ordered);
}

/// IEEE 754 `minimum`. Joining the bits of a NaN to anything gives a NaN.
ISONNX_INLINE Floats minimum(Floats a, Floats b) {
  return from_bits(to_bits(lesser_or_second(a, b)) | to_bits(lesser_or_second(b, a)));
}

/// `maximum(x, low)`, faster, for a `low` that is neither NaN nor -0.
ISONNX_INLINE Floats at_least(Floats x, Floats low) { return select(x <= low, low, x); }

/// `minimum(x, high)`, faster, for a `high` that is neither NaN nor a zero.
ISONNX_INLINE Floats at_most(Floats x, Floats high) { return lesser_or_second(high, x); }

/// Loads `count` floats, at most a whole vector. The other lanes are +0.
ISONNX_INLINE Floats load_up_to(const float* source, int64_t count) {
  return count >= width ? load(source) : load_first(source, static_cast<int>(count));
}

/// Stores `count` floats, at most a whole vector.
ISONNX_INLINE void store_up_to(float* target, Floats x, int64_t count) {
  if (count >= width) {
    store(target, x);
  } else {
    store_first(target, x, static_cast<int>(count));
  }
}

/// Each lane's number.
ISONNX_INLINE Ints lane_numbers() {
  static constexpr std::int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load(numbers);
}

/// Whether each lane's number is below `count`.
ISONNX_INLINE Mask first_lanes(int64_t count) { return to_floats(lane_numbers()) < Floats(static_cast<float>(count)); }

// std::min and std::max are templates with external linkage.
ISONNX_INLINE constexpr int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }
ISONNX_INLINE constexpr int64_t greater(int64_t a, int64_t b) { return a > b ? a : b; }

}  // namespace
}  // namespace isonnx::kernels::simd
