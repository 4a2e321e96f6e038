#pragma once

// Sin, Cos, the inverse circular functions and Pow in float32. Each is the float64 function rounded once, but is first
// tried by a short estimate. Where both ends of the estimate's error round to one float, so does the float64 function,
// and it need not run.

#include "kernels/simd/circular_functions.hpp"
#include "kernels/simd/exponential_functions.hpp"

namespace isonnx::kernels::simd {
namespace {
namespace wide {

ISONNX_INLINE bool all(Mask condition) { return lane_bits(~condition) == 0; }

/// For estimates within 2^-38 of their functions: which are not that near the midpoint of two normal floats. Those
/// lie where the 29 bits that a float lacks are a one and zeros.
ISONNX_INLINE Mask round_surely(Doubles estimates) {
  constexpr std::int32_t reach = 1 << (53 - 38);
  return from_bits((low_words(estimates) + (reach - (1 << 28))) & ((1 << 29) - 2 * reach)) > 0.0F;
}

/// A rounded estimate, and the lanes in which it is the function's value.
struct Guess {
  Floats value;
  Mask is_sure;
};

/// (-1)^n sin(x - (n + offset) pi), where `shifted` is `rounder + n`, and that angle is within a quarter turn.
ISONNX_INLINE Doubles estimate_wave(Floats x, Doubles shifted, double offset) {
  const Doubles half_turns = shifted - rounder + offset;
  const Doubles r = fma(half_turns, half_pi().low * -2.0, fma(half_turns, half_pi().high * -2.0, widen(x)));
  const Doubles ratio =
      polynomial(r * r, {0.9999999999999375, -0.16666666666432262, 0.008333333318763264, -0.00019841266411307958,
                         2.7556931905162185e-06, -2.5029518162770098e-08, 1.5401161506070847e-10});
  return from_bits(to_bits(r * ratio) ^ (to_bits(shifted) << 63));
}

inline constexpr double one_over_pi = 0.3183098861837907;

ISONNX_INLINE Mask are_small(Floats angles) { return simd::abs(angles) < static_cast<float>(small_angle); }

ISONNX_INLINE Guess guess_sin(Floats x) {
  const Doubles wave = estimate_wave(x, fma(widen(x), one_over_pi, rounder), -0.0);
  return {narrow(wave), are_small(x) & round_surely(wave)};
}

ISONNX_INLINE Guess guess_cos(Floats x) {
  const Doubles wave = estimate_wave(x, fma(widen(x), one_over_pi, 0.5) + rounder, -0.5);
  return {narrow(wave), are_small(x) & round_surely(wave)};
}

ISONNX_INLINE Guess guess_atan(Floats x) {
  const Floats a = simd::abs(x);
  const Doubles t = widen(lesser_or_second(1.0F, a)) / widen(greater_or_second(1.0F, a));
  const Doubles z = t * t;
  const Doubles flat =
      t *
      polynomial(
          z, {0.9999999999983465, 1.588788002262806, 0.7418259382523891, 0.10100244827110183, 0.0018579923363717943}) /
      polynomial(z, {1.0, 1.9221213352170927, 1.1825330640674148, 0.25361280932118, 0.013368149265451545});
  const Doubles angle = fma(widen(simd::select(a > 1.0F, 1.0F, 0.0F)), half_pi().high, -flat);
  return {copy_sign(narrow(angle), x), round_surely(angle)};
}

ISONNX_INLINE Guess guess_asin(Floats x) {
  const Doubles a = abs(widen(x));
  const Truths is_steep = a > 0.5;
  const Doubles z = select(is_steep, fma(a, -0.5, 0.5), a * a);
  // From 1/2 on, this is acos(a).
  const Doubles arc = select(is_steep, sqrt(z * 4.0), a) *
                      polynomial(z, {1.0000000000009153, 0.16666666608653138, 0.0750000604713679, 0.044640438733352515,
                                     0.030430107950407938, 0.02183870142818846, 0.02076216533315549,
                                     0.0017160257173659428, 0.03315770711896544});
  const Doubles angle = select(is_steep, half_pi().high - arc, arc);
  return {copy_sign(narrow(angle), x), round_surely(angle)};
}

ISONNX_INLINE Guess guess_acos(Floats x) {
  const Doubles a = abs(widen(x));
  const Doubles z = a * a;
  const Doubles even =
      polynomial(z, {1.5707963267932183, 0.08904858761996465, 0.033671416820458384, 0.018325547065323772,
                     0.009511156384670571, 0.0023896960136591846, 8.706013834992026e-05});
  const Doubles odd = polynomial(z, {-0.21460183600859092, -0.05079200330236683, -0.02430197874937901,
                                     -0.013740923800833147, -0.005515185686723267, -0.0006643009131460942});
  const Words sign = to_bits(a) ^ to_bits(widen(x));
  const Doubles angle = fma(from_bits(to_bits(sqrt(1.0 - a)) ^ sign), fma(odd, a, even),
                            select(has_top_bit(sign), half_pi().high * 2.0, 0.0));
  return {narrow(angle), round_surely(angle)};
}

ISONNX_INLINE Floats rounded_pow(Floats x, Floats y) {
  const Floats a = simd::abs(x);
  const auto [exponent, m] = decompose(widen(a));
  const Doubles s = (m - 1.0) / (m + 1.0);
  const Doubles log2 = fma(s,
                           polynomial(s * s, {2.88539008177785, 0.9617966941135502, 0.5770779422923464,
                                              0.4122092605736837, 0.31990533110235986, 0.2829057608806639}),
                           exponent);
  const Doubles t = within(log2 * widen(y), 200);
  const Doubles n = t + rounder - rounder;
  const Doubles exp2 = polynomial(
      t - n, {0.999999999999762, 0.6931471805465146, 0.24022650698880824, 0.05550410939334902, 0.00961812854267528,
              0.0013333452068567202, 0.0001540385194148248, 1.5309735899350553e-05, 1.3175808914173335e-06});
  // A power may be subnormal, so both ends of its error are rounded.
  const Doubles estimate = exp2 * power_of_two(n);
  const Floats power = narrow(estimate * (1 - 0x1p-37));
  const Mask is_sure = simd::is_equal(power, narrow(estimate * (1 + 0x1p-37)));

  const Mask is_whole = simd::is_equal(simd::round(y), y);
  const Mask is_odd = is_whole & ~simd::is_equal(simd::round(y * 0.5F), y * 0.5F);
  // Zero was taken for 2^-1023, whose powers are as far out of range unless the exponent is small.
  const Mask is_like_positive = (is_whole & (a > 0.0F)) | (simd::is_equal(a, 0.0F) & (simd::abs(y) > 0.2F));
  if (!all(is_sure & (a < __builtin_inff()) & ((x > 0.0F) | is_like_positive))) return narrow(pow(widen(x), widen(y)));
  return simd::select(is_odd, copy_sign(power, x), power);
}

}  // namespace wide
}  // namespace
}  // namespace isonnx::kernels::simd
