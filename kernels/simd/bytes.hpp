#pragma once

// 8-bit integers: one to a lane, for conversions, or four to a lane (a quad), for products.

#include <cstdint>

#include "kernels/simd/vector.hpp"

#if defined(ISONNX_ISA_AVX512) || defined(ISONNX_ISA_AVX2)
#include <cpuid.h>
#elif defined(ISONNX_ISA_NEON)
#include <sys/auxv.h>
#endif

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

/// Quads with their bytes widened to 16 bits: bytes 0 and 2 of each lane, and bytes 1 and 3.
struct WideQuads {
  Ints even;
  Ints odd;
};

// Each backend defines these:
//   load_bytes, store_bytes       `width` bytes, zero-extended to a lane each; the low byte of each lane
//   greater_bytes                 the unsigned maximum of each byte
//   widen_unsigned, widen_signed  quads as `WideQuads`
//   add_products                  a sum plus the four products of an unsigned and a signed quad, without saturation
//   has_dot, add_dot              whether this CPU does the same in one instruction, on quads as they are; and that.
//                                 On NEON both quads are signed
//   add_dot_of_shorts             `add_shorts` in one instruction, on x86 where it `has_dot`
//   interleave_bytes              `width` bytes from each of three places, as the first three of each quad
//   add_pairs                     on x86, the same in three, unless two neighbouring products overflow 16 bits
//   add_shorts                    a sum plus the two products of lanes that are two int16 each
#if defined(ISONNX_ISA_AVX512)

ISONNX_INLINE Ints load_bytes(const std::uint8_t* source) {
  return IntBatch(_mm512_maskz_cvtepu8_epi32(0xffff, _mm_loadu_si128(reinterpret_cast<const __m128i*>(source))));
}
ISONNX_INLINE void store_bytes(std::uint8_t* target, Ints x) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(target), _mm512_maskz_cvtepi32_epi8(0xffff, x.raw));
}
ISONNX_INLINE Ints greater_bytes(Ints a, Ints b) { return IntBatch(_mm512_max_epu8(a.raw, b.raw)); }
ISONNX_INLINE WideQuads widen_unsigned(Ints x) { return {x & 0x00ff00ff, IntBatch(_mm512_srli_epi16(x.raw, 8))}; }
ISONNX_INLINE WideQuads widen_signed(Ints x) {
  return {IntBatch(_mm512_srai_epi16(_mm512_slli_epi16(x.raw, 8), 8)), IntBatch(_mm512_srai_epi16(x.raw, 8))};
}
ISONNX_INLINE Ints add_products(Ints sum, const WideQuads& a, const WideQuads& b) {
  return sum + IntBatch(_mm512_madd_epi16(a.even.raw, b.even.raw)) + IntBatch(_mm512_madd_epi16(a.odd.raw, b.odd.raw));
}

// VNNI is written as assembly, so that the compiler cannot use it anywhere else.
inline bool has_dot() { return __builtin_cpu_supports("avx512vnni"); }
ISONNX_INLINE Ints add_dot(Ints sum, Ints a, Ints b) {
  __m512i result = sum.raw;
  asm("vpdpbusd %2, %1, %0" : "+v"(result) : "v"(__m512i(a.raw)), "v"(__m512i(b.raw)));
  return IntBatch(result);
}
ISONNX_INLINE Ints add_dot_of_shorts(Ints sum, Ints a, Ints b) {
  __m512i result = sum.raw;
  asm("vpdpwssd %2, %1, %0" : "+v"(result) : "v"(__m512i(a.raw)), "v"(__m512i(b.raw)));
  return IntBatch(result);
}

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
ISONNX_INLINE WideQuads widen_unsigned(Ints x) { return {x & 0x00ff00ff, IntBatch(_mm256_srli_epi16(x.raw, 8))}; }
ISONNX_INLINE WideQuads widen_signed(Ints x) {
  return {IntBatch(_mm256_srai_epi16(_mm256_slli_epi16(x.raw, 8), 8)), IntBatch(_mm256_srai_epi16(x.raw, 8))};
}
ISONNX_INLINE Ints add_products(Ints sum, const WideQuads& a, const WideQuads& b) {
  return sum + IntBatch(_mm256_madd_epi16(a.even.raw, b.even.raw)) + IntBatch(_mm256_madd_epi16(a.odd.raw, b.odd.raw));
}

