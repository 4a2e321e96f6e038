#pragma once

// The float64 functions that are made of an exponential or a logarithm, with C's results for special arguments.
// benchmarks/fit_polynomials.py derives the constants. Changing a step here changes output bits.

#include "kernels/simd/double_pairs.hpp"

namespace isonnx::kernels::simd {
namespace {
namespace wide {

ISONNX_INLINE Pair ln_2() { return {0.6931471805599453, 2.3190468138462996e-17}; }

/// 2^exponent (1 + excess)
struct Exponential {
  Doubles exponent;
  Pair excess;

  ISONNX_INLINE Pair significand() const { return ordered_sum(exactly(1.0), excess); }

  /// x 2^exponent for an `x` near 1. Two factors reach both overflow and the subnormals.
  ISONNX_INLINE Doubles scale(Doubles x) const {
    const Doubles half = fma(exponent, 0.5, rounder) - rounder;
    return x * power_of_two(half) * power_of_two(exponent - half);
  }

  ISONNX_INLINE Doubles value() const { return scale(rounded(significand())); }

  /// The value less 1, where the exponent is that of a normal number.
  ISONNX_INLINE Pair less_one() const {
    const Doubles power = power_of_two(exponent);
    return exact_sum(power, -1.0) + scaled(excess, power);
  }
};

/// Past this, an exponential is infinite or zero.
inline constexpr double exponential_reach = 800;

/// e^(x + low), for an `x` within `exponential_reach` and a `low` of a few of its ULP.
[[gnu::noinline]] inline Exponential exponential_of(Doubles x, Doubles low = 0.0) {
  const Doubles n = fma(x, 1.4426950408889634, rounder) - rounder;
  const Doubles r = fma(n, -ln_2().high, x);  // exact
  const Doubles rest = fma(n, -ln_2().low, low);
  const Pair half_square = exact_product(r, r * 0.5);
  const Doubles tail =
      polynomial(r, {0.16666666666666677, 0.04166666666666669, 0.008333333333321778, 0.0013888888888886897,
                     0.00019841269885336677, 2.4801587294507444e-05, 2.755724521616757e-06, 2.7557316158996073e-07,
                     2.5108646913194876e-08, 2.08978714416992e-09});
  const Pair leading = ordered_sum(r, half_square.high);
  const Pair sum = ordered_sum(leading.high, fma(tail, half_square.high * (r + r), leading.low + half_square.low));
  return {n, ordered_sum(sum.high, sum.low + fma(rest, sum.high, rest))};
}

/// 2^exponent significand, with the significand between sqrt(1/2) and sqrt(2).
struct Decomposed {
  Doubles exponent;
  Doubles significand;
};

/// For a positive normal `x`.
ISONNX_INLINE Decomposed decompose(Doubles x) {
  const Words biased = (to_bits(x) + (to_bits(1.0) - to_bits(0.7071067811865476))) >> 52;
  return {from_bits(biased | to_bits(rounder)) - (rounder + 1023), from_bits(to_bits(x) - ((biased - 1023) << 52))};
}

/// log(2^shift x) to about 66 bits, which a power needs, for a normalized `x` that is positive and finite.
[[gnu::noinline]] inline Pair logarithm_of(Pair x, Doubles shift = 0.0) {
  const Truths is_subnormal = x.high < 0x1p-1022;
  const auto [exponent, m] = decompose(x.high * select(is_subnormal, 0x1p54, 1.0));
  const Doubles low = x.low * power_of_two(-at_most(exponent, 1022.0));
  // log(m) = 2 atanh((m - 1) / (m + 1))
  const Pair ratio = ordered_sum(m - 1.0, low) / ordered_sum(exactly(1.0), {m, low});
  const Pair half = odd_series(ratio, one_third(),
                               {0.1999999999999999, 0.1428571428572192, 0.11111111108894757, 0.09090909422029259,
                                0.07692279210613673, 0.06668132445262559, 0.0583788529292791, 0.05990927536999755});
  return ordered_sum(ln_2() * (exponent + shift - select(is_subnormal, 54.0, 0.0)), scaled(half, 2.0));
}

/// `logarithm` where `x` is positive and finite, and elsewhere what the logarithm of `x` is.
ISONNX_INLINE Doubles with_limits_of_log(Doubles x, Doubles logarithm) {
  return select(x > 0.0, select(x < infinity, logarithm, x), select(is_equal(x, 0.0), -infinity, not_a_number));
}

inline Doubles exp(Doubles x) { return exponential_of(within(x, exponential_reach)).value(); }

inline Doubles expm1(Doubles x) {
  const Exponential e = exponential_of(at_most(at_least(x, -50.0), exponential_reach));
  return unless_tiny(x, select(x < 100.0, rounded(e.less_one()), e.value()));
}

inline Doubles log(Doubles x) { return with_limits_of_log(x, rounded(logarithm_of(exactly(x)))); }

inline Doubles log1p(Doubles x) {
  const Pair sum = exact_sum(1.0, x);
  return unless_tiny(x, with_limits_of_log(sum.high, rounded(logarithm_of(sum))));
}

[[gnu::noinline]] inline Doubles pow(Doubles x, Doubles y) {
  const Doubles a = abs(x);
  const Pair logarithm = logarithm_of(exactly(a));
  const Pair product = Pair{with_limits_of_log(a, logarithm.high), logarithm.low} * y;
  const Doubles low = select(abs(product.high) < exponential_reach, product.low, 0.0);
  const Doubles power = exponential_of(within(product.high, exponential_reach), low).value();
  const Doubles magnitude = select(is_equal(a, 1.0) & (abs(y) <= infinity), 1.0, power);

  const Truths is_whole = is_equal(round(y), y);
  const Truths is_odd = is_whole & differs(round(y * 0.5), y * 0.5);
  const Doubles result = select(is_odd, flip_sign(magnitude, to_bits(x)), magnitude);
  const Doubles if_real = select((x < 0.0) & (x > -infinity), select(is_whole, result, not_a_number), result);
  return select(is_equal(x, 1.0) | is_equal(y, 0.0), 1.0, if_real);
}

/// (e^a + sign e^-a) / 2, for an `a` that is not negative.
ISONNX_INLINE Doubles mean_of_exponentials(Doubles a, double sign) {
  Exponential e = exponential_of(at_most(a, exponential_reach));
  // With u = e^a - 1, twice the mean is (1 + sign) + u - sign u / (u + 1), in which small terms do not cancel.
  const Pair u = e.less_one();
  const Doubles near = rounded(u + scaled(u / (u + 1.0), -sign) + (1 + sign)) * 0.5;
  e.exponent = e.exponent - 1.0;
  return select(a < 40.0, near, e.value());
}

inline Doubles sinh(Doubles x) { return odd(x, mean_of_exponentials(abs(x), -1)); }
inline Doubles cosh(Doubles x) { return mean_of_exponentials(abs(x), 1); }

inline Doubles tanh(Doubles x) {
  const Pair u = exponential_of(at_most(abs(x), 25.0) * 2.0).less_one();
  return odd(x, rounded(u / (u + 2.0)));
}

inline Doubles sigmoid(Doubles x) {
  const Exponential small = exponential_of(-at_most(abs(x), exponential_reach));
  const Pair m = small.significand();
  const Pair sum = ordered_sum(exactly(1.0), scaled(m, power_of_two(at_least(small.exponent, -200.0))));
  const Doubles quotient = rounded(select(x < 0.0, m, exactly(1.0)) / sum);
  return select(x < 0.0, small.scale(quotient), quotient);
}

/// log(a + sqrt(a^2 + offset)), for an `a` that is not negative.
ISONNX_INLINE Doubles area(Doubles a, double offset) {
  const Truths is_large = a > 0x1p40;
  const Pair sum = normalized(sqrt(normalized(exact_product(a, a) + offset)) + a);
  const Pair argument = select(is_large, exactly(a), sum);
  return with_limits_of_log(argument.high, rounded(logarithm_of(argument, select(is_large, 1.0, 0.0))));
}

inline Doubles asinh(Doubles x) { return odd(x, area(abs(x), 1)); }
inline Doubles acosh(Doubles x) { return select(x < 1.0, not_a_number, area(x, -1)); }

inline Doubles atanh(Doubles x) {
  const Doubles a = abs(x);
  const Doubles inside = rounded(logarithm_of(normalized(ordered_sum(1.0, a) / ordered_sum(1.0, -a)))) * 0.5;
  return odd(x, select(a < 1.0, inside, select(is_equal(a, 1.0), infinity, not_a_number)));
}

inline Doubles erf(Doubles x) {
  const Doubles a = at_most(abs(x), 6.0);
  // The series runs on a scaled copy of a tiny argument, so that its pairs do not underflow.
  const Truths is_tiny = a < 0x1p-500;
  const Pair series =
      odd_series(exactly(a * select(is_tiny, 0x1p400, 1.0)), -one_third(),
                 {0.09999999999999935, -0.02380952380949997, 0.004629629629281925, -0.0007575757548417348,
                  0.00010683759367724423, -1.3227471857205604e-05, 1.4588291564940741e-06, -1.4491163189879752e-07,
                  1.2998624099080761e-08, -1.010329692609067e-09, 5.318174475612762e-11});
  const Doubles near = rounded(series * Pair{1.1283791670955126, 1.533545961316588e-17});

  // 1 - erf(a) is e^(-a^2) times a factor that falls slowly.
  const Pair square = exact_product(a, a);
  const Exponential bell = exponential_of(-square.high, -square.low);
  const Doubles factor = polynomial(
      (a - 1.0) / (a + 3.0),
      {0.427583576155807, -1.0928480591355874, 1.3770969228134438, -1.2234841073543303, 0.7239166757697941,
       -0.22394669653481217, -0.022373610425577575, 0.04266217587020246, -0.002321502751787504, -0.007726322538595799,
       -0.0018286579444996864, 0.006305052890960773, -0.004774126778860559, 0.0019466660977291042});
  const Doubles far = rounded(bell.significand() * (-factor * power_of_two(bell.exponent)) + 1.0);
  return flip_sign(select(a < 1.0, near * select(is_tiny, 0x1p-400, 1.0), far), to_bits(x));
}

}  // namespace wide
}  // namespace
}  // namespace isonnx::kernels::simd
