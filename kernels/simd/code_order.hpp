#pragma once

// These return their argument, and keep the compiler from rearranging an inner loop.

#include "kernels/simd/vector.hpp"

namespace isonnx::kernels::simd {
namespace {

/// An address or an index is not taken apart, and worked out again for each use.
template <class T>
ISONNX_INLINE T settled(T value) {
  asm("" : "+r"(value));
  return value;
}

/// Steps that end in this stay in their order. Else GCC may put all of one chain before another, and the CPU would not
/// overlap them.
ISONNX_INLINE Floats in_order(Floats x) {
#if defined(ISONNX_ISA_AVX2)
  __m256 held = x.raw;
  asm volatile("" : "+x"(held));
  x.raw = held;
#elif defined(ISONNX_ISA_AVX512)
  __m512 held = x.raw;
  asm volatile("" : "+v"(held));
  x.raw = held;
#endif
  return x;
}

}  // namespace
}  // namespace isonnx::kernels::simd