// AVX-VNNI, which not every compiler's __builtin_cpu_supports knows.
inline bool has_dot() {
  unsigned registers[4] = {};
  return __get_cpuid_count(7, 1, registers, registers + 1, registers + 2, registers + 3) && (registers[0] >> 4 & 1);
}
ISONNX_INLINE Ints add_dot(Ints sum, Ints a, Ints b) {
  __m256i result = sum.raw;
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(result) : "x"(__m256i(a.raw)), "x"(__m256i(b.raw)));
  return IntBatch(result);
}
ISONNX_INLINE Ints add_dot_of_shorts(Ints sum, Ints a, Ints b) {
  __m256i result = sum.raw;
  asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(result) : "x"(__m256i(a.raw)), "x"(__m256i(b.raw)));
  return IntBatch(result);
}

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

#else

#if defined(ISONNX_ISA_NEON)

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
ISONNX_INLINE WideQuads widen_unsigned(Ints x) { return {x & 0x00ff00ff, x >> 8 & 0x00ff00ff}; }
ISONNX_INLINE WideQuads widen_signed(Ints x) {
  return {as_ints(vshrq_n_s16(vshlq_n_s16(as_shorts(x), 8), 8)), as_ints(vshrq_n_s16(as_shorts(x), 8))};
}
// One product of an unsigned and a signed byte fits in 16 bits.
ISONNX_INLINE Ints add_products(Ints sum, const WideQuads& a, const WideQuads& b) {
  const int32x4_t half = vpadalq_s16(sum.raw, vmulq_s16(as_shorts(a.even), as_shorts(b.even)));
  return IntBatch(vpadalq_s16(half, vmulq_s16(as_shorts(a.odd), as_shorts(b.odd))));
}

inline bool has_dot() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
ISONNX_INLINE Ints add_dot(Ints sum, Ints a, Ints b) {
  int32x4_t result = sum.raw;
  // SDOT by its encoding, since an assembler refuses the name unless all of the file is for such a CPU.
  asm(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
      ".set .Lnumber_of_v\\n, \\n\n"
      ".endr\n"
      ".inst 0x4e809400 | (.Lnumber_of_%2 << 16) | (.Lnumber_of_%1 << 5) | .Lnumber_of_%0"
      : "+w"(result)
      : "w"(int32x4_t(a.raw)), "w"(int32x4_t(b.raw)));
  return IntBatch(result);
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
ISONNX_INLINE WideQuads widen_unsigned(Ints x) { return {x & 0x00ff00ff, x >> 8 & 0x00ff00ff}; }
ISONNX_INLINE WideQuads widen_signed(Ints x) {
  const auto extend = [](Ints bytes) { return bytes | (bytes & 0x00800080) * 0x1fe; };
  return {extend(widen_unsigned(x).even), extend(widen_unsigned(x).odd)};
}
ISONNX_INLINE Ints add_products(Ints sum, const WideQuads& a, const WideQuads& b) {
  const auto pair = [](Ints x, Ints y) { return (x & 0xffff) * (y << 16 >> 16) + (x >> 16) * (y >> 16); };
  return sum + pair(a.even, b.even) + pair(a.odd, b.odd);
}

inline bool has_dot() { return false; }
ISONNX_INLINE Ints add_dot(Ints sum, Ints a, Ints b) { return add_products(sum, widen_unsigned(a), widen_signed(b)); }
ISONNX_INLINE Ints interleave_bytes(const std::uint8_t* a, const std::uint8_t* b, const std::uint8_t* c) {
  return *a | *b << 8 | *c << 16;
}

#endif
#endif

#if defined(ISONNX_ISA_AVX512) || defined(ISONNX_ISA_AVX2)
// As assembly, so that the compiler does not reorder the sums, and run out of registers.
ISONNX_INLINE Ints add_pairs(Ints sum, Ints a, Ints b) {
  using Register = IntBatch::register_type;
  Register result = sum.raw;
  Register pairs;
  asm("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
      : "+v"(result), "=&v"(pairs)
      : "v"(Register(a.raw)), "v"(Register(b.raw)), "v"(Register(Ints(0x00010001).raw)));
  return IntBatch(result);
}

ISONNX_INLINE Ints add_shorts(Ints sum, Ints a, Ints b) {
  using Register = IntBatch::register_type;
  Register result = sum.raw;
  Register products;
  asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
      : "+v"(result), "=&v"(products)
      : "v"(Register(a.raw)), "v"(Register(b.raw)));
  return IntBatch(result);
}

