// The operators that are the library's own functions. tests/kernels/functions_test.cpp measures their errors.

#include <cmath>

#include "tests/ops/math/typed_values.hpp"

namespace isonnx::test {
namespace {

TEST(Expm1AndLog1p, KeepSmallArgumentsAndTheSpecialValues) {
  EXPECT_THAT(run_op("Expm1", {floats({1e-8F, 0.0F, -0.0F, -infinity, infinity, not_a_number, 1, 89})}),
              Is(floats({1e-8F, 0.0F, -0.0F, -1, infinity, not_a_number, 1.7182819F, infinity})));
  EXPECT_THAT(run_op("Log1p", {floats({1e-8F, 0.0F, -0.0F, -1, -2, -infinity, infinity, 1})}),
              Is(floats({1e-8F, 0.0F, -0.0F, -infinity, not_a_number, not_a_number, infinity, 0.6931472F})));
  EXPECT_THAT(run_op("Expm1", {of<double>({1e-10})}), Is(of<double>({1.00000000005e-10})));
  EXPECT_THAT(run_op("Log1p", {cast(floats({1}), DataType::float16)}),
              Is(cast(floats({0.6931472F}), DataType::float16)));
  EXPECT_THAT(error_of_op("Expm1", {floats({1})}, {}, 28), HasSubstr("not supported"));
}

TEST(RareFunctions, AreWhatTheirNamesSayInBothPrecisions) {
  const std::pair<const char*, double (*)(double)> functions[] = {
      {"Sin", std::sin},     {"Cos", std::cos},     {"Tan", std::tan},    {"Asin", std::asin},   {"Acos", std::acos},
      {"Atan", std::atan},   {"Sinh", std::sinh},   {"Cosh", std::cosh},  {"Asinh", std::asinh}, {"Acosh", std::acosh},
      {"Atanh", std::atanh}, {"Expm1", std::expm1}, {"Log1p", std::log1p}};
  const Tensor x = noise({301});
  const Tensor wide = cast(x, DataType::float64);
  for (const auto& [name, function] : functions) {
    std::vector<double> expected;
    for (const double value : wide.values<double>()) expected.push_back(function(value));
    EXPECT_THAT(run_op(name, {wide}), IsNear(of(expected), 1e-15)) << name;
    EXPECT_THAT(run_op(name, {x}), Is(cast(of(expected), DataType::float32))) << name;
  }
}

TEST(Pow, GivesOneResultWhateverTheTypeOfTheExponent) {
  const Tensor x = noise({150, 1});
  const Tensor exponents = floats({-2, 0, 1, 2, 3, 4, 7});
  const Tensor expected = run_op("Pow", {x, exponents});
  for (const DataType type : {DataType::int64, DataType::float64})
    EXPECT_THAT(run_op("Pow", {x, cast(exponents, type)}), Is(expected));
  EXPECT_THAT(run_op("Pow", {ints({3, -7, 10}), floats({4, 5, 15})}), Is(ints({81, -16807, 1'000'000'000'000'000})));
}

}  // namespace
}  // namespace isonnx::test
