#include "lib/ops/base/ranges.hpp"

#include <cmath>
#include <isonnx/inference.hpp>

#include "tests/passes/algebra/pass_test.hpp"

namespace isonnx::test {
namespace {

Range range_of_output(const Model& model) { return make_analysis(model)->range(*model.graph->outputs()[0]); }

TEST(Ranges, FollowArithmeticOnBounds) {
  GraphBuilder g;
  Value* gate = g.op("Clip", {g.input<float>({4}), g.scalar(0.0F), g.scalar(6.0F)});
  EXPECT_EQ(range_of_output(returning(g, g.op("Sub", {g.scalar(5.0F), g.op("Div", {gate, g.floats({2})})}))),
            (Range{2, 5, true, false}));
}

TEST(Ranges, KnowNothingOfAnIntegerThatMayWrap) {
  GraphBuilder g;
  EXPECT_EQ(range_of_output(returning(g, g.op("Abs", {g.input<std::int8_t>({4})}))), (Range{-128, 127, false, false}));
}

TEST(Ranges, EncloseIntegersThatADoubleCannotHold) {
  const Range range = range_of(ints({(int64_t{1} << 53) + 1}));
  EXPECT_LE(range.low, 0x1p53);
  EXPECT_GT(range.high, 0x1p53);
}

TEST(Ranges, StopAfterAFewDozenProducers) {
  GraphBuilder g;
  Value* x = g.op("Sigmoid", {g.input<float>({4})});
  for (int i = 0; i < 1000; ++i) x = g.op("Max", {x, x});
  EXPECT_EQ(range_of_output(returning(g, x)), Range());
}

// Seeded graphs of one input, in which every value is an output.
Model random_graph(DataType type, std::uint64_t seed) {
  const auto draw = [&seed](std::size_t count) {
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return static_cast<std::size_t>(seed >> 33) % count;
  };
  const std::vector<std::string> unary = {"Abs", "Neg",     "Relu", "Sqrt",        "Exp",     "Log",      "Tanh",
                                          "Erf", "Sigmoid", "Sin",  "HardSigmoid", "Softmax", "ReduceSum"};
  const std::vector<std::string> binary = {"Add", "Sub", "Mul", "Max", "Min", "Div", "Pow"};
  GraphBuilder g;
  std::vector<Value*> values = {g.input(type, {"n"})};
  for (const float number : {0.0F, -0.0F, 2.0F, -3.0F, 1e-30F, 3e38F, infinity})
    values.push_back(g.op("Cast", {g.floats({number})}, {{"to", type}}));
  const bool is_float = is_floating(type);
  const auto any = [&] { return values[draw(4) == 0 ? 0 : draw(values.size())]; };
  for (int i = 0; i < 60; ++i) {
    Value* a = any();
    const std::size_t kind = draw(8);
    if (kind < 4) {
      values.push_back(g.op(unary[draw(is_float ? unary.size() : 3)], {a}));
    } else if (kind < 7) {
      Value* b = any();
      values.push_back(g.op(binary[draw(is_float ? binary.size() : 5)], {a, b}));
    } else {
      const std::vector<DataType> others = {DataType::float16, DataType::float32, DataType::uint8, DataType::int64};
      values.push_back(g.op("Cast", {g.op("Cast", {a}, {{"to", others[draw(others.size())]}})}, {{"to", type}}));
    }
    g.output(g.op("Cast", {values.back()}, {{"to", DataType::float64}}));
  }
  return g.model();
}

TEST(Ranges, HoldEveryElementOfRandomGraphs) {
  std::vector<float> numbers = {not_a_number};
  for (const float size : {0.0F, 1e-45F, 1e-20F, 1e-7F, 0.5F, 1.0F, 3.0F, 20.0F, 100.0F, 128.0F, 6e4F, 3e38F, infinity})
    numbers.insert(numbers.end(), {size, -size});
  for (const DataType type : {DataType::float32, DataType::float16, DataType::float64, DataType::int8}) {
    const Tensor x = run_op("Cast", {floats(numbers)}, {{"to", type}});
    for (std::uint64_t seed = 0; seed < 25; ++seed) {
      const Model model = random_graph(type, seed);
      const auto analysis = make_analysis(model);
      const Outputs outputs = Session(model, {.level = Level::none, .threads = 1}).run({{"x0", x}});
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        const Value& value = *model.graph->outputs()[i]->producer()->input(0);
        const Range range = analysis->range(value);
        for (const double y : outputs[i].values<double>()) {
          const bool is_within =
              y >= range.low && y <= range.high && (y != 0 || !std::signbit(y) || range.may_be_negative_zero);
          ASSERT_TRUE(std::isnan(y) ? range.may_be_nan : is_within)
              << join_text(type, ", seed ", seed, ": the ", *value.producer(), " gives ", y, " in [", range.low, ", ",
                           range.high, "]");
        }
      }
    }
  }
}

TEST(Ranges, StopAfterAFewLargeConstants) {
  GraphBuilder g;
  const std::vector<Value*> parts(10, g.constant(ramp({1 << 14})));
  EXPECT_EQ(range_of_output(returning(g, g.op("Max", parts))).high, infinity);
}

TEST(Ranges, HoldTheZeroOfAPadWhoseValueIsAbsentOrEmpty) {
  for (const bool has_value : {false, true}) {
    GraphBuilder g;
    Value* value = has_value ? g.op("Clip", {g.input<float>({"n"}), g.scalar(1.0F)}) : nullptr;
    EXPECT_EQ(range_of_output(returning(g, g.op("Pad", {g.floats({1}), g.ints({1, 1}), value}))).low, 0);
  }
}

TEST(Ranges, DoNotGiveIntegersTheFractionalBoundsOfAClip) {
  GraphBuilder g(9);
  EXPECT_LE(range_of_output(returning(g, g.op("Clip", {g.input<std::int32_t>({4})}, {{"min", 0.5}}))).low, 0);
}

}  // namespace
}  // namespace isonnx::test