// Two at a time run faster where each step of one is followed by the same step of the other.
ISONNX_INLINE void add_pairs(Ints* sums, const Ints* a, Ints b) {
  using Register = IntBatch::register_type;
  Register first = sums[0].raw;
  Register second = sums[1].raw;
  Register first_pairs;
  Register second_pairs;
  asm("vpmaddubsw %6, %4, %2\n\tvpmaddubsw %6, %5, %3\n\tvpmaddwd %7, %2, %2\n\tvpmaddwd %7, %3, %3\n\t"
      "vpaddd %2, %0, %0\n\tvpaddd %3, %1, %1"
      : "+v"(first), "+v"(second), "=&v"(first_pairs), "=&v"(second_pairs)
      : "v"(Register(a[0].raw)), "v"(Register(a[1].raw)), "v"(Register(b.raw)), "v"(Register(Ints(0x00010001).raw)));
  sums[0] = IntBatch(first);
  sums[1] = IntBatch(second);
}

// The same in steps, for products so small that many fit 16 bits. The assembly serves the same end.
ISONNX_INLINE Ints short_products(Ints a, Ints b) {
  using Register = IntBatch::register_type;
  Register pairs;
  asm("vpmaddubsw %2, %1, %0" : "=v"(pairs) : "v"(Register(a.raw)), "v"(Register(b.raw)));
  return IntBatch(pairs);
}
ISONNX_INLINE Ints add_short_products(Ints shorts, Ints a, Ints b) {
  using Register = IntBatch::register_type;
  Register result = shorts.raw;
  Register pairs;
  asm("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
      : "+v"(result), "=&v"(pairs)
      : "v"(Register(a.raw)), "v"(Register(b.raw)));
  return IntBatch(result);
}
ISONNX_INLINE Ints widen_short_products(Ints shorts) {
  using Register = IntBatch::register_type;
  Register sums;
  asm("vpmaddwd %2, %1, %0" : "=v"(sums) : "v"(Register(shorts.raw)), "v"(Register(Ints(0x00010001).raw)));
  return IntBatch(sums);
}
#else
ISONNX_INLINE Ints add_pairs(Ints sum, Ints a, Ints b) { return add_dot(sum, a, b); }
ISONNX_INLINE Ints add_shorts(Ints sum, Ints a, Ints b) {
  return sum + (a << 16 >> 16) * (b << 16 >> 16) + (a >> 16) * (b >> 16);
}
ISONNX_INLINE Ints add_short_products(Ints sum, Ints a, Ints b) {
  return add_products(sum, widen_unsigned(a), widen_signed(b));
}
ISONNX_INLINE Ints short_products(Ints a, Ints b) { return add_short_products(0, a, b); }
ISONNX_INLINE Ints widen_short_products(Ints sums) { return sums; }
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
