#pragma once

// Shuffles whose lanes are known at compile time, and the folds that are made of them.

#include <utility>

#include "kernels/simd/vector.hpp"

namespace isonnx::kernels::simd {
namespace {

#if defined(ISONNX_ISA_SCALAR)

template <int (*source)(int)>
ISONNX_INLINE Floats pick_lanes(Floats a, Floats b) {
  return source(0) == 0 ? a : b;
}

ISONNX_INLINE float lane_zero(Floats x) { return x.raw; }

#else

using NativeFloats [[gnu::vector_size(sizeof(Floats))]] = float;

template <int (*source)(int), int... lane>
ISONNX_INLINE Floats pick_lanes(Floats a, Floats b, std::integer_sequence<int, lane...> /*lanes*/) {
  return FloatBatch(__builtin_shufflevector(NativeFloats(a.raw.data), NativeFloats(b.raw.data), source(lane)...));
}

/// Lane i is lane `source(i)` of `a` followed by `b`.
template <int (*source)(int)>
ISONNX_INLINE Floats pick_lanes(Floats a, Floats b) {
  return pick_lanes<source>(a, b, std::make_integer_sequence<int, width>());
}

ISONNX_INLINE float lane_zero(Floats x) { return NativeFloats(x.raw.data)[0]; }

#endif

template <int distance>
constexpr int partner_lane(int lane) {
  return lane ^ distance;
}

constexpr int even_lane(int lane) { return 2 * lane; }
constexpr int odd_lane(int lane) { return 2 * lane + 1; }

/// The even and the odd elements of `a` followed by `b`.
ISONNX_INLINE Floats even_lanes(Floats a, Floats b) { return pick_lanes<even_lane>(a, b); }
ISONNX_INLINE Floats odd_lanes(Floats a, Floats b) { return pick_lanes<odd_lane>(a, b); }

/// Combines the lanes by halves: lane i with lane i + width / 2 first, and neighbours last.
template <int half = width / 2, class Combine>
ISONNX_INLINE float fold_lanes(Floats x, Combine combine) {
  if constexpr (half == 0) {
    return lane_zero(x);
  } else {
    return fold_lanes<half / 2>(combine(x, pick_lanes<partner_lane<half>>(x, x)), combine);
  }
}

}  // namespace
}  // namespace isonnx::kernels::simd
