#pragma once

// Sin, Cos and Pow in float32. Each is the float64 function rounded once, but is first tried by a short estimate.
// Where both ends of the estimate's error round to one float, so does the float64 function, and it need not run.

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
