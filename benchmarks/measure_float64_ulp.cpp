// Measures the float64 functions against the C library's long double ones on seeded arguments. For those that float32
// rounds from float64, it also counts the results that are not the nearest float, over evenly spaced bit patterns (for
// Pow, over seeded arguments). The vector instruction sets must agree in every bit.
//
//     measure_float64_ulp [MILLIONS]      the arguments of each function and type; 4 by default

#include <cstdio>
#include <cstdlib>

#include "kernels/formula/function_errors.hpp"
#include "tests/kernels/true_functions.hpp"

namespace isonnx::test {
namespace {

constexpr std::size_t million = 1'000'000;

struct Findings {
  double worst_normal = 0;
  double worst_subnormal = 0;
  long long misrounded_floats = 0;
  long long disagreements = 0;
};

template <class T>
std::vector<T> apply_everywhere(const TrueFunction& function, const Arguments<T>& arguments, Findings& findings) {
  const std::vector<Isa> isas = supported_isas();
  const std::vector<T> results = apply_to_all(isas.back(), function.opcode, arguments);
  for (const Isa isa : isas)
    if (isa != Isa::scalar && isa != isas.back())
      findings.disagreements +=
          !std::ranges::equal(apply_to_all(isa, function.opcode, arguments), results, is_same_number);
  return results;
}

void measure_doubles(const TrueFunction& function, const Arguments<double>& arguments, Findings& findings) {
  const std::vector<double> results = apply_everywhere(function, arguments, findings);
  for (std::size_t i = 0; i < million; ++i) {
    double& worst = std::abs(results[i]) < 0x1p-1022 ? findings.worst_subnormal : findings.worst_normal;
    worst = std::max(worst, error_in_ulp(results[i], function.value(arguments.x[i], arguments.y[i])));
  }
}

void measure_floats(const TrueFunction& function, const Arguments<float>& arguments, Findings& findings) {
  const std::vector<float> results = apply_everywhere(function, arguments, findings);
  for (std::size_t i = 0; i < million; ++i)
    findings.misrounded_floats +=
        !is_same_number(results[i], static_cast<float>(function.value(arguments.x[i], arguments.y[i])));
}

bool measure(int millions) {
  std::vector<Findings> all(std::size(true_functions));
  const std::uint64_t stride = (std::uint64_t{1} << 32) / (millions * million) | 1;
  for (int round = 0; round < millions; ++round) {
    const Arguments<double> doubles = telling_arguments<double>(million, round);
    const Arguments<float> powers = telling_arguments<float>(million, round);
    Arguments<float> spaced = powers;
    for (std::size_t i = 0; i < million; ++i)
      spaced.x[i] = std::bit_cast<float>(static_cast<std::uint32_t>((round * million + i) * stride));
    for (std::size_t i = 0; i < all.size(); ++i) {
      const TrueFunction& function = true_functions[i];
      measure_doubles(function, doubles, all[i]);
      if (kernels::works_in_double(function.opcode))
        measure_floats(function, function.opcode == kernels::Opcode::pow ? powers : spaced, all[i]);
    }
  }
  bool holds = true;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const auto [normal, subnormal, misrounded, disagreements] = all[i];
    std::printf("%-8s %.3f ULP, %.3f on subnormal results; %lld floats misrounded; %lld blocks differ\n",
                true_functions[i].name, normal, subnormal, misrounded, disagreements);
    holds &= std::max(normal, subnormal) <= kernels::float64_error_ulp && disagreements == 0;
  }
  return holds;
}

}  // namespace
}  // namespace isonnx::test

int main(int argc, char** argv) {
  return isonnx::test::measure(argc > 1 ? std::max(1, std::atoi(argv[1])) : 4) ? 0 : 1;
}
