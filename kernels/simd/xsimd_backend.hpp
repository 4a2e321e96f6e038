#pragma once

// The primitives of scalar_backend.hpp on xsimd's batches.

#include <cstdint>
#include <xsimd/xsimd.hpp>

#include "kernels/kernel_table.hpp"

#define ISONNX_INLINE [[gnu::always_inline]] inline

namespace isonnx::kernels::simd {
namespace {

#if defined(ISONNX_ISA_AVX512)
inline constexpr Isa isa = Isa::avx512;
using Architecture = xsimd::avx512bw;
#elif defined(ISONNX_ISA_AVX2)
inline constexpr Isa isa = Isa::avx2;
using Architecture = xsimd::fma3<xsimd::avx2>;  // on plain avx2, xsimd's fma is not fused
#else
inline constexpr Isa isa = Isa::neon;
using Architecture = xsimd::neon64;
#endif

using FloatBatch = xsimd::batch<float, Architecture>;
using IntBatch = xsimd::batch<std::int32_t, Architecture>;
using MaskBatch = xsimd::batch_bool<float, Architecture>;

inline constexpr int width = FloatBatch::size;

struct Floats {
  Floats() = default;
  ISONNX_INLINE Floats(float value) : raw(value) {}
  ISONNX_INLINE Floats(FloatBatch value) : raw(value) {}
  FloatBatch raw;
};

struct Ints {
  Ints() = default;
  ISONNX_INLINE Ints(std::int32_t value) : raw(value) {}
  ISONNX_INLINE Ints(IntBatch value) : raw(value) {}
  IntBatch raw;
};

struct Mask {
  MaskBatch raw;
};

ISONNX_INLINE Floats load(const float* source) { return FloatBatch::load_unaligned(source); }
ISONNX_INLINE void store(float* target, Floats x) { x.raw.store_unaligned(target); }
ISONNX_INLINE Ints load(const std::int32_t* source) { return IntBatch::load_unaligned(source); }
ISONNX_INLINE void store(std::int32_t* target, Ints x) { x.raw.store_unaligned(target); }

ISONNX_INLINE Floats operator+(Floats a, Floats b) { return a.raw + b.raw; }
ISONNX_INLINE Floats operator-(Floats a, Floats b) { return a.raw - b.raw; }
ISONNX_INLINE Floats operator*(Floats a, Floats b) { return a.raw * b.raw; }
ISONNX_INLINE Floats fma(Floats a, Floats b, Floats c) { return xsimd::fma(a.raw, b.raw, c.raw); }

ISONNX_INLINE Mask operator<(Floats a, Floats b) { return {a.raw < b.raw}; }
ISONNX_INLINE Mask operator<=(Floats a, Floats b) { return {a.raw <= b.raw}; }
ISONNX_INLINE Mask is_equal(Floats a, Floats b) { return {a.raw == b.raw}; }
ISONNX_INLINE Mask operator&(Mask a, Mask b) { return {a.raw & b.raw}; }
ISONNX_INLINE Mask operator|(Mask a, Mask b) { return {a.raw | b.raw}; }
ISONNX_INLINE Mask operator~(Mask a) { return {~a.raw}; }
ISONNX_INLINE unsigned lane_bits(Mask a) { return static_cast<unsigned>(a.raw.mask()); }
ISONNX_INLINE Floats select(Mask condition, Floats a, Floats b) { return xsimd::select(condition.raw, a.raw, b.raw); }

ISONNX_INLINE Ints to_bits(Floats x) { return xsimd::bitwise_cast<std::int32_t>(x.raw); }
ISONNX_INLINE Floats from_bits(Ints x) { return xsimd::bitwise_cast<float>(x.raw); }
ISONNX_INLINE Ints to_ints(Floats x) { return xsimd::batch_cast<std::int32_t>(x.raw); }
ISONNX_INLINE Floats to_floats(Ints x) { return xsimd::batch_cast<float>(x.raw); }

ISONNX_INLINE Ints operator+(Ints a, Ints b) { return a.raw + b.raw; }
ISONNX_INLINE Ints operator-(Ints a, Ints b) { return a.raw - b.raw; }
ISONNX_INLINE Ints operator*(Ints a, Ints b) { return a.raw * b.raw; }
ISONNX_INLINE Ints operator&(Ints a, Ints b) { return a.raw & b.raw; }
ISONNX_INLINE Ints operator|(Ints a, Ints b) { return a.raw | b.raw; }
ISONNX_INLINE Ints operator^(Ints a, Ints b) { return a.raw ^ b.raw; }
ISONNX_INLINE Ints operator<<(Ints a, int count) { return a.raw << count; }
ISONNX_INLINE Ints operator>>(Ints a, int count) { return a.raw >> count; }

#if defined(__x86_64__)

ISONNX_INLINE Floats operator/(Floats a, Floats b) { return a.raw / b.raw; }
ISONNX_INLINE Floats sqrt(Floats x) { return xsimd::sqrt(x.raw); }
ISONNX_INLINE Floats floor(Floats x) { return xsimd::floor(x.raw); }
ISONNX_INLINE Floats ceil(Floats x) { return xsimd::ceil(x.raw); }
ISONNX_INLINE Floats round(Floats x) { return xsimd::nearbyint(x.raw); }

#endif

// xsimd leaves the operand order of max and min open, and has no masks that are chosen at run time.
#if defined(ISONNX_ISA_AVX512)

ISONNX_INLINE __mmask16 lanes_below(int count) { return static_cast<__mmask16>((1U << count) - 1); }
ISONNX_INLINE Floats load_first(const float* source, int count) {
  return FloatBatch(_mm512_maskz_loadu_ps(lanes_below(count), source));
}
ISONNX_INLINE void store_first(float* target, Floats x, int count) {
  _mm512_mask_storeu_ps(target, lanes_below(count), x.raw);
}
ISONNX_INLINE Floats greater_or_second(Floats a, Floats b) { return FloatBatch(_mm512_max_ps(a.raw, b.raw)); }
ISONNX_INLINE Floats lesser_or_second(Floats a, Floats b) { return FloatBatch(_mm512_min_ps(a.raw, b.raw)); }
ISONNX_INLINE Mask is_unordered(Floats a, Floats b) {
  return {MaskBatch(_mm512_cmp_ps_mask(a.raw, b.raw, _CMP_UNORD_Q))};
}

#elif defined(ISONNX_ISA_AVX2)

ISONNX_INLINE __m256i lanes_below(int count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
ISONNX_INLINE Floats load_first(const float* source, int count) {
  return FloatBatch(_mm256_maskload_ps(source, lanes_below(count)));
}
// A masked store takes dozens of cycles on AMD's CPUs before Zen 4.
ISONNX_INLINE void store_first(float* target, Floats x, int count) {
  if (count >= width) return store(target, x);
  __m128 rest = _mm256_castps256_ps128(x.raw);
  if (count & 4) {
    _mm_storeu_ps(target, rest);
    rest = _mm256_extractf128_ps(x.raw, 1);
    target += 4;
  }
  if (count & 2) {
    _mm_storel_pi(reinterpret_cast<__m64*>(target), rest);
    rest = _mm_movehl_ps(rest, rest);
    target += 2;
  }
  if (count & 1) _mm_store_ss(target, rest);
}
ISONNX_INLINE Floats greater_or_second(Floats a, Floats b) { return FloatBatch(_mm256_max_ps(a.raw, b.raw)); }
ISONNX_INLINE Floats lesser_or_second(Floats a, Floats b) { return FloatBatch(_mm256_min_ps(a.raw, b.raw)); }
ISONNX_INLINE Mask is_unordered(Floats a, Floats b) { return {MaskBatch(_mm256_cmp_ps(a.raw, b.raw, _CMP_UNORD_Q))}; }

#else

ISONNX_INLINE Floats load_first(const float* source, int count) {
  float lanes[width] = {};
  for (int i = 0; i < count; ++i) lanes[i] = source[i];
  return load(lanes);
}
ISONNX_INLINE void store_first(float* target, Floats x, int count) {
  float lanes[width];
  store(lanes, x);
  for (int i = 0; i < count; ++i) target[i] = lanes[i];
}
ISONNX_INLINE Floats greater_or_second(Floats a, Floats b) { return select(b < a, a, b); }
ISONNX_INLINE Floats lesser_or_second(Floats a, Floats b) { return select(a < b, a, b); }
ISONNX_INLINE Mask is_unordered(Floats a, Floats b) { return ~(is_equal(a, a) & is_equal(b, b)); }

// On NEON, xsimd's division and square root are approximate, and its roundings lose the sign of a zero.
ISONNX_INLINE Floats operator/(Floats a, Floats b) { return FloatBatch(vdivq_f32(a.raw, b.raw)); }
ISONNX_INLINE Floats sqrt(Floats x) { return FloatBatch(vsqrtq_f32(x.raw)); }
ISONNX_INLINE Floats floor(Floats x) { return FloatBatch(vrndmq_f32(x.raw)); }
ISONNX_INLINE Floats ceil(Floats x) { return FloatBatch(vrndpq_f32(x.raw)); }
ISONNX_INLINE Floats round(Floats x) { return FloatBatch(vrndnq_f32(x.raw)); }

#endif

}  // namespace
}  // namespace isonnx::kernels::simd
