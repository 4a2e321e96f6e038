#include "lib/ops/reduce/guarded_arg.hpp"

#include <bit>
#include <cmath>

#include "lib/ops/base/evaluate.hpp"
#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

const char* const functions[] = {"Exp", "Log", "Sqrt", "Sigmoid", "Tanh", "Erf", "Softmax", "LogSoftmax"};

// A function and an ArgMax or ArgMin, both along axis 1 of three.
struct Pair {
  Pair(std::string_view function, bool is_max, bool last) {
    Node& first = g.node(function, {g.input<float>({"outer", "length", "inner"})});
    if (function.ends_with("Softmax")) first.set_attribute({"axis", -2});
    const Node& second =
        g.node(is_max ? "ArgMax" : "ArgMin", {first.output()}, {{"axis", 1}, {"select_last_index", last}});
    g.output(second.output());
    guarded = ops::make_guarded_arg(first, second, 3);
  }

  Tensor as_written(const Tensor& x) const {
    return Session(g.model(), {.level = Level::none, .threads = 1}).run({{"x0", x}})[0];
  }

  // No tensor may be allocated that has more than `largest_tensor` bytes.
  Tensor with_guard(const Tensor& x, std::size_t largest_tensor = SIZE_MAX) const {
    ops::StandaloneHost host(largest_tensor);
    const Datum input = x;
    const Datum* inputs[] = {&input};
    OutputSpec specs[1];
    ops::infer_specs(*guarded, inputs, specs);
    Datum outputs[1];
    ComputeContext context(host, inputs, specs, outputs);
    guarded->compute(context);
    return outputs[0].tensor();
  }

  GraphBuilder g;
  std::unique_ptr<Operator> guarded;
};

void expect_exact(const Tensor& x) {
  for (const char* function : functions) {
    for (int variant = 0; variant < 4; ++variant) {
      const Pair pair(function, variant < 2, variant % 2 == 1);
      EXPECT_THAT(pair.with_guard(x), Is(pair.as_written(x))) << join_text(function, ", variant ", variant);
    }
  }
}

// Lines of three. Two elements lie from one float to far apart, at every magnitude and where the functions saturate,
// overflow or underflow; the third is above them, below them, or between.
std::vector<float> near_ties() {
  std::vector<float> centers = {0.5F, 2.7182817F, 3.9F, 8.9F, 16.6F, 40, 87.3F, 88.72283F, 103.9F};
  for (int exponent = -149; exponent < 128; exponent += std::abs(exponent) < 26 ? 2 : 19)
    centers.push_back(std::ldexp(1.3F, exponent));
  std::vector<float> lines;
  for (const float center : centers) {
    for (std::int32_t steps = 1; steps < (1 << 23); steps += steps < 12 ? 1 : steps) {
      const auto near = std::bit_cast<float>(std::bit_cast<std::int32_t>(center) + steps);
      for (const float sign : {1.0F, -1.0F}) {
        const float a = sign * center;
        const float b = sign * near;
        lines.insert(lines.end(), {a, b, a, b, a, a - center / 2 - 0.1F, a + center + 3, a, b, b, a + 39, a});
        lines.insert(lines.end(), {a, b, a / 2, b, a * 2, a});
      }
    }
  }
  return lines;
}

TEST(GuardedArg, EqualsTheTwoOperatorsOnNearTies) {
  const std::vector<float> lines = near_ties();
  const Tensor rows = floats(lines, {std::ssize(lines) / 3, 3, 1});
  expect_exact(rows);
  expect_exact(run_op("Transpose", {rows}));

  const Tensor raw_winners = run_op("ArgMax", {rows}, {{"axis", 1}});
  for (const char* function : functions)
    EXPECT_NE(Pair(function, true, false).as_written(rows), raw_winners) << function << " makes no tie here";
}

TEST(GuardedArg, EqualsTheTwoOperatorsOnSpecialValues) {
  const float values[] = {not_a_number, -infinity, -3e38F, -200,  -1,      -1e-45F, -0.0F, 0,
                          1e-45F,       1,         200,    3e38F, infinity};
  std::vector<float> lines;
  for (const float a : values)
    for (const float b : values)
      for (const float c : values) lines.insert(lines.end(), {a, b, c});
  const Tensor rows = floats(lines, {std::ssize(lines) / 3, 3, 1});
  expect_exact(rows);
  expect_exact(run_op("Transpose", {rows}));
}

// The longer the line, the larger the logarithm of its sum, and the wider the gaps that subtracting it closes.
TEST(GuardedArg, EqualsTheTwoOperatorsOnLongFlatLines) {
  constexpr int64_t length = 5000;
  Tensor x = Tensor::zeros(DataType::float32, {24, length, 1});
  for (int64_t line = 0; line < 24; ++line)
    x.mutable_data<float>()[line * length + 100 + line] = static_cast<float>(line - 12) * 0x1p-23F;
  expect_exact(x);
}

TEST(GuardedArg, TakesEmptyBatchesAndSingleElements) {
  expect_exact(ramp({0, 3, 2}));
  expect_exact(floats({-1, not_a_number}, {2, 1, 1}));
}

TEST(GuardedArg, ComputesNoLineWithAClearWinner) {
  Tensor x = floats(std::vector<float>(2000, 1.0F), {2, 1000, 1});
  for (const int64_t at : {3, 1999}) x.mutable_data<float>()[at] = 1.01F;
  for (const int64_t at : {5, 1000}) x.mutable_data<float>()[at] = 0.99F;
  for (const char* function : functions) {
    EXPECT_THAT(Pair(function, true, false).with_guard(x, 100), Is(ints({3, 999}, {2, 1, 1}))) << function;
    EXPECT_THAT(Pair(function, false, false).with_guard(x, 100), Is(ints({5, 0}, {2, 1, 1}))) << function;
  }
}

TEST(GuardedArg, AppliesOnlyToKnownFunctionsAlongTheSameAxis) {
  const auto applies = [](std::string_view function, int64_t arg_axis, int opset) {
    GraphBuilder g(opset);
    const Node& first = g.node(function, {g.input<float>({2, 3, 4})});
    return ops::make_guarded_arg(first, g.node("ArgMax", {first.output()}, {{"axis", arg_axis}}), 3) != nullptr;
  };
  EXPECT_TRUE(applies("Softmax", 2, 13));
  EXPECT_FALSE(applies("Softmax", 1, 13));
  EXPECT_FALSE(applies("Softmax", 1, 11));
  EXPECT_FALSE(applies("Relu", 2, 13));
}

}  // namespace
}  // namespace isonnx::test
