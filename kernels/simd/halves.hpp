#pragma once

// float16 and bfloat16, with the bits of kernels/quantized/half.hpp but for the payloads of NaNs.

#include "kernels/simd/vector.hpp"

#if defined(ISONNX_ISA_SCALAR)
#include "kernels/quantized/half.hpp"
#endif

namespace isonnx::kernels::simd {
namespace {

// `load_shorts` zero-extends `width` 16-bit words to a lane each; `store_shorts` takes lanes that fit in 16 bits.
#if defined(ISONNX_ISA_AVX512)

ISONNX_INLINE __m256i load_words(const std::uint16_t* source) {
  return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(source));
}
ISONNX_INLINE void store_words(std::uint16_t* target, __m256i words) {
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(target), words);
}
ISONNX_INLINE __m256i narrow_words(Floats x) { return _mm512_maskz_cvtps_ph(0xffff, x.raw, _MM_FROUND_TO_NEAREST_INT); }
ISONNX_INLINE Floats widen_words(__m256i words) { return FloatBatch(_mm512_maskz_cvtph_ps(0xffff, words)); }
ISONNX_INLINE Ints load_shorts(const std::uint16_t* source) {
  return IntBatch(_mm512_maskz_cvtepu16_epi32(0xffff, load_words(source)));
}
ISONNX_INLINE void store_shorts(std::uint16_t* target, Ints x) {
  store_words(target, _mm512_maskz_cvtepi32_epi16(0xffff, x.raw));
}

#elif defined(ISONNX_ISA_AVX2)

ISONNX_INLINE __m128i load_words(const std::uint16_t* source) {
  return _mm_loadu_si128(reinterpret_cast<const __m128i*>(source));
}
ISONNX_INLINE void store_words(std::uint16_t* target, __m128i words) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(target), words);
}
ISONNX_INLINE __m128i narrow_words(Floats x) { return _mm256_cvtps_ph(x.raw, _MM_FROUND_TO_NEAREST_INT); }
ISONNX_INLINE Floats widen_words(__m128i words) { return FloatBatch(_mm256_cvtph_ps(words)); }
ISONNX_INLINE Ints load_shorts(const std::uint16_t* source) {
  return IntBatch(_mm256_cvtepu16_epi32(load_words(source)));
}
ISONNX_INLINE void store_shorts(std::uint16_t* target, Ints x) {
  store_words(target, _mm_packus_epi32(_mm256_castsi256_si128(x.raw), _mm256_extracti128_si256(x.raw, 1)));
}

#elif defined(ISONNX_ISA_NEON)

ISONNX_INLINE uint16x4_t load_words(const std::uint16_t* source) { return vld1_u16(source); }
ISONNX_INLINE void store_words(std::uint16_t* target, uint16x4_t words) { vst1_u16(target, words); }
ISONNX_INLINE uint16x4_t narrow_words(Floats x) { return vreinterpret_u16_f16(vcvt_f16_f32(x.raw)); }
ISONNX_INLINE Floats widen_words(uint16x4_t words) { return FloatBatch(vcvt_f32_f16(vreinterpret_f16_u16(words))); }
ISONNX_INLINE Ints load_shorts(const std::uint16_t* source) {
  return IntBatch(vreinterpretq_s32_u32(vmovl_u16(load_words(source))));
}
ISONNX_INLINE void store_shorts(std::uint16_t* target, Ints x) {
  store_words(target, vmovn_u32(vreinterpretq_u32_s32(x.raw)));
}

#else

ISONNX_INLINE std::uint16_t load_words(const std::uint16_t* source) { return *source; }
ISONNX_INLINE void store_words(std::uint16_t* target, std::uint16_t word) { *target = word; }
ISONNX_INLINE std::uint16_t narrow_words(Floats x) { return float_to_float16(x.raw); }
ISONNX_INLINE Floats widen_words(std::uint16_t word) { return float16_to_float(word); }
ISONNX_INLINE Ints load_shorts(const std::uint16_t* source) { return *source; }
ISONNX_INLINE void store_shorts(std::uint16_t* target, Ints x) { *target = static_cast<std::uint16_t>(x.raw); }

#endif

/// `rounded` is the nearest value of the type, ties to even, still as a float32.
struct Float16 {
  using Element = std::uint16_t;
  ISONNX_INLINE static Floats load_wide(const Element* source) { return widen_words(load_words(source)); }
  ISONNX_INLINE static void store_narrow(Element* target, Floats x) { store_words(target, narrow_words(x)); }
  ISONNX_INLINE static Floats rounded(Floats x) { return widen_words(narrow_words(x)); }
};

struct Bfloat16 {
  using Element = std::uint16_t;
  ISONNX_INLINE static Floats load_wide(const Element* source) { return from_bits(load_shorts(source) << 16); }
  ISONNX_INLINE static void store_narrow(Element* target, Floats x) {
    store_shorts(target, to_bits(rounded(x)) >> 16 & 0xffff);
  }
  ISONNX_INLINE static Floats rounded(Floats x) {
    const Ints bits = to_bits(x);
    const Floats nearest = select(is_nan(x), from_bits(bits | 0x400000), from_bits(bits + 0x7fff + (bits >> 16 & 1)));
    return from_bits(to_bits(nearest) & -0x10000);
  }
};

}  // namespace
}  // namespace isonnx::kernels::simd
