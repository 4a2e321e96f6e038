// Measures the float32 functions against the C library's double ones, over all 2^32 inputs, and checks what
// kernels/formula/function_errors.hpp states of them. The vector instruction sets must agree in every bit.
//
//     measure_ulp [STEP]      visits only every STEP-th block of inputs

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "kernels/formula/elementwise.hpp"
#include "kernels/formula/function_errors.hpp"

namespace isonnx::kernels {
namespace {

// Consecutive floats. They share a sign and an exponent, so they are evenly spaced.
constexpr int block_size = 1024;
using Block = std::array<float, block_size>;
using References = std::array<double, block_size>;

struct Function {
  const char* name;
  Opcode opcode;
  double bound;
  double (*reference)(double x);
  bool (*is_in_range)(float x, float y);
};

bool is_odd_and_bounded(float x, float y) { return std::abs(y) <= 1 && std::signbit(x) == std::signbit(y); }

constexpr Function functions[] = {
    {"exp", Opcode::exp, exp_error_ulp, [](double x) { return std::exp(x); },
     [](float x, float y) { return !std::signbit(y) && (x > 0 || y <= 1) && (x < 0 || y >= 1); }},
    {"log", Opcode::log, log_error_ulp, [](double x) { return x < 0 ? NAN : std::log(x); },
     [](float x, float y) { return std::signbit(y) == (x < 1) && (y == 0) == (x == 1); }},
    {"tanh", Opcode::tanh, tanh_error_ulp, [](double x) { return std::tanh(x); }, is_odd_and_bounded},
    {"erf", Opcode::erf, erf_error_ulp, [](double x) { return std::erf(x); }, is_odd_and_bounded},
    {"sigmoid", Opcode::sigmoid, sigmoid_error_ulp, [](double x) { return 1 / (1 + std::exp(-x)); },
     [](float x, float y) { return !std::signbit(y) && y <= 1 && (x > 0 || y <= 0.5F) && (x < 0 || y >= 0.5F); }},
};

Block apply(Isa isa, Opcode opcode, const Block& x) {
  Block y;
  const TileOperand operand = {x.data(), 0, false};
  kernel_table_for<ElementwiseKernels>(isa).apply(opcode, &operand, {y.data(), 0, 1, block_size});
  return y;
}

// Where the parabola through three of the block's values meets two more to 2^-36, it stands in for the C library.
void find_references(const Function& function, const Block& x, References& references) {
  constexpr int half = block_size / 2 - 1;
  const double first = function.reference(x[0]);
  const double middle = function.reference(x[half]);
  const double last = function.reference(x[2 * half]);
  const double slope = (last - first) / (2 * half);
  const double bend = ((last - middle) + (first - middle)) / (2 * half * half);
  for (int i = 0; i < block_size; ++i) references[i] = middle + (i - half) * (slope + (i - half) * bend);
  const double tolerance = 0x1p-36 * std::min(std::abs(first), std::abs(last));
  const auto fits = [&](int i) { return std::abs(references[i] - function.reference(x[i])) <= tolerance; };
  if (first * last >= 0 && fits(half / 2) && fits(block_size - 1)) return;
  if (std::isinf(first) && first == last) return references.fill(first);
  for (int i = 0; i < block_size; ++i) references[i] = function.reference(x[i]);
}

double error_in_ulp(float got, double reference) {
  if (got == static_cast<float>(reference) && std::isinf(got)) return 0;
  if (std::isnan(got) || std::isnan(reference)) return std::isnan(got) && std::isnan(reference) ? 0 : INFINITY;
  const auto binade = std::bit_cast<double>(std::bit_cast<std::uint64_t>(reference) & 0x7ff0000000000000);
  return std::abs(got - reference) / std::clamp(binade * 0x1p-23, 0x1p-149, 0x1p104);
}

bool are_same(float a, float b) {
  return std::bit_cast<std::uint32_t>(a) == std::bit_cast<std::uint32_t>(b) || (std::isnan(a) && std::isnan(b));
}

bool measure(const Function& function, std::uint64_t step) {
  const std::vector<Isa> isas = supported_isas();
  double worst = 0;
  float worst_input = 0;
  long long out_of_range = 0;
  long long disagreeing_blocks = 0;
  Block x;
  References references;
  for (std::uint64_t first = 0; first >> 32 == 0; first += step * block_size) {
    for (int i = 0; i < block_size; ++i) x[i] = std::bit_cast<float>(static_cast<std::uint32_t>(first + i));
    const Block y = apply(isas.back(), function.opcode, x);
    for (const Isa isa : isas)
      if (isa != Isa::scalar && isa != isas.back())
        disagreeing_blocks += !std::ranges::equal(apply(isa, function.opcode, x), y, are_same);
    find_references(function, x, references);
    for (int i = 0; i < block_size; ++i) {
      out_of_range += !std::isnan(y[i]) && !function.is_in_range(x[i], y[i]);
      const double error = error_in_ulp(y[i], references[i]);
      if (error <= worst) continue;
      worst = error;
      worst_input = x[i];
    }
  }
  std::printf("%-8s %.3f ULP at %.9g (bound %.2f); %lld out of range; %lld blocks differ between instruction sets\n",
              function.name, worst, worst_input, function.bound, out_of_range, disagreeing_blocks);
  std::fflush(stdout);
  return worst <= function.bound && out_of_range == 0 && disagreeing_blocks == 0;
}

}  // namespace
}  // namespace isonnx::kernels

int main(int argc, char** argv) {
  const int step = argc > 1 ? std::max(1, std::atoi(argv[1])) : 1;
  bool holds = true;
  for (const auto& function : isonnx::kernels::functions) holds &= isonnx::kernels::measure(function, step);
  return holds ? 0 : 1;
}
