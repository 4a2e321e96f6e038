#pragma once

// Vectors of doubles with as many lanes as `Floats`. Each is two registers, whose chains of operations overlap. The
// compiler's vector types have C's arithmetic in every lane, so only what C has no operator for needs an intrinsic.

#include "kernels/simd/register_tile.hpp"
#include "kernels/simd/vector.hpp"

namespace isonnx::kernels::simd {
namespace {
namespace wide {

inline constexpr int parts = width == 1 ? 1 : 2;
inline constexpr int part_width = width / parts;

using DoublePart [[gnu::vector_size(8 * part_width)]] = double;
using WordPart [[gnu::vector_size(8 * part_width)]] = std::uint64_t;
using MaskPart [[gnu::vector_size(8 * part_width)]] = std::int64_t;

template <class Lane, class Part>
struct Lanes {
  Lanes() = default;
  /// Every lane holds `value`. Subtracting +0 keeps a -0.
  ISONNX_INLINE Lanes(Lane value) { ISONNX_UNROLLED for (Part& each : part) each = value - Part{}; }
  // GCC 12 copies a trivial struct through the stack in pieces of 16 bytes, and the next load of a register stalls.
  ISONNX_INLINE Lanes(const Lanes& other) { *this = other; }
  ISONNX_INLINE Lanes& operator=(const Lanes& other) {
    ISONNX_UNROLLED for (int i = 0; i < parts; ++i) part[i] = other.part[i];
    return *this;
  }

