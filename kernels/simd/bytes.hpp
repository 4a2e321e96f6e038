#pragma once

// 8-bit integers: one to a lane, for conversions, or four to a lane (a quad), for products.

#include <cstdint>

#include "kernels/simd/vector.hpp"

namespace isonnx::kernels::simd {
namespace {

/// `width` quads, from any address. GCC copies a whole vector by `memcpy` in two halves through the stack, where the
/// load that follows stalls, so only the scalar back end may use that.
#if defined(ISONNX_ISA_SCALAR)
ISONNX_INLINE Ints load_quads(const std::uint8_t* source) {
  std::int32_t quad = 0;
  __builtin_memcpy(&quad, source, sizeof quad);
  return quad;
}
ISONNX_INLINE void store_quads(std::uint8_t* target, Ints quad) { __builtin_memcpy(target, &quad.raw, sizeof quad); }
#else
ISONNX_INLINE Ints load_quads(const std::uint8_t* source) {
  return xsimd::bitwise_cast<std::int32_t>(xsimd::batch<std::uint8_t, Architecture>::load_unaligned(source));
}
ISONNX_INLINE void store_quads(std::uint8_t* target, Ints quads) {
  xsimd::bitwise_cast<std::uint8_t>(quads.raw).store_unaligned(target);
}
#endif

/// Loads `count` quads, at most a whole vector. The other lanes are 0.
ISONNX_INLINE Ints load_quads_up_to(const std::uint8_t* source, int64_t count) {
  if (count >= width) return load_quads(source);
#if defined(ISONNX_ISA_AVX512) || defined(ISONNX_ISA_AVX2)
  return to_bits(load_first(reinterpret_cast<const float*>(source), static_cast<int>(count)));
#else
  std::uint8_t bytes[4 * width] = {};
  __builtin_memcpy(bytes, source, 4 * count);
  return load_quads(bytes);
#endif
}

/// One quad in every lane.
ISONNX_INLINE Ints repeat_quad(const std::uint8_t* source) {
  std::int32_t quad = 0;
  __builtin_memcpy(&quad, source, sizeof quad);
  return quad;
}

/// One byte of each quad, zero-extended.
ISONNX_INLINE Ints byte_at(Ints quads, int byte) {
#if defined(ISONNX_ISA_AVX512)
  const int first = static_cast<int>(0x80808000) + byte;  // an index with its top bit set gives a zero
  if (byte > 0)
    return IntBatch(_mm512_shuffle_epi8(quads.raw, _mm512_set4_epi32(first + 12, first + 8, first + 4, first)));
#endif
  return quads >> 8 * byte & 0xff;
}

/// The quads at `source`, with one byte of each at the top of its lane and zeros below. It may read three bytes more.
ISONNX_INLINE Ints load_top_bytes(const std::uint8_t* source, int byte) {
#if defined(ISONNX_ISA_AVX512)
  // Here every load that is not aligned straddles two cache lines.
  const auto index = [&](int quad) { return 0x808080 + ((4 * quad + byte) << 24); };
  if (byte > 0)
    return IntBatch(
        _mm512_shuffle_epi8(load_quads(source).raw, _mm512_set4_epi32(index(3), index(2), index(1), index(0))));
#endif
  return load_quads(source + byte) << 24;
}

// Each backend defines these:
//   load_bytes, store_bytes  `width` bytes, zero-extended to a lane each; the low byte of each lane
//   greater_bytes            the unsigned maximum of each byte
//   interleave_bytes         `width` bytes from each of three places, as the first three bytes of each quad
#if defined(ISONNX_ISA_AVX512)

ISONNX_INLINE Ints load_bytes(const std::uint8_t* source) {
  return IntBatch(_mm512_maskz_cvtepu8_epi32(0xffff, _mm_loadu_si128(reinterpret_cast<const __m128i*>(source))));
}
ISONNX_INLINE void store_bytes(std::uint8_t* target, Ints x) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(target), _mm512_maskz_cvtepi32_epi8(0xffff, x.raw));
}
ISONNX_INLINE Ints greater_bytes(Ints a, Ints b) { return IntBatch(_mm512_max_epu8(a.raw, b.raw)); }

ISONNX_INLINE Ints interleave_bytes(const std::uint8_t* a, const std::uint8_t* b, const std::uint8_t* c) {
  const auto repeat = [](const std::uint8_t* source) {
    return _mm512_maskz_broadcast_i32x4(0xffff, _mm_loadu_si128(reinterpret_cast<const __m128i*>(source)));
  };
  const __m512i lanes = (lane_numbers() * 0x01010101).raw;
  const __m512i pairs =
      _mm512_mask_shuffle_epi8(_mm512_shuffle_epi8(repeat(a), lanes), 0x2222222222222222, repeat(b), lanes);
  return IntBatch(_mm512_mask_shuffle_epi8(pairs, 0x4444444444444444, repeat(c), lanes));
}

#elif defined(ISONNX_ISA_AVX2)

