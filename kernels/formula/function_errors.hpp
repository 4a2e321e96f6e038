#pragma once

// How far the float32 functions of kernels/simd/functions.hpp can be from the true value, over all 2^32 inputs, as
// benchmarks/measure_ulp.cpp finds. An ULP is the spacing of floats at the true value: at most 2^-23 of that, or
// 2^-149 among the subnormals.
//
// They are not monotone from one float to the next, but these hold exactly:
//   exp       is never negative; at most 1 for x <= 0 and at least 1 for x >= 0
//   log       has the sign of x - 1, and is +0 at 1
//   tanh, erf are odd, at most 1 in magnitude, and keep the sign of x
//   sigmoid   is in [0, 1]; at most 1/2 for x <= 0 and at least 1/2 for x >= 0
// Each gives NaN for a NaN, and otherwise only log does, below zero.

namespace isonnx::kernels {

inline constexpr double exp_error_ulp = 1.0;
inline constexpr double log_error_ulp = 1.0;
inline constexpr double tanh_error_ulp = 3.0;
inline constexpr double erf_error_ulp = 2.0;
inline constexpr double sigmoid_error_ulp = 3.0;

/// The same for every float64 function, as benchmarks/measure_float64_ulp.cpp finds on samples.
inline constexpr double float64_error_ulp = 1.0;

}  // namespace isonnx::kernels
