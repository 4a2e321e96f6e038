#pragma once

// Moving values between lanes. `permute(x, lanes)` gives lane i the value of x's lane `lanes[i]`, which must exist;
// with 16 lanes, only its low four bits count.
// `transpose(rows)` swaps lane j of row i with lane i of row j.

#include "kernels/simd/vector.hpp"

namespace isonnx::kernels::simd {
namespace {

#if defined(ISONNX_ISA_SCALAR)

ISONNX_INLINE Floats permute(Floats x, Ints /*lanes*/) { return x; }
ISONNX_INLINE void transpose(Floats (& /*rows*/)[width]) {}

#else

// Within each group of four lanes, `zip_quads` makes a0 b0 a1 b1 and a2 b2 a3 b3. `zip_groups` does the like to the
// groups of a whole vector.
#if defined(ISONNX_ISA_AVX512)

ISONNX_INLINE Floats permute(Floats x, Ints lanes) {
  return FloatBatch(_mm512_maskz_permutexvar_ps(0xffff, lanes.raw, x.raw));
}
ISONNX_INLINE void zip_quads(Floats a, Floats b, Floats& low, Floats& high) {
  low = FloatBatch(_mm512_maskz_unpacklo_ps(0xffff, a.raw, b.raw));
  high = FloatBatch(_mm512_maskz_unpackhi_ps(0xffff, a.raw, b.raw));
}
ISONNX_INLINE void zip_groups(Floats a, Floats b, Floats& low, Floats& high) {
  const IntBatch lanes(0, 1, 2, 3, 16, 17, 18, 19, 4, 5, 6, 7, 20, 21, 22, 23);
  low = FloatBatch(_mm512_permutex2var_ps(a.raw, lanes, b.raw));
  high = FloatBatch(_mm512_permutex2var_ps(a.raw, lanes + 8, b.raw));
}
ISONNX_INLINE __m512 load_halves(const float* low, const float* high) {
  return _mm512_insertf32x8(_mm512_castps256_ps512(_mm256_loadu_ps(low)), _mm256_loadu_ps(high), 1);
}

#elif defined(ISONNX_ISA_AVX2)

ISONNX_INLINE Floats permute(Floats x, Ints lanes) { return FloatBatch(_mm256_permutevar8x32_ps(x.raw, lanes.raw)); }
ISONNX_INLINE void zip_quads(Floats a, Floats b, Floats& low, Floats& high) {
  low = FloatBatch(_mm256_unpacklo_ps(a.raw, b.raw));
  high = FloatBatch(_mm256_unpackhi_ps(a.raw, b.raw));
}
ISONNX_INLINE void zip_groups(Floats a, Floats b, Floats& low, Floats& high) {
  low = FloatBatch(_mm256_permute2f128_ps(a.raw, b.raw, 0x20));
  high = FloatBatch(_mm256_permute2f128_ps(a.raw, b.raw, 0x31));
}

#else

ISONNX_INLINE Floats permute(Floats x, Ints lanes) {
  const Ints bytes = lanes * Ints(0x04040404) + Ints(0x03020100);
  return FloatBatch(vreinterpretq_f32_u8(vqtbl1q_u8(vreinterpretq_u8_f32(x.raw), vreinterpretq_u8_s32(bytes.raw))));
}
ISONNX_INLINE void zip_quads(Floats a, Floats b, Floats& low, Floats& high) {
  low = FloatBatch(vzip1q_f32(a.raw, b.raw));
  high = FloatBatch(vzip2q_f32(a.raw, b.raw));
}
ISONNX_INLINE void zip_groups(Floats a, Floats b, Floats& low, Floats& high) {
  low = a;
  high = b;
}

#endif

ISONNX_INLINE void transpose_quads(Floats* quad) {
  Floats half[4];
  zip_quads(quad[0], quad[2], half[0], half[1]);
  zip_quads(quad[1], quad[3], half[2], half[3]);
  zip_quads(half[0], half[2], quad[0], quad[1]);
  zip_quads(half[1], half[3], quad[2], quad[3]);
}

// Zipping the first half of n rows with the second, log2(n) times, transposes them. That is done to each 4 by 4 block,
// and then to the matrix of blocks.
ISONNX_INLINE void transpose(Floats (&rows)[width]) {
  constexpr int groups = width / 4;
#pragma GCC unroll 4
  for (int group = 0; group < groups; ++group) transpose_quads(rows + 4 * group);
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
    Floats* block = rows + i;
    if constexpr (groups == 2) {
      zip_groups(block[0], block[4], block[0], block[4]);
    } else if constexpr (groups == 4) {
      Floats half[4];
      zip_groups(block[0], block[8], half[0], half[1]);
      zip_groups(block[4], block[12], half[2], half[3]);
      zip_groups(half[0], half[2], block[0], block[4]);
      zip_groups(half[1], half[3], block[8], block[12]);
    }
  }
}

#endif

#if defined(ISONNX_ISA_AVX2)
// Loading by halves does the shuffles between them.
ISONNX_INLINE void load_transposed_part(const float* source, int64_t stride, Floats* quad) {
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) quad[i] = FloatBatch(_mm256_loadu2_m128(source + (i + 4) * stride, source + i * stride));
  transpose_quads(quad);
}
#endif

/// Loads `width` whole rows that lie `stride` apart, and transposes them.
ISONNX_INLINE void load_transposed(const float* source, int64_t stride, Floats (&rows)[width]) {
#if defined(ISONNX_ISA_AVX2)
  load_transposed_part(source, stride, rows);
  load_transposed_part(source + 4, stride, rows + 4);
#elif defined(ISONNX_ISA_AVX512)
  // Loading by halves does one of the two rounds of shuffles between groups.
#pragma GCC unroll 2
  for (int half = 0; half < 2; ++half) {
    Floats* const quads = rows + 8 * half;
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      const float* const first = source + i * stride + 8 * half;
      const __m512 early = load_halves(first, first + 4 * stride);
      const __m512 late = load_halves(first + 8 * stride, first + 12 * stride);
      quads[i] = FloatBatch(_mm512_shuffle_f32x4(early, late, 0x88));
      quads[i + 4] = FloatBatch(_mm512_shuffle_f32x4(early, late, 0xdd));
    }
    transpose_quads(quads);
    transpose_quads(quads + 4);
  }
#else
#pragma GCC unroll 16
  for (int i = 0; i < width; ++i) rows[i] = load(source + i * stride);
  transpose(rows);
#endif
}

/// So many columns of a transposition fit the registers twice.
inline constexpr int narrow_transposition = isa == Isa::avx2 ? 4 : width;

/// The first of the columns that `load_transposed` gives.
ISONNX_INLINE void load_narrow_transposed(const float* source, int64_t stride,
                                          Floats (&columns)[narrow_transposition]) {
#if defined(ISONNX_ISA_AVX2)
  load_transposed_part(source, stride, columns);
#else
  load_transposed(source, stride, columns);
#endif
}

}  // namespace
}  // namespace isonnx::kernels::simd
