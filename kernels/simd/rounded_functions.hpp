#pragma once

// Sin, Cos, the inverse circular functions and Pow in float32. Each is the float64 function rounded once, but is first
// tried by a short estimate. Where both ends of the estimate's error round to one float, so does the float64 function,
// and it need not run.

#include "kernels/simd/circular_functions.hpp"
#include "kernels/simd/exponential_functions.hpp"

namespace isonnx::kernels::simd {
namespace {
namespace wide {

/// A float, and whether it is the one that the estimated number rounds to.
struct Rounding {
  Floats value;
  Mask is_certain;
};

ISONNX_INLINE Rounding round_estimate(Doubles estimate, double relative_error) {
  const Floats below = narrow(estimate * (1 - relative_error));
  return {below, simd::is_equal(below, narrow(estimate * (1 + relative_error)))};
}

ISONNX_INLINE bool all(Mask condition) { return lane_bits(~condition) == 0; }

/// (-1)^n sin(x - (n + offset) pi), where `shifted` is `rounder + n`, and that angle is within a quarter turn.
ISONNX_INLINE Rounding estimate_wave(Floats x, Doubles shifted, double offset) {
  const Doubles half_turns = shifted - rounder + offset;
  const Doubles r = fma(half_turns, half_pi().low * -2.0, fma(half_turns, half_pi().high * -2.0, widen(x)));
  const Doubles ratio =
      polynomial(r * r, {0.9999999999999375, -0.16666666666432262, 0.008333333318763264, -0.00019841266411307958,
                         2.7556931905162185e-06, -2.5029518162770098e-08, 1.5401161506070847e-10});
  const Rounding wave = round_estimate(from_bits(to_bits(r * ratio) ^ (to_bits(shifted) << 63)), 0x1p-43);
  return {wave.value, wave.is_certain & (simd::abs(x) < static_cast<float>(small_angle))};
}

inline constexpr double one_over_pi = 0.3183098861837907;

ISONNX_INLINE Floats rounded_sin(Floats x) {
  const Rounding wave = estimate_wave(x, fma(widen(x), one_over_pi, rounder), -0.0);
  return all(wave.is_certain) ? wave.value : narrow(sin(widen(x)));
}

ISONNX_INLINE Floats rounded_cos(Floats x) {
  const Rounding wave = estimate_wave(x, fma(widen(x), one_over_pi, 0.5) + rounder, -0.5);
  return all(wave.is_certain) ? wave.value : narrow(cos(widen(x)));
}

/// An angle of up to a quarter turn, with the sign of `x`.
ISONNX_INLINE Rounding round_angle(Floats x, Doubles angle) {
  const Rounding rounding = round_estimate(angle, 0x1p-38);
  return {copy_sign(rounding.value, x), rounding.is_certain};
}

ISONNX_INLINE Floats rounded_atan(Floats x) {
  const Floats a = simd::abs(x);
  const Doubles t = widen(lesser_or_second(1.0F, a)) / widen(greater_or_second(1.0F, a));
  const Doubles z = t * t;
  const Doubles zz = z * z;
  const Doubles even =
      polynomial(zz, {0.9999999999985005, 0.19999995891552594, 0.11109562829789005, 0.07618149535690524,
                      0.05067943530260493, 0.020217901393837445, 0.002220367901970077});
  const Doubles odd =
      polynomial(zz, {-0.333333332725119, -0.14285604325377135, -0.09077702152776843, -0.06377381582373536,
                      -0.03557261215248938, -0.008408385757272357, -0.0002754125308075334});
  const Doubles flat = t * fma(odd, z, even);
  const Rounding angle = round_angle(x, abs(fma(widen(simd::select(a > 1.0F, 1.0F, 0.0F)), half_pi().high, -flat)));
  return all(angle.is_certain) ? angle.value : narrow(atan(widen(x)));
}

/// asin(a) up to 1/2, and acos(a) from there on.
ISONNX_INLINE Doubles estimate_small_arc(Floats a) {
  const Doubles rest = widen(1.0F - a);
  const Doubles x = widen(a);
  const Truths steep = x > 0.5;
  const Doubles z = select(steep, rest * 0.5, x * x);
  return select(steep, sqrt(rest + rest), x) *
         polynomial(z, {1.0000000000009153, 0.16666666608653138, 0.0750000604713679, 0.044640438733352515,
                        0.030430107950407938, 0.02183870142818846, 0.02076216533315549, 0.0017160257173659428,
                        0.03315770711896544});
}

ISONNX_INLINE Floats rounded_asin(Floats x) {
  const Floats a = simd::abs(x);
  const Doubles quarters = widen(simd::select(a > 0.5F, 1.0F, 0.0F));
  const Rounding angle = round_angle(x, abs(fma(quarters, half_pi().high, -estimate_small_arc(a))));
  return all(angle.is_certain) ? angle.value : narrow(asin(widen(x)));
}

ISONNX_INLINE Floats rounded_acos(Floats x) {
  // The arc is taken from 0, 1 or 2 quarter turns, or from 1 backward.
  const Floats quarters = simd::select(x > 0.5F, 0.0F, simd::select(x < -0.5F, 2.0F, copy_sign(1.0F, x)));
  const Doubles arc = estimate_small_arc(simd::abs(x));
  const Rounding angle = round_angle(1.0F, abs(fma(widen(quarters), half_pi().high, -arc)));
  return all(angle.is_certain) ? angle.value : narrow(acos(widen(x)));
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
  const Rounding power = round_estimate(exp2 * power_of_two(n), 0x1p-37);

  const Mask is_whole = simd::is_equal(simd::round(y), y);
  const Mask is_odd = is_whole & ~simd::is_equal(simd::round(y * 0.5F), y * 0.5F);
  // Zero was taken for 2^-1023, whose powers are as far out of range unless the exponent is small.
  const Mask is_like_positive = (is_whole & (a > 0.0F)) | (simd::is_equal(a, 0.0F) & (simd::abs(y) > 0.2F));
  if (!all(power.is_certain & (a < __builtin_inff()) & ((x > 0.0F) | is_like_positive)))
    return narrow(pow(widen(x), widen(y)));
  return simd::select(is_odd, copy_sign(power.value, x), power.value);
}

}  // namespace wide
}  // namespace
}  // namespace isonnx::kernels::simd
