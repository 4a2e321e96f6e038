#pragma once

// Numbers of about 100 bits, each the sum of two doubles. The float64 functions carry their leading terms in these, so
// that their last rounding is nearly all of their error. An infinity turns into a NaN here.

#include "kernels/simd/doubles.hpp"

namespace isonnx::kernels::simd {
namespace {
namespace wide {

/// `high + low`, where `low` is at most a few ULP of `high`.
struct Pair {
  Doubles high;
  Doubles low;
};

ISONNX_INLINE Pair exactly(Doubles x) { return {x, 0.0}; }
ISONNX_INLINE Doubles rounded(Pair x) { return x.high + x.low; }

ISONNX_INLINE Pair exact_sum(Doubles a, Doubles b) {
  const Doubles sum = a + b;
  const Doubles from_b = sum - a;
  return {sum, (a - (sum - from_b)) + (b - from_b)};
}

/// `exact_sum` in fewer steps, where `large` is zero or at least as large as `small`.
ISONNX_INLINE Pair ordered_sum(Doubles large, Doubles small) {
  const Doubles sum = large + small;
  return {sum, small - (sum - large)};
}

ISONNX_INLINE Pair ordered_sum(Pair large, Pair small) {
  const Pair sum = ordered_sum(large.high, small.high);
  return {sum.high, sum.low + (large.low + small.low)};
}

ISONNX_INLINE Pair exact_product(Doubles a, Doubles b) {
  const Doubles product = a * b;
  return {product, fma(a, b, -product)};
}

/// The same number, with `low` at most half an ULP of `high`.
ISONNX_INLINE Pair normalized(Pair x) { return ordered_sum(x.high, x.low); }

/// `x` times a power of two or its negative.
ISONNX_INLINE Pair scaled(Pair x, Doubles factor) { return {x.high * factor, x.low * factor}; }

ISONNX_INLINE Pair select(Truths condition, Pair a, Pair b) {
  return {select(condition, a.high, b.high), select(condition, a.low, b.low)};
}

ISONNX_INLINE Pair operator-(Pair x) { return {-x.high, -x.low}; }

/// Where the terms may cancel, normalize the sum before it is multiplied or divided.
ISONNX_INLINE Pair operator+(Pair a, Pair b) {
  const Pair sum = exact_sum(a.high, b.high);
  return {sum.high, sum.low + (a.low + b.low)};
}

ISONNX_INLINE Pair operator+(Pair a, Doubles b) {
  const Pair sum = exact_sum(a.high, b);
  return {sum.high, sum.low + a.low};
}

ISONNX_INLINE Pair operator*(Pair a, Doubles b) {
  const Pair product = exact_product(a.high, b);
  return {product.high, fma(a.low, b, product.low)};
}

ISONNX_INLINE Pair operator*(Pair a, Pair b) {
  const Pair product = a * b.high;
  return {product.high, fma(a.high, b.low, product.low)};
}

ISONNX_INLINE Pair operator/(Pair a, Pair b) {
  const Doubles reciprocal = 1.0 / b.high;
  const Doubles quotient = a.high * reciprocal;
  return {quotient, (fma(-quotient, b.high, a.high) + fma(-quotient, b.low, a.low)) * reciprocal};
}

/// For a normalized `x` that is zero or a normal number.
ISONNX_INLINE Pair sqrt(Pair x) {
  const Doubles root = sqrt(x.high);
  return {root, (fma(-root, root, x.high) + x.low) / at_least(root + root, 0x1p-1000)};
}

/// x + x^3 (cubic + x^2 P(x^2)), where each term is smaller than the one before it.
template <int count>
ISONNX_INLINE Pair odd_series(Pair x, Pair cubic, const double (&coefficients)[count]) {
  const Pair square = x * x;
  return ordered_sum(x, x * square * ordered_sum(cubic, square * polynomial(rounded(square), coefficients)));
}

ISONNX_INLINE Pair one_third() { return {0.3333333333333333, 1.850371707708594e-17}; }

/// A function that rounds to `x` near zero, from its value elsewhere. Pairs would underflow there, and lose a -0.
ISONNX_INLINE Doubles unless_tiny(Doubles x, Doubles value) { return select(abs(x) < 0x1p-54, x, value); }

/// The same for an odd function, from its value at `abs(x)`.
ISONNX_INLINE Doubles odd(Doubles x, Doubles at_magnitude) {
  return select(abs(x) < 0x1p-28, x, flip_sign(at_magnitude, to_bits(x)));
}

}  // namespace wide
}  // namespace
}  // namespace isonnx::kernels::simd
