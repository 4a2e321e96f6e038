// The SIMD wrapper and the float32 functions, as seen through the kernel tables of each instruction set.

#include <bit>
#include <cmath>

#include "kernels/formula/elementwise.hpp"
#include "kernels/formula/function_errors.hpp"
#include "kernels/quantized/convert.hpp"
#include "tests/kernels/naive_primitives.hpp"
#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

using kernels::Opcode;
using Row = std::vector<float>;

const Row awkward = {0.0F,       -0.0F,        1,           -1,     0.5F,        -0.5F,   2.5F,
                     -0.3F,      infinity,     -infinity,   1e-45F, -1e-40F,     3.4e38F, -3.4e38F,
                     8388607.5F, -16777216.0F, 0.49999997F, -3.5F,  not_a_number};

Row row_of(const Tensor& tensor) { return {tensor.values<float>().begin(), tensor.values<float>().end()}; }

// Floats from all over the range, NaNs with payloads among them.
Row spread(std::uint32_t count) {
  Row row = awkward;
  for (std::uint32_t i = 0; i < count; ++i) row.push_back(std::bit_cast<float>(i * 0x9e3779b1));
  return row;
}

// An operand of one element repeats.
Row apply(Isa isa, Opcode opcode, const std::vector<Row>& rows) {
  std::vector<kernels::TileOperand> operands;
  std::size_t columns = 0;
  for (const Row& row : rows) {
    operands.push_back({row.data(), 0, row.size() == 1 && rows.size() > 1});
    columns = std::max(columns, row.size());
  }
  Row result(kernels::reduces_rows(opcode) ? 1 : columns);
  kernels::kernel_table_for<kernels::ElementwiseKernels>(isa).apply(
      opcode, operands.data(), {result.data(), 0, 1, static_cast<int64_t>(columns)});
  return result;
}

void expect_everywhere(Opcode opcode, const std::vector<Row>& operands, const Row& expected) {
  for (const Isa isa : supported_isas())
    EXPECT_THAT(floats(apply(isa, opcode, operands)), Is(floats(expected)))
        << "opcode " << static_cast<int>(opcode) << " on " << to_string(isa);
}

void expect_naive(Opcode opcode, std::vector<Row> operands) {
  operands.resize(kernels::operand_count(opcode));
  const auto at = [&](std::size_t operand, std::size_t i) {
    return operand < operands.size() ? operands[operand][i % operands[operand].size()] : 0;
  };
  Row expected(std::ranges::max(operands, {}, &Row::size).size());
  for (std::size_t i = 0; i < expected.size(); ++i) expected[i] = naive_primitive(opcode, at(0, i), at(1, i), at(2, i));
  expect_everywhere(opcode, operands, expected);
}

constexpr Opcode exact_opcodes[] = {Opcode::copy,  Opcode::neg,   Opcode::abs,  Opcode::sqrt,       Opcode::floor,
                                    Opcode::ceil,  Opcode::round, Opcode::relu, Opcode::is_nan,     Opcode::add,
                                    Opcode::sub,   Opcode::mul,   Opcode::div,  Opcode::max,        Opcode::min,
                                    Opcode::less,  Opcode::equal, Opcode::fma,  Opcode::less_equal, Opcode::select,
                                    Opcode::clamp, Opcode::leaky};

TEST(Simd, EachOpcodeEqualsItsNaiveLoopOnEveryTripleOfAwkwardValues) {
  std::vector<Row> operands(3);
  for (const float a : awkward) {
    for (const float b : awkward) {
      operands[0].insert(operands[0].end(), awkward.size(), a);
      operands[1].insert(operands[1].end(), awkward.size(), b);
      operands[2].insert(operands[2].end(), awkward.begin(), awkward.end());
    }
  }
  for (const Opcode opcode : exact_opcodes) expect_naive(opcode, operands);
}

TEST(Simd, AnyOperandMayRepeat) {
  for (const Opcode opcode : {Opcode::sub, Opcode::max, Opcode::fma, Opcode::select, Opcode::clamp})
    for (const float value : awkward)
      for (int repeating = 1; repeating < 7; ++repeating) {
        std::vector<Row> operands = {awkward, {awkward.rbegin(), awkward.rend()}, row_of(noise({std::ssize(awkward)}))};
        for (int i = 0; i < 3; ++i)
          if (repeating >> i & 1) operands[i] = {i == 2 ? -value : value};
        expect_naive(opcode, operands);
      }
}

TEST(Simd, WritesNothingPastTheEndOfARow) {
  const Row ones(80, 1);
  const kernels::TileOperand operand = {ones.data(), 0, false};
  for (const Isa isa : supported_isas()) {
    for (int64_t columns = 0; columns < 70; ++columns) {
      Row result(80, 7);
      kernels::kernel_table_for<kernels::ElementwiseKernels>(isa).apply(Opcode::neg, &operand,
                                                                        {result.data(), 0, 1, columns});
      Row expected(80, 7);
      std::fill_n(expected.begin(), columns, -1);
      EXPECT_EQ(result, expected) << to_string(isa);
    }
  }
}

TEST(Simd, FmaRoundsOnce) {
  const Row factor(40, 1 + 0x1p-12F);
  expect_everywhere(Opcode::fma, {factor, factor, {-(1 + 0x1p-11F)}}, Row(40, 0x1p-24F));
}

TEST(Simd, DivisionAndSquareRootAreCorrectlyRounded) {
  expect_naive(Opcode::div, {row_of(noise({999}, 1)), row_of(noise({999}, 2))});
  expect_naive(Opcode::sqrt, {spread(999)});
}

TEST(Simd, NegationFlipsTheSignOfZero) { expect_everywhere(Opcode::neg, {Row(40, 0.0F)}, Row(40, -0.0F)); }

