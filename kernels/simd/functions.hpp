#pragma once

// Exp, Log, Tanh, Erf and Sigmoid in float32, without branches or tables. benchmarks/fit_polynomials.py fits the
// coefficients, and kernels/formula/function_errors.hpp states the errors. Changing a step here changes output bits.

#include "kernels/simd/vector.hpp"

namespace isonnx::kernels::simd {
namespace {

/// Horner's rule, from the lowest power's coefficient to the highest's.
template <class... Higher>
ISONNX_INLINE Floats polynomial(Floats x, float lowest, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return lowest;
  } else {
    return fma(polynomial(x, higher...), x, lowest);
  }
}

namespace exponential {

inline constexpr float log2_e = 1.442695F;
inline constexpr float ln_2 = 0.6931472F;
inline constexpr float ln_2_excess = 1.9046542e-9F;

/// Adding this rounds to an integer, and leaves that in the low bits of the sum.
inline constexpr float rounder = 0x1.8p23F;

/// Results are built as (2^-24 e^r) 2^(n + 24). Both factors are normal, so a subnormal is rounded once. At n = -151
/// the second factor's bits are those of zero, which spares very negative arguments the slow underflow.
inline constexpr float lifted_rounder = rounder + 127 + 24;
inline constexpr float lowest_argument = -104.7F;
inline constexpr float highest_argument = 89.0F;

/// For x = n ln 2 + r with |r| <= ln 2 / 2, gives `scale` e^r. The scale must be a power of two.
ISONNX_INLINE Floats of_remainder(Floats x, Floats n, float scale) {
  const Floats r = fma(n, ln_2_excess, fma(n, -ln_2, x));
  return polynomial(r, scale, scale, scale * 0.49999994F, scale * 0.16666521F, scale * 0.04166826F,
                    scale * 0.008368666F, scale * 0.0013821173F);
}

/// A positive `x` times the power of two whose exponent field is the low bits of `exponent`. Where the result is
/// subnormal, some CPUs take longer to multiply than for an `fma`.
ISONNX_INLINE Floats times_power(Floats x, Ints exponent) { return fma(x, from_bits(exponent << 23), 0.0F); }

/// 1 - e^-y for y in [0, 80], with a small relative error near zero too.
ISONNX_INLINE Floats complement(Floats y) {
  const Floats rounded = fma(y, -log2_e, rounder + 127);
  const Floats r = fma(rounded - (rounder + 127), ln_2, y);
  const Floats tail = polynomial(r, -0.49999997F, 0.16666546F, -0.041667435F, 0.008366258F, -0.0013870646F);
  const Floats power = from_bits(to_bits(rounded) << 23);
  return fma(power, fma(tail, r * r, r), 1.0F - power);
}

}  // namespace exponential

/// The bits of `exp` in fewer steps, for an `x` that is not above zero.
ISONNX_INLINE Floats exp_of_non_positive(Floats x) {
  using namespace exponential;
  x = greater_or_second(lowest_argument, x);
  const Floats rounded = fma(x, log2_e, lifted_rounder);
  return times_power(of_remainder(x, rounded - lifted_rounder, 0x1p-24F), to_bits(rounded));
}

ISONNX_INLINE Floats exp(Floats x) {
  using namespace exponential;
  x = at_most(x, highest_argument);
#if defined(ISONNX_ISA_AVX512)
  // One instruction scales with the same single rounding.
  const Floats n = fma(x, log2_e, lifted_rounder) - lifted_rounder;
  const __mmask16 may_be_non_zero = _mm512_cmp_ps_mask(x.raw, Floats(lowest_argument).raw, _CMP_NLT_UQ);
  return FloatBatch(_mm512_maskz_scalef_ps(may_be_non_zero, of_remainder(x, n, 1).raw, n.raw));
#else
  x = greater_or_second(lowest_argument, x);
  const Floats rounded = fma(x, log2_e, lifted_rounder);
  // What does not fit the second factor's exponent goes to the first's. For a NaN that is nothing.
  const Ints fitting = to_bits(at_most(rounded, rounder + 254));
  const Ints first =
      to_bits(of_remainder(x, rounded - lifted_rounder, 0x1p-24F)) + ((to_bits(rounded) - fitting) << 23);
  return times_power(from_bits(first), fitting);
#endif
}

ISONNX_INLINE Floats log(Floats x) {
  constexpr float infinity = __builtin_inff();
  // x = 2^n (1 + f), with f in [-1/3, 1/3].
  const Mask is_subnormal = x < 0x1p-126F;
  const Ints bits = to_bits(select(is_subnormal, to_floats(to_bits(x)), x));
  const Ints exponent = (bits - to_bits(2.0F / 3)) >> 23;
  const Floats f = from_bits(bits - (exponent << 23)) - 1.0F;
  const Floats n = to_floats(exponent) - select(is_subnormal, 149.0F, 0.0F);
  const Floats tail = polynomial(f, -0.5F, 0.33333215F, -0.24999805F, 0.2001043F, -0.16680248F, 0.14005668F,
                                 -0.121868856F, 0.13984945F, -0.12882249F);
  const Floats finite = fma(n, exponential::ln_2, fma(tail, f * f, f));
  const Floats at_or_below_zero = select(is_equal(x, 0.0F), -infinity, __builtin_nanf(""));
  return select(x > 0.0F, select(x < infinity, finite, x), at_or_below_zero);
}

/// Gives `magnitude`, whose own sign bit is clear unless it is a NaN, the sign of `x`.
ISONNX_INLINE Floats with_sign_of(Floats x, Floats magnitude) {
  return from_bits(to_bits(magnitude) | (to_bits(x) & Ints(INT32_MIN)));
}

ISONNX_INLINE Floats tanh(Floats x) {
  const Floats a = at_most(abs(x), 10.0F);
  const Floats rise = exponential::complement(a + a);
  return with_sign_of(x, rise / (2.0F - rise));
}

ISONNX_INLINE Floats erf(Floats x) {
  // -log(1 - erf(a)) is close to a parabola, so one polynomial serves from zero up to where erf rounds to 1.
  const Floats a = at_most(abs(x), 4.0F);
  const Floats excess = polynomial(a, 0.12837917F, 0.63661957F, 0.102776304F, -0.019147823F, -0.00016950326F,
                                   0.0016756732F, -0.0006373598F, 0.000118859614F, -9.387673e-06F);
  return with_sign_of(x, exponential::complement(fma(excess, a, a)));
}

ISONNX_INLINE Floats sigmoid(Floats x) {
  const Floats small = exp_of_non_positive(from_bits(to_bits(x) | Ints(INT32_MIN)));
  // Dividing a subnormal is slow. Long before that the divisor is 1, and the quotient is never above the dividend.
  const Floats dividend = select(x < 0.0F, small, 1.0F);
  return lesser_or_second(dividend, greater_or_second(0x1p-40F, dividend) / (1.0F + small));
}

ISONNX_INLINE Floats leaky(Floats x, Floats slope) { return select(x < 0.0F, slope * x, x); }

}  // namespace
}  // namespace isonnx::kernels::simd
