#pragma once

// Sin, Cos, Tan and their inverses in float64, with C's results for special arguments.
// benchmarks/fit_polynomials.py derives the constants. Changing a step here changes output bits.

#include "kernels/simd/double_pairs.hpp"

namespace isonnx::kernels::simd {
namespace {
namespace wide {

ISONNX_INLINE Pair half_pi() { return {1.5707963267948966, 6.123233995736766e-17}; }

/// An angle as whole quarter turns, and a rest of at most an eighth of a turn.
struct Turns {
  /// The low two bits of each lane hold the count.
  Doubles quarters;
  Pair rest;
};

/// Below this, three doubles of pi / 2 are enough to reduce an angle.
inline constexpr double small_angle = 0x1p30;

/// The low bits of `angle` 2 / pi, as a fraction of a whole turn. As Payne and Hanek saw, the bits of 2 / pi before a
/// certain place add only whole turns, and those far behind it add too little.
inline __uint128_t fraction_of_turn(double angle) {
  static constexpr std::uint64_t two_over_pi[] = {
      0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
      0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41,
      0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7,
      0x4f463f669e5fea2d, 0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};
  const auto bits = __builtin_bit_cast(std::uint64_t, angle);
  const __uint128_t whole = bits << 12 >> 12 | std::uint64_t{1} << 52;
  // The angle is `whole` 2^exponent. In the table, the bit of weight 2^-i is at place i + 63.
  const int exponent = static_cast<int>(bits >> 52) - 1075;
  const int first_place = exponent - 1 + 63;
  const auto times_word = [&](int i) {
    const std::uint64_t* words = two_over_pi + first_place / 64 + i;
    return whole * static_cast<std::uint64_t>((__uint128_t{words[0]} << 64 | words[1]) >> (64 - first_place % 64));
  };
  return (times_word(0) << 64) + times_word(1) + (times_word(2) >> 64);
}

/// Redoes the lanes whose angle is finite and not small.
[[gnu::noinline]] inline void reduce_large_angles(const Doubles& angles, Turns& turns) {
  Doubles pieces[3] = {0.0, 0.0, 0.0};
  for (int i = 0; i < width; ++i) {
    if (!(lane(angles, i) >= small_angle && lane(angles, i) < infinity)) continue;
    const __uint128_t fraction = fraction_of_turn(lane(angles, i));
    set_lane(turns.quarters, i, rounder + static_cast<int>((fraction + (__uint128_t{1} << 125)) >> 126));
    // The rest, in quarter turns and with a sign, is cut into pieces that doubles hold exactly.
    const auto rest = static_cast<__int128_t>(fraction << 2);
    set_lane(pieces[0], i, static_cast<double>(static_cast<int64_t>(rest >> 75)) * 0x1p-53);
    set_lane(pieces[1], i, static_cast<double>(static_cast<int64_t>(rest >> 22 & 0x1fffffffffffff)) * 0x1p-106);
    set_lane(pieces[2], i, static_cast<double>(static_cast<int64_t>(rest & 0x3fffff)) * 0x1p-128);
  }
  const Pair rest = normalized(exact_sum(pieces[0], pieces[1]) + pieces[2]) * half_pi();
  turns.rest = select((small_angle <= angles) & (angles < infinity), rest, turns.rest);
}

/// For an angle that is not negative. An infinite one leaves a NaN.
ISONNX_INLINE Turns reduce(Doubles angle) {
  const Doubles quarters = fma(angle, 0.6366197723675814, rounder);
  const Doubles n = quarters - rounder;
  const Pair rest = -exact_product(n, half_pi().low) + fma(n, -half_pi().high, angle);
  Turns turns = {quarters, ordered_sum(rest.high, fma(n, 1.4973849048591698e-33, rest.low))};
  if (any(small_angle <= angle)) reduce_large_angles(angle, turns);
  return turns;
}

struct SineAndCosine {
  Pair sine;
  Pair cosine;
};

[[gnu::noinline]] inline SineAndCosine sine_and_cosine_of(Doubles angle) {
  const auto [quarters, r] = reduce(angle);
  const Pair sine = odd_series(r, scaled(one_third(), -0.5),
                               {0.00833333333333333, -0.00019841269841261653, 2.7557319217118518e-06,
                                -2.5052105581218453e-08, 1.6058442895304258e-10, -7.582125670770903e-13});
  const Pair square = r * r;
  const Doubles tail =
      polynomial(square.high, {0.041666666666666595, -0.0013888888888873342, 2.4801587289002113e-05,
                               -2.755731421706065e-07, 2.0875705400659916e-09, -1.1358749563604818e-11});
  const Pair cosine = ordered_sum(exactly(1.0), square * ordered_sum(-0.5, square.high * tail));

  const Words count = to_bits(quarters);
  const Truths is_swapped = has_top_bit(count << 63);
  return {scaled(select(is_swapped, cosine, sine), flip_sign(1.0, count << 62)),
          scaled(select(is_swapped, sine, cosine), flip_sign(1.0, (count + 1) << 62))};
}

[[gnu::noinline]] inline Doubles sin(Doubles x) { return odd(x, rounded(sine_and_cosine_of(abs(x)).sine)); }
[[gnu::noinline]] inline Doubles cos(Doubles x) { return rounded(sine_and_cosine_of(abs(x)).cosine); }

inline Doubles tan(Doubles x) {
  const auto [sine, cosine] = sine_and_cosine_of(abs(x));
  return odd(x, rounded(sine / cosine));
}

/// The angle of the point (x, y) in the first quadrant, measured from the nearest of the axes and the diagonal.
[[gnu::noinline]] inline Pair angle_of(Pair y, Pair x) {
  constexpr double sixteenth_turn = 0.41421356237309503;  // its tangent
  const Truths is_flat = y.high < x.high * sixteenth_turn;
  const Truths is_steep = x.high < y.high * sixteenth_turn;
  const Pair tangent =
      select(is_flat, y, select(is_steep, -x, normalized(y + -x))) / select(is_flat, x, select(is_steep, y, y + x));
  const Pair rest = odd_series(tangent, -one_third(),
                               {0.19999999999999207, -0.14285714285540344, 0.11111111096028642, -0.09090908386172164,
                                0.07692287525776736, -0.06666289232772418, 0.05877572073809162, -0.05221625245066927,
                                0.04515565016322428, -0.03373303850082576, 0.015439474053152961});
  return ordered_sum(scaled(half_pi(), select(is_flat, 0.0, select(is_steep, 1.0, 0.5))), rest);
}

/// sqrt(1 - x^2)
ISONNX_INLINE Pair other_leg(Doubles x) { return sqrt(normalized(exact_product(-x, x) + 1.0)); }

[[gnu::noinline]] inline Doubles atan(Doubles x) {
  return odd(x, rounded(angle_of(exactly(at_most(abs(x), 0x1p100)), exactly(1.0))));
}
[[gnu::noinline]] inline Doubles asin(Doubles x) { return odd(x, rounded(angle_of(exactly(abs(x)), other_leg(x)))); }

[[gnu::noinline]] inline Doubles acos(Doubles x) {
  const Pair acute = angle_of(other_leg(x), exactly(abs(x)));
  return rounded(select(x < 0.0, ordered_sum(scaled(half_pi(), 2.0), -acute), acute));
}

}  // namespace wide
}  // namespace
}  // namespace isonnx::kernels::simd