TEST(Simd, MaxAndMinPropagateNanFromEitherSide) {
  const Row nans(40, not_a_number);
  for (const Opcode opcode : {Opcode::max, Opcode::min}) {
    expect_everywhere(opcode, {nans, Row(40, 1)}, nans);
    expect_everywhere(opcode, {Row(40, 1), nans}, nans);
  }
}

TEST(Simd, ConversionToIntegersSaturates) {
  Row values = spread(500);
  values.insert(values.end(), {0x1p31F, -0x1p31F, 0x1.fffffep30F, -0x1.000002p31F});
  std::vector<std::int32_t> expected;
  for (const double x : values) expected.push_back(std::isnan(x) ? 0 : int(std::clamp(x, -0x1p31, 0x1p31 - 1)));
  for (const Isa isa : supported_isas()) {
    std::vector<std::int32_t> got(values.size());
    kernels::kernel_table_for<kernels::ConvertKernels>(isa).float_to_int32(values.data(), got.data(), std::ssize(got));
    EXPECT_EQ(got, expected) << to_string(isa);
  }
}

float naive_sum(std::span<const float> x) {
  if (x.size() > 1024) {
    const std::size_t left = std::bit_floor(x.size() - 1);
    return naive_sum(x.first(left)) + naive_sum(x.subspan(left));
  }
  Row lanes(16, -0.0F);
  for (std::size_t i = 0; i < x.size(); ++i) lanes[i % 16] += x[i];
  for (int half = 8; half > 0; half /= 2)
    for (int i = 0; i < half; ++i) lanes[i] += lanes[i + half];
  return lanes[0];
}

TEST(Simd, ExpBelowHasTheBitsOfSubAndExp) {
  Row below = {-infinity, not_a_number, 3};
  for (int i = 0; i < 999; ++i) below.push_back(3 - static_cast<float>(i) * 0.11F);
  expect_everywhere(Opcode::exp_below, {below, {3}},
                    apply(Isa::scalar, Opcode::exp, {apply(Isa::scalar, Opcode::sub, {below, {3}})}));
}

TEST(Simd, RowReductionsDoNotDependOnTheWidth) {
  for (const int64_t length : {1, 7, 16, 17, 100, 1024, 1025, 2048, 3000, 5121}) {
    const Row row = row_of(noise({length}));
    expect_everywhere(Opcode::row_sum, {row}, {naive_sum(row)});
    expect_everywhere(Opcode::row_square_sum, {row}, {naive_sum(apply(Isa::scalar, Opcode::mul, {row, row}))});
    expect_everywhere(Opcode::row_max, {row}, {std::ranges::max(row)});
    expect_everywhere(Opcode::row_length, {row}, {static_cast<float>(length)});
  }
  expect_everywhere(Opcode::row_sum, {Row(21, -0.0F)}, {-0.0F});
  expect_everywhere(Opcode::row_max, {awkward}, {not_a_number});
  expect_everywhere(Opcode::row_max, {{-0.0F, 0.0F, -0.0F}}, {0.0F});
}

void expect_within(double bound, Opcode opcode, double (*reference)(double)) {
  Row inputs = spread(10'000);
  for (const float scale : {0.5F, 3.0F, 55.0F})
    for (const float x : row_of(noise({5'000}))) inputs.push_back(scale * x);
  const Row got = apply(Isa::scalar, opcode, {inputs});
  expect_everywhere(opcode, {inputs}, got);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const double exact = reference(inputs[i]);
    if (got[i] == static_cast<float>(exact) || (std::isnan(got[i]) && std::isnan(exact))) continue;
    const double ulp = std::ldexp(1.0, std::max(std::ilogb(exact), -126) - 23);
    ASSERT_LE(std::abs(got[i] - exact) / ulp, bound) << "at " << inputs[i];
  }
}

TEST(Functions, StayWithinTheirStatedErrorsWithTheSameBitsOnEveryWidth) {
  expect_within(kernels::exp_error_ulp, Opcode::exp, [](double x) { return std::exp(x); });
  expect_within(kernels::log_error_ulp, Opcode::log, [](double x) { return std::log(x); });
  expect_within(kernels::tanh_error_ulp, Opcode::tanh, [](double x) { return std::tanh(x); });
  expect_within(kernels::erf_error_ulp, Opcode::erf, [](double x) { return std::erf(x); });
  expect_within(kernels::sigmoid_error_ulp, Opcode::sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); });
}

TEST(Functions, AreExactAtZerosAndInfinities) {
  const Row special = {0.0F, -0.0F, infinity, -infinity, not_a_number, -3.4e38F};
  expect_everywhere(Opcode::exp, {special}, {1, 1, infinity, 0, not_a_number, 0});
  expect_everywhere(Opcode::log, {special}, {-infinity, -infinity, infinity, not_a_number, not_a_number, not_a_number});
  expect_everywhere(Opcode::tanh, {special}, {0.0F, -0.0F, 1, -1, not_a_number, -1});
  expect_everywhere(Opcode::erf, {special}, {0.0F, -0.0F, 1, -1, not_a_number, -1});
  expect_everywhere(Opcode::sigmoid, {special}, {0.5F, 0.5F, 1, 0, not_a_number, 0});
  expect_everywhere(Opcode::log, {{1}}, {0.0F});
}

TEST(Functions, ExpReachesTheSmallestSubnormalAndTheLargestBinade) {
  const Row got = apply(supported_isas().back(), Opcode::exp, {{-103.9F, -104, 88.72283F, 88.72284F}});
  EXPECT_THAT(got, ElementsAre(0x1p-149F, 0, testing::FloatNear(3.4028e38F, 1e34F), infinity));
}

}  // namespace
}  // namespace isonnx::test
