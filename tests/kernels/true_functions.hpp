#pragma once

// What the float64 functions are measured against: the C library's, in long double, which has at least 11 more bits.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <random>
#include <vector>

#include "kernels/formula/elementwise.hpp"

namespace isonnx::test {

struct TrueFunction {
  const char* name;
  kernels::Opcode opcode;
  long double (*value)(long double x, long double y);
};

#define ISONNX_TRUE_FUNCTION(name) \
  {#name, kernels::Opcode::name, [](long double x, long double) { return std::name(x); }}

inline constexpr TrueFunction true_functions[] = {
    ISONNX_TRUE_FUNCTION(exp),
    ISONNX_TRUE_FUNCTION(expm1),
    ISONNX_TRUE_FUNCTION(log),
    ISONNX_TRUE_FUNCTION(log1p),
    ISONNX_TRUE_FUNCTION(sin),
    ISONNX_TRUE_FUNCTION(cos),
    ISONNX_TRUE_FUNCTION(tan),
    ISONNX_TRUE_FUNCTION(asin),
    ISONNX_TRUE_FUNCTION(acos),
    ISONNX_TRUE_FUNCTION(atan),
    ISONNX_TRUE_FUNCTION(sinh),
    ISONNX_TRUE_FUNCTION(cosh),
    ISONNX_TRUE_FUNCTION(tanh),
    ISONNX_TRUE_FUNCTION(asinh),
    ISONNX_TRUE_FUNCTION(acosh),
    ISONNX_TRUE_FUNCTION(atanh),
    ISONNX_TRUE_FUNCTION(erf),
    {"sigmoid", kernels::Opcode::sigmoid, [](long double x, long double) { return 1 / (1 + std::exp(-x)); }},
    {"pow", kernels::Opcode::pow, [](long double x, long double y) { return std::pow(x, y); }},
};

#undef ISONNX_TRUE_FUNCTION

/// The operands of many calls. A function of one operand ignores `y`.
template <class T>
struct Arguments {
  std::vector<T> x;
  std::vector<T> y;
};

/// Arguments of every magnitude, and more of them near 0, 1 and the multiples of pi / 2, and where an exponential
/// leaves the type's range. The exponents take powers all over that range.
template <class T>
Arguments<T> telling_arguments(std::size_t count, std::uint64_t seed) {
  using Limits = std::numeric_limits<T>;
  std::mt19937_64 random(seed);
  const auto within = [&](double reach) { return reach * (static_cast<double>(random() >> 11) * 0x1p-52 - 1); };
  const auto up_to = [&](int most) { return static_cast<int>(random() % static_cast<unsigned>(most + 1)); };
  constexpr int least_exponent = Limits::min_exponent - Limits::digits;
  const auto argument = [&] {
    switch (up_to(6)) {
      case 0: return std::ldexp(within(1), least_exponent + up_to(Limits::max_exponent - least_exponent));
      case 1: return std::ldexp(within(1), up_to(120) - 60);
      case 2: return 1 + std::ldexp(within(1), -up_to(Limits::digits));
      case 3: return std::round(std::ldexp(within(1), up_to(40))) * (std::numbers::pi / 2);
      case 4: return within(0.7 * least_exponent);
      case 5: return within(8);
      default: return within(1.5);
    }
  };
  Arguments<T> arguments;
  for (std::size_t i = 0; i < count; ++i) {
    const auto x = static_cast<T>(argument());
    const double y = up_to(3) == 0 ? within(8) : within(least_exponent) / std::log2(std::abs(double{x}));
    arguments.x.push_back(x);
    arguments.y.push_back(static_cast<T>(x < 0 ? std::round(y) : y));
  }
  return arguments;
}

inline std::vector<double> apply_to_all(Isa isa, kernels::Opcode opcode, const Arguments<double>& arguments) {
  std::vector<double> results(arguments.x.size());
  const kernels::DoubleOperand operands[] = {{arguments.x.data(), false}, {arguments.y.data(), false}};
  kernels::kernel_table_for<kernels::ElementwiseKernels>(isa).apply_to_doubles(opcode, operands, results.data(),
                                                                               std::ssize(results));
  return results;
}

inline std::vector<float> apply_to_all(Isa isa, kernels::Opcode opcode, const Arguments<float>& arguments) {
  std::vector<float> results(arguments.x.size());
  const kernels::TileOperand operands[] = {{arguments.x.data(), 0, false}, {arguments.y.data(), 0, false}};
  kernels::kernel_table_for<kernels::ElementwiseKernels>(isa).apply(opcode, operands,
                                                                    {results.data(), 0, 1, std::ssize(results)});
  return results;
}

/// Tells 0 from -0, and counts all NaNs as one value.
inline bool is_same_number(double a, double b) {
  return std::bit_cast<std::uint64_t>(a) == std::bit_cast<std::uint64_t>(b) || (std::isnan(a) && std::isnan(b));
}

/// In ULP of float64. It is infinite for a wrong sign, a wrong NaN or a wrong infinity.
inline double error_in_ulp(double got, long double truth) {
  const auto nearest = static_cast<double>(truth);
  if (!std::isfinite(got) || !std::isfinite(nearest) || std::signbit(got) != std::signbit(nearest))
    return is_same_number(got, nearest) ? 0 : INFINITY;
  return static_cast<double>(std::abs(got - truth) / std::ldexp(1.0L, std::max(std::ilogb(truth), -1022) - 52));
}

}  // namespace isonnx::test