  Part part[parts];
};

using Doubles = Lanes<double, DoublePart>;
/// uint64 lanes, whose arithmetic wraps round.
using Words = Lanes<std::uint64_t, WordPart>;
/// Each lane is -1 for true or 0 for false.
using Truths = Lanes<std::int64_t, MaskPart>;

/// `function` of each register of the operands.
template <class Result, class Function, class... Operands>
ISONNX_INLINE Result by_parts(Function function, Operands... operands) {
  Result result;
  ISONNX_UNROLLED for (int i = 0; i < parts; ++i) result.part[i] =
      __builtin_bit_cast(decltype(+result.part[0]), function(operands.part[i]...));
  return result;
}

#define ISONNX_DEFINE_ON_LANES(Result, name, Operand, operation)                               \
  ISONNX_INLINE Result name(Operand a, Operand b) {                                            \
    return by_parts<Result>([](auto x, auto y) ISONNX_LAMBDA { return x operation y; }, a, b); \
  }

ISONNX_DEFINE_ON_LANES(Doubles, operator+, Doubles, +)
ISONNX_DEFINE_ON_LANES(Doubles, operator-, Doubles, -)
ISONNX_DEFINE_ON_LANES(Doubles, operator*, Doubles, *)
ISONNX_DEFINE_ON_LANES(Doubles, operator/, Doubles, /)
ISONNX_DEFINE_ON_LANES(Truths, operator<, Doubles, <)
ISONNX_DEFINE_ON_LANES(Truths, operator<=, Doubles, <=)
ISONNX_DEFINE_ON_LANES(Truths, operator>, Doubles, >)
ISONNX_DEFINE_ON_LANES(Truths, is_equal, Doubles, ==)
ISONNX_DEFINE_ON_LANES(Truths, differs, Doubles, !=)
ISONNX_DEFINE_ON_LANES(Truths, operator&, Truths, &)
ISONNX_DEFINE_ON_LANES(Truths, operator|, Truths, |)
ISONNX_DEFINE_ON_LANES(Words, operator+, Words, +)
ISONNX_DEFINE_ON_LANES(Words, operator-, Words, -)
ISONNX_DEFINE_ON_LANES(Words, operator*, Words, *)
ISONNX_DEFINE_ON_LANES(Words, operator&, Words, &)
ISONNX_DEFINE_ON_LANES(Words, operator|, Words, |)
ISONNX_DEFINE_ON_LANES(Words, operator^, Words, ^)
ISONNX_DEFINE_ON_LANES(Words, operator<<, Words, <<)
ISONNX_DEFINE_ON_LANES(Words, operator>>, Words, >>)

#undef ISONNX_DEFINE_ON_LANES

// `low_words` gives the low 32 bits of each lane, in any order.
#if defined(ISONNX_ISA_AVX512)

ISONNX_INLINE DoublePart fused(DoublePart a, DoublePart b, DoublePart c) { return _mm512_fmadd_pd(a, b, c); }
ISONNX_INLINE DoublePart root(DoublePart x) { return _mm512_sqrt_pd(x); }
ISONNX_INLINE DoublePart widen_part(Floats x, int i) {
  return _mm512_cvtps_pd(i == 0 ? _mm512_castps512_ps256(x.raw) : _mm512_extractf32x8_ps(x.raw, 1));
}
ISONNX_INLINE Floats narrow(Doubles x) {
  const __m512 low = _mm512_castps256_ps512(_mm512_cvtpd_ps(x.part[0]));
  return FloatBatch(_mm512_insertf32x8(low, _mm512_cvtpd_ps(x.part[1]), 1));
}
ISONNX_INLINE Ints low_words(Doubles x) {
  return to_bits(FloatBatch(_mm512_shuffle_ps(_mm512_castpd_ps(x.part[0]), _mm512_castpd_ps(x.part[1]), 0x88)));
}

#elif defined(ISONNX_ISA_AVX2)

ISONNX_INLINE DoublePart fused(DoublePart a, DoublePart b, DoublePart c) { return _mm256_fmadd_pd(a, b, c); }
ISONNX_INLINE DoublePart root(DoublePart x) { return _mm256_sqrt_pd(x); }
ISONNX_INLINE DoublePart widen_part(Floats x, int i) {
  return _mm256_cvtps_pd(i == 0 ? _mm256_castps256_ps128(x.raw) : _mm256_extractf128_ps(x.raw, 1));
}
ISONNX_INLINE Floats narrow(Doubles x) {
  return FloatBatch(_mm256_set_m128(_mm256_cvtpd_ps(x.part[1]), _mm256_cvtpd_ps(x.part[0])));
}
ISONNX_INLINE Ints low_words(Doubles x) {
  return to_bits(FloatBatch(_mm256_shuffle_ps(_mm256_castpd_ps(x.part[0]), _mm256_castpd_ps(x.part[1]), 0x88)));
}

#elif defined(ISONNX_ISA_NEON)

ISONNX_INLINE DoublePart fused(DoublePart a, DoublePart b, DoublePart c) { return vfmaq_f64(c, a, b); }
ISONNX_INLINE DoublePart root(DoublePart x) { return vsqrtq_f64(x); }
ISONNX_INLINE DoublePart widen_part(Floats x, int i) {
  return vcvt_f64_f32(i == 0 ? vget_low_f32(x.raw) : vget_high_f32(x.raw));
}
ISONNX_INLINE Floats narrow(Doubles x) {
  return FloatBatch(vcombine_f32(vcvt_f32_f64(x.part[0]), vcvt_f32_f64(x.part[1])));
}
ISONNX_INLINE Ints low_words(Doubles x) {
  return IntBatch(vuzp1q_s32(vreinterpretq_s32_f64(x.part[0]), vreinterpretq_s32_f64(x.part[1])));
}

#else

ISONNX_INLINE DoublePart fused(DoublePart a, DoublePart b, DoublePart c) {
  return DoublePart{__builtin_fma(a[0], b[0], c[0])};
}
ISONNX_INLINE DoublePart root(DoublePart x) { return DoublePart{__builtin_sqrt(x[0])}; }
ISONNX_INLINE DoublePart widen_part(Floats x, int /*i*/) { return DoublePart{x.raw}; }
ISONNX_INLINE Floats narrow(Doubles x) { return static_cast<float>(x.part[0][0]); }
ISONNX_INLINE Ints low_words(Doubles x) { return static_cast<std::int32_t>(__builtin_bit_cast(int64_t, x.part[0])); }

#endif

inline constexpr double infinity = __builtin_inf();
inline constexpr double not_a_number = __builtin_nan("");
inline constexpr std::uint64_t sign_bit = std::uint64_t{1} << 63;

ISONNX_INLINE Doubles widen(Floats x) {
  Doubles result;
  ISONNX_UNROLLED for (int i = 0; i < parts; ++i) result.part[i] = widen_part(x, i);
  return result;
}

ISONNX_INLINE double lane(const Doubles& x, int i) { return x.part[i / part_width][i % part_width]; }
ISONNX_INLINE void set_lane(Doubles& x, int i, double value) { x.part[i / part_width][i % part_width] = value; }

// A typedef, because Clang drops these attributes from an alias.
typedef double UnalignedPart __attribute__((vector_size(8 * part_width), aligned(8), may_alias));

/// Loads `count` doubles, at most a whole vector. The other lanes are +0.
ISONNX_INLINE Doubles load_up_to(const double* source, int64_t count) {
  if (count < width) {
    Doubles few = 0.0;
    for (int i = 0; i < count; ++i) set_lane(few, i, source[i]);
    return few;
  }
  Doubles x;
  ISONNX_UNROLLED for (int i = 0; i < parts; ++i) x.part[i] = reinterpret_cast<const UnalignedPart*>(source)[i];
  return x;
}

/// Stores `count` doubles, at most a whole vector.
ISONNX_INLINE void store_up_to(double* target, Doubles x, int64_t count) {
  if (count < width) {
    const Doubles few = x;
    for (int i = 0; i < count; ++i) target[i] = lane(few, i);
    return;
  }
  ISONNX_UNROLLED for (int i = 0; i < parts; ++i) reinterpret_cast<UnalignedPart*>(target)[i] = x.part[i];
}

/// `a * b + c` with one rounding.
ISONNX_INLINE Doubles fma(Doubles a, Doubles b, Doubles c) {
  return by_parts<Doubles>([](auto x, auto y, auto z) ISONNX_LAMBDA { return fused(x, y, z); }, a, b, c);
}
ISONNX_INLINE Doubles sqrt(Doubles x) {
  return by_parts<Doubles>([](auto each) ISONNX_LAMBDA { return root(each); }, x);
}
ISONNX_INLINE Doubles operator-(Doubles x) {
  return by_parts<Doubles>([](auto each) ISONNX_LAMBDA { return -each; }, x);
}
ISONNX_INLINE Doubles select(Truths condition, Doubles a, Doubles b) {
  return by_parts<Doubles>([](auto c, auto x, auto y) ISONNX_LAMBDA { return c < 0 ? x : y; }, condition, a, b);
}
ISONNX_INLINE bool any(Truths condition) {
  const MaskPart either = condition.part[0] | condition.part[parts - 1];
  std::int64_t all = 0;
  ISONNX_UNROLLED for (int i = 0; i < part_width; ++i) all |= either[i];
  return all != 0;
}

ISONNX_INLINE Words to_bits(Doubles x) {
  return by_parts<Words>([](auto each) ISONNX_LAMBDA { return each; }, x);
}
ISONNX_INLINE Doubles from_bits(Words x) {
  return by_parts<Doubles>([](auto each) ISONNX_LAMBDA { return each; }, x);
}
ISONNX_INLINE Truths has_top_bit(Words x) {
  return by_parts<Truths>([](auto each) ISONNX_LAMBDA { return each >= sign_bit; }, x);
}

ISONNX_INLINE Doubles abs(Doubles x) { return from_bits(to_bits(x) & ~sign_bit); }
/// `x`, negated where the top bit of `sign` is set.
ISONNX_INLINE Doubles flip_sign(Doubles x, Words sign) { return from_bits(to_bits(x) ^ (sign & sign_bit)); }
ISONNX_INLINE Truths is_nan(Doubles x) { return differs(x, x); }
/// These keep a NaN in `x`.
ISONNX_INLINE Doubles at_least(Doubles x, Doubles low) { return select(x < low, low, x); }
ISONNX_INLINE Doubles at_most(Doubles x, Doubles high) { return select(high < x, high, x); }
ISONNX_INLINE Doubles within(Doubles x, double reach) { return at_most(at_least(x, -reach), reach); }

/// IEEE 754 `maximum`: a NaN propagates, and -0 < +0.
ISONNX_INLINE Doubles maximum(Doubles a, Doubles b) {
  return select(is_equal(a, b), from_bits(to_bits(a) & to_bits(b)), select((a < b) | is_nan(b), b, a));
}
ISONNX_INLINE Doubles minimum(Doubles a, Doubles b) { return -maximum(-a, -b); }

/// To the nearest integer, ties to even.
ISONNX_INLINE Doubles round(Doubles x) {
  const Doubles a = abs(x);
  return select(a < 0x1p52, flip_sign(a + 0x1p52 - 0x1p52, to_bits(x)), x);
}
ISONNX_INLINE Doubles floor(Doubles x) {
  const Doubles nearest = round(x);
  return select(x < nearest, nearest - 1.0, nearest);
}
ISONNX_INLINE Doubles ceil(Doubles x) { return -floor(-x); }

/// Adding this rounds a number below 2^51 to an integer, and leaves that in the low bits of the sum.
inline constexpr double rounder = 0x1.8p52;

/// 2^n, for a whole `n` from -1022 to 1023.
ISONNX_INLINE Doubles power_of_two(Doubles n) { return from_bits(to_bits(n + (rounder + 1023)) << 52); }

/// Horner's rule, with the lowest power's coefficient first.
template <int count>
ISONNX_INLINE Doubles polynomial(Doubles x, const double (&coefficients)[count]) {
  Doubles sum = coefficients[count - 1];
  ISONNX_UNROLLED for (int i = count - 2; i >= 0; --i) sum = fma(sum, x, coefficients[i]);
  return sum;
}

}  // namespace wide
}  // namespace
}  // namespace isonnx::kernels::simd
