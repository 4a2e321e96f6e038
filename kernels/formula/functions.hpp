#pragma once

// The library's own float64 functions, one value at a time. No result may come from the C library's, whose rounding
// varies between machines. These have the bits of `ElementwiseKernels::apply_to_doubles`, which is several times faster
// on many values, and C's results for special arguments. kernels/formula/function_errors.hpp states their errors.

#include "kernels/device.hpp"
#include "kernels/formula/elementwise.hpp"

namespace isonnx::kernels {

/// Any primitive of one or two operands, but for the row reductions.
double apply_to_double(Opcode opcode, double a, double b = 0);

inline double exp(double x) { return apply_to_double(Opcode::exp, x); }
inline double expm1(double x) { return apply_to_double(Opcode::expm1, x); }
inline double log(double x) { return apply_to_double(Opcode::log, x); }
inline double log1p(double x) { return apply_to_double(Opcode::log1p, x); }
inline double pow(double x, double y) { return apply_to_double(Opcode::pow, x, y); }
inline double sin(double x) { return apply_to_double(Opcode::sin, x); }
inline double cos(double x) { return apply_to_double(Opcode::cos, x); }
inline double tanh(double x) { return apply_to_double(Opcode::tanh, x); }
inline double erf(double x) { return apply_to_double(Opcode::erf, x); }
inline double sigmoid(double x) { return apply_to_double(Opcode::sigmoid, x); }

/// Raises `count` values to a power in place. A float is raised in float64, and rounded once.
void raise_to_power(const Device& device, double* values, int64_t count, double exponent);
void raise_to_power(const Device& device, float* values, int64_t count, double exponent);

}  // namespace isonnx::kernels
