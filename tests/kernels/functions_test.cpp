// The float64 primitives, and the float32 functions that are rounded from them.

#include "kernels/formula/functions.hpp"

#include "kernels/formula/function_errors.hpp"
#include "tests/kernels/naive_primitives.hpp"
#include "tests/kernels/true_functions.hpp"
#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

using kernels::Opcode;

// Every pair of the values that C treats specially, or that lie at the edge of a type or of a method.
template <class T>
Arguments<T> special_pairs() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values = {0,  1,   2,    3,    0.5,    T(0.1), 2.5,    65,      4,       40,
                           89, 710, 745., 800., 0x1p30, 0x1p52, 0x1p53, 0x1p-28, 0x1p-54, 0x1p23 + 1};
  values.insert(values.end(), {Limits::denorm_min(), Limits::min(), Limits::max(), Limits::infinity(),
                               Limits::quiet_NaN(), 1 + Limits::epsilon(), 1 - Limits::epsilon() / 2});
  for (std::size_t i = values.size(); i-- > 0;) values.push_back(-values[i]);
  Arguments<T> pairs;
  for (const T y : values) {
    pairs.x.insert(pairs.x.end(), values.begin(), values.end());
    pairs.y.insert(pairs.y.end(), values.size(), y);
  }
  return pairs;
}

template <class T>
Arguments<T> special_and_telling(std::size_t count) {
  Arguments<T> arguments = telling_arguments<T>(count, 1);
  const Arguments<T> special = special_pairs<T>();
  arguments.x.insert(arguments.x.end(), special.x.begin(), special.x.end());
  arguments.y.insert(arguments.y.end(), special.y.begin(), special.y.end());
  return arguments;
}

TEST(Float64Functions, StayWithinTheirErrorAndKeepCsSpecialCases) {
  const Arguments<double> arguments = special_and_telling<double>(10'000);
  for (const TrueFunction& function : true_functions) {
    const std::vector<double> results = apply_to_all(supported_isas().back(), function.opcode, arguments);
    for (std::size_t i = 0; i < results.size(); ++i)
      ASSERT_LE(error_in_ulp(results[i], function.value(arguments.x[i], arguments.y[i])), kernels::float64_error_ulp)
          << function.name << " of " << std::hexfloat << arguments.x[i] << ", " << arguments.y[i];
  }
}

TEST(Float64Functions, GiveTheSameBitsOnEveryInstructionSetAndOneByOne) {
  const Arguments<double> arguments = special_and_telling<double>(5'001);
  for (const TrueFunction& function : true_functions) {
    std::vector<double> expected(arguments.x.size());
    for (std::size_t i = 0; i < expected.size(); ++i)
      expected[i] = kernels::apply_to_double(function.opcode, arguments.x[i], arguments.y[i]);
    for (const Isa isa : supported_isas())
      EXPECT_TRUE(std::ranges::equal(apply_to_all(isa, function.opcode, arguments), expected, is_same_number))
          << function.name << " on " << to_string(isa);
  }
}

TEST(Float64Functions, ReduceTheAnglesThatLieClosestToAQuarterTurn) {
  EXPECT_EQ(kernels::cos(std::ldexp(6381956970095103.0, 797)), -4.687165924254628e-19);
  EXPECT_EQ(kernels::sin(1e22), -0.8522008497671888);
  EXPECT_EQ(kernels::sin(std::numbers::pi), 1.2246467991473532e-16);
}

TEST(Float64Functions, GiveThePowersThatADoubleHoldsExactly) {
  for (int base = 2; base < 200; ++base) {
    double power = 1;
    for (int exponent = 0; power <= 0x1p53; ++exponent, power *= base) {
      ASSERT_EQ(kernels::pow(base, exponent), power) << base << "^" << exponent;
      ASSERT_EQ(kernels::pow(power, 1), power);
    }
  }
  for (int exponent = -1074; exponent < 1024; ++exponent) ASSERT_EQ(kernels::pow(2, exponent), std::ldexp(1, exponent));
}

// 65^4 lies halfway between two floats, where only the exact power rounds the right way.
TEST(Float32Functions, AreTheFloat64OnesRoundedOnce) {
  Arguments<float> floats = special_and_telling<float>(20'000);
  // Ordinary neighbours let whole vectors pass by the estimates.
  const Tensor ordinary = noise({20'000});
  for (const float value : ordinary.values<float>()) {
    floats.x.push_back(20 * std::abs(value));
    floats.y.push_back(floats.x[floats.x.size() - 2] - 20);
  }
  for (const float value : ordinary.values<float>()) {
    floats.x.push_back(value / 2);
    floats.y.push_back(value);
  }
  const Arguments<double> doubles = {{floats.x.begin(), floats.x.end()}, {floats.y.begin(), floats.y.end()}};
  for (const TrueFunction& function : true_functions) {
    if (!kernels::works_in_double(function.opcode)) continue;
    const std::vector<double> wide = apply_to_all(supported_isas().back(), function.opcode, doubles);
    const std::vector<float> expected(wide.begin(), wide.end());
    for (const Isa isa : supported_isas())
      EXPECT_TRUE(std::ranges::equal(apply_to_all(isa, function.opcode, floats), expected, is_same_number))
          << function.name << " on " << to_string(isa);
  }
}

TEST(Float64Primitives, EqualTheirNaiveLoopsAndWriteNothingPastTheEnd) {
  const auto [a, b] = special_pairs<double>();
  const double c = 1.5;
  const kernels::DoubleOperand operands[] = {{a.data(), false}, {b.data(), false}, {&c, true}};
  for (int code = 0; code <= static_cast<int>(Opcode::clamp); ++code) {
    const auto opcode = static_cast<Opcode>(code);
    if (kernels::reduces_rows(opcode) || std::ranges::count(true_functions, opcode, &TrueFunction::opcode) > 0)
      continue;
    if (opcode == Opcode::as_float16 || opcode == Opcode::as_bfloat16 || opcode == Opcode::exp_below ||
        opcode == Opcode::swish)
      continue;  // for float32 alone
    std::vector<double> expected(a.size(), 7);
    for (std::size_t i = 0; i + 1 < a.size(); ++i) expected[i] = naive_primitive(opcode, a[i], b[i], c);
    for (const Isa isa : supported_isas()) {
      std::vector<double> results(a.size(), 7);
      kernels::kernel_table_for<kernels::ElementwiseKernels>(isa).apply_to_doubles(opcode, operands, results.data(),
                                                                                   std::ssize(a) - 1);
      EXPECT_TRUE(std::ranges::equal(results, expected, is_same_number)) << code << " on " << to_string(isa);
    }
  }
}

}  // namespace
}  // namespace isonnx::test
