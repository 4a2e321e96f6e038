#pragma once

// Exact sums of products of quads.

#include "kernels/simd/bytes.hpp"

#if defined(ISONNX_ISA_AVX512) || defined(ISONNX_ISA_AVX2)
#include <cpuid.h>
#elif defined(ISONNX_ISA_NEON)
#include <sys/auxv.h>
#endif

namespace isonnx::kernels::simd {
namespace {

/// Quads with their bytes widened to 16 bits: bytes 0 and 2 of each lane, and bytes 1 and 3.
struct WideQuads {
  Ints even;
  Ints odd;
};

// Each backend defines these:
//   widen_unsigned, widen_signed  quads as `WideQuads`
//   add_products                  a sum plus the four products of an unsigned and a signed quad, without saturation
//   has_dot, add_dot              whether this CPU does the same in one instruction, on quads as they are; and that.
//                                 On NEON both quads are signed
//   add_pairs                     on x86, the same in three, unless two neighbouring products overflow 16 bits
//   add_shorts                    a sum plus the two products of lanes that are two int16 each
//   add_dot_of_shorts             the same in one instruction, on x86 where it `has_dot`
#if defined(ISONNX_ISA_AVX512)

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

#elif defined(ISONNX_ISA_AVX2)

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

#elif defined(ISONNX_ISA_NEON)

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

#else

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

}  // namespace
}  // namespace isonnx::kernels::simd