ISONNX_INLINE Ints load_bytes(const std::uint8_t* source) {
  return IntBatch(_mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(source))));
}
ISONNX_INLINE void store_bytes(std::uint8_t* target, Ints x) {
  const __m256i low = _mm256_shuffle_epi8(x.raw, _mm256_set1_epi32(0x0c080400));
  _mm_storel_epi64(reinterpret_cast<__m128i*>(target),
                   _mm_unpacklo_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1)));
}
ISONNX_INLINE Ints greater_bytes(Ints a, Ints b) { return IntBatch(_mm256_max_epu8(a.raw, b.raw)); }

ISONNX_INLINE Ints interleave_bytes(const std::uint8_t* a, const std::uint8_t* b, const std::uint8_t* c) {
  const auto repeat = [](const std::uint8_t* source) {
    return _mm256_broadcastq_epi64(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(source)));
  };
  // A half holds eight bytes of `a`, and eight of `b`. An index with its top bit set gives a zero.
  const Ints lanes = lane_numbers();
  const Ints pairs = IntBatch(
      _mm256_shuffle_epi8(_mm256_blend_epi32(repeat(a), repeat(b), 0xcc), (lanes * 0x0101 + 0x0800 - 0x7f800000).raw));
  return pairs | IntBatch(_mm256_shuffle_epi8(repeat(c), ((lanes << 16) + 0x8080).raw));
}

#elif defined(ISONNX_ISA_NEON)

ISONNX_INLINE int16x8_t as_shorts(Ints x) { return vreinterpretq_s16_s32(x.raw); }
ISONNX_INLINE uint8x16_t as_bytes(Ints x) { return vreinterpretq_u8_s32(x.raw); }
ISONNX_INLINE Ints as_ints(int16x8_t x) { return IntBatch(vreinterpretq_s32_s16(x)); }

ISONNX_INLINE Ints load_bytes(const std::uint8_t* source) {
  return IntBatch(vreinterpretq_s32_u32(vmovl_u16(vget_low_u16(vmovl_u8(vget_low_u8(as_bytes(repeat_quad(source))))))));
}
ISONNX_INLINE void store_bytes(std::uint8_t* target, Ints x) {
  const int16x4_t shorts = vmovn_s32(x.raw);
  const std::int32_t quad = vget_lane_s32(vreinterpret_s32_s8(vmovn_s16(vcombine_s16(shorts, shorts))), 0);
  __builtin_memcpy(target, &quad, sizeof quad);
}
ISONNX_INLINE Ints greater_bytes(Ints a, Ints b) {
  return IntBatch(vreinterpretq_s32_u8(vmaxq_u8(as_bytes(a), as_bytes(b))));
}

ISONNX_INLINE Ints interleave_bytes(const std::uint8_t* a, const std::uint8_t* b, const std::uint8_t* c) {
  const uint8x16x3_t sources = {{as_bytes(repeat_quad(a)), as_bytes(repeat_quad(b)), as_bytes(repeat_quad(c))}};
  const Ints lanes = lane_numbers() * 0x010101 + 0x201000;
  return IntBatch(vreinterpretq_s32_u8(vqtbl3q_u8(sources, as_bytes(lanes))));
}

#else

ISONNX_INLINE Ints load_bytes(const std::uint8_t* source) { return *source; }
ISONNX_INLINE void store_bytes(std::uint8_t* target, Ints x) { *target = static_cast<std::uint8_t>(x.raw); }
ISONNX_INLINE Ints greater_bytes(Ints a, Ints b) {
  Ints result = 0;
  for (int shift = 0; shift < 32; shift += 8)
    result = result | Ints(static_cast<std::int32_t>(greater(a.raw >> shift & 0xff, b.raw >> shift & 0xff))) << shift;
  return result;
}

ISONNX_INLINE Ints interleave_bytes(const std::uint8_t* a, const std::uint8_t* b, const std::uint8_t* c) {
  return *a | *b << 8 | *c << 16;
}

#endif

/// Stores the first `count` of a vector's `4 * width` bytes, and one at least.
ISONNX_INLINE void store_first_bytes(std::uint8_t* target, Ints quads, int64_t count) {
#if defined(ISONNX_ISA_AVX512)
  _mm512_mask_storeu_epi8(target, ~std::uint64_t{0} >> (64 - count), quads.raw);
#else
  if (count == 4 * width) return store_quads(target, quads);
#if defined(ISONNX_ISA_AVX2)
  if (count % 4 == 0)
    return store_first(reinterpret_cast<float*>(target), from_bits(quads), static_cast<int>(count / 4));
#endif
  std::uint8_t bytes[4 * width];
  store_quads(bytes, quads);
  for (int i = 0; i < count; ++i) target[i] = bytes[i];
#endif
}

/// Loads `count` bytes, at most `width`. The other lanes are 0.
ISONNX_INLINE Ints load_bytes_up_to(const std::uint8_t* source, int64_t count) {
  if (count >= width) return load_bytes(source);
  std::uint8_t bytes[width] = {};
  for (int i = 0; i < count; ++i) bytes[i] = source[i];
  return load_bytes(bytes);
}

/// Stores the low bytes of `count` lanes, at most `width`.
ISONNX_INLINE void store_bytes_up_to(std::uint8_t* target, Ints x, int64_t count) {
  if (count >= width) return store_bytes(target, x);
  std::uint8_t bytes[width];
  store_bytes(bytes, x);
  for (int i = 0; i < count; ++i) target[i] = bytes[i];
}

}  // namespace
}  // namespace isonnx::kernels::simd
