#include <cmath>
#include <tuple>

#include "tests/passes/algebra/pass_test.hpp"

namespace isonnx::test {
namespace {

constexpr const char* argmax_pass = "eliminate_nop_monotone_argmax";

Model arg_after(const std::string& op_type, Attributes attributes = {}, DataType type = DataType::float32,
                const std::string& arg = "ArgMax") {
  GraphBuilder g;
  return returning(g, g.op(arg, {g.op(op_type, {g.input(type, {"n", 9})}, std::move(attributes))}, {{"axis", 1}}));
}

TEST(EliminateNopMonotoneArgmax, KeepsTheAnswersThatRoundingDecides) {
  const float just_over_one = std::nextafter(1.0F, 2.0F);
  const std::vector<std::tuple<std::string, std::vector<float>, int64_t>> faults = {
      {"Exp", {1, 100, 200}, 1},  {"Exp", {-300, -200, -150}, 0},     {"Log", {2, -1, 5}, 1},
      {"Sqrt", {-3, -1, -2}, 0},  {"Sqrt", {1, just_over_one, 0}, 0}, {"Softmax", {0, 1e-10F, -1}, 0},
      {"Sigmoid", {0, 40, 50}, 1}};
  for (const auto& [op_type, row, winner] : faults) {
    GraphBuilder g;
    Model model = returning(g, g.op("ArgMax", {g.op(op_type, {g.input<float>({3})})}));
    optimize(model);
    EXPECT_THAT(run_everywhere(model, {floats(row)})[0], Is(ints({winner}))) << op_type;
  }
}

TEST(EliminateNopMonotoneArgmax, RemovesACastThatKeepsEveryValue) {
  const Attributes to_double = {{"to", DataType::float64}};
  EXPECT_THAT(arg_after("Cast", to_double), IsRewrittenBy(argmax_pass, ElementsAre("ArgMax")));
  EXPECT_THAT(arg_after("Cast", to_double, DataType::int32), IsRewrittenBy(argmax_pass, ElementsAre("ArgMax")));
  EXPECT_THAT(arg_after("Cast", to_double, DataType::int64), IsLeftAloneBy(argmax_pass, HasSubstr("may merge")));
  EXPECT_THAT(arg_after("Cast", to_double, DataType::boolean), IsLeftAloneBy(argmax_pass, HasSubstr("for bool")));
  EXPECT_THAT(arg_after("Cast", {{"to", DataType::uint8}}, DataType::int8),
              IsLeftAloneBy(argmax_pass, HasSubstr("order")));
}

TEST(EliminateNopMonotoneArgmax, SwapsTheContestForANegation) {
  EXPECT_THAT(arg_after("Neg"), IsRewrittenBy(argmax_pass, ElementsAre("ArgMin")));
  EXPECT_THAT(arg_after("Neg", {}, DataType::float64, "ArgMin"), IsRewrittenBy(argmax_pass, ElementsAre("ArgMax")));
  EXPECT_THAT(arg_after("Neg", {}, DataType::int32), IsLeftAloneBy(argmax_pass, HasSubstr("least integer")));
}

TEST(EliminateNopMonotoneArgmax, RemovesSoftmaxOnlyWhenRelaxed) {
  for (const char* softmax : {"Softmax", "LogSoftmax"}) {
    EXPECT_THAT(arg_after(softmax), IsLeftAloneBy(argmax_pass, HasSubstr("to a tie")));
    EXPECT_THAT(arg_after(softmax), IsRewrittenBy(argmax_pass, ElementsAre("ArgMax"), Level::relaxed));
    EXPECT_THAT(arg_after(softmax, {{"axis", 0}}), IsLeftAloneBy(argmax_pass, HasSubstr("same axis"), Level::relaxed));
    EXPECT_THAT(arg_after(softmax, {}, DataType::float32, "ArgMin"),
                IsLeftAloneBy(argmax_pass, HasSubstr("underflow"), Level::relaxed));
  }
}

TEST(EliminateNopMonotoneArgmax, KnowsThatAnOldSoftmaxSpansTheLaterAxes) {
  const auto with_last_size = [](int size) {
    GraphBuilder g(11);
    return returning(g, g.op("ArgMax", {g.op("Softmax", {g.input<float>({2, 5, size})})}, {{"axis", 1}}));
  };
  EXPECT_THAT(with_last_size(3), IsLeftAloneBy(argmax_pass, HasSubstr("same axis"), Level::relaxed));
  EXPECT_THAT(with_last_size(1), IsRewrittenBy(argmax_pass, ElementsAre("ArgMax"), Level::relaxed));
}

TEST(EliminateNopMonotoneArgmax, RemovesAFunctionOnlyWithinItsSafeRange) {
  for (const char* function : {"Exp", "Log", "Sqrt"}) {
    EXPECT_THAT(arg_after(function), IsLeftAloneBy(argmax_pass, HasSubstr(" may "), Level::relaxed));
    GraphBuilder g;
    const Model bounded = returning(g, g.op("ArgMin", {g.op(function, {g.op("Sigmoid", {g.input<float>({9})})})}));
    EXPECT_THAT(bounded, IsLeftAloneBy(argmax_pass, HasSubstr("to a tie")));
    EXPECT_THAT(bounded, IsRewrittenBy(argmax_pass, ElementsAre("Sigmoid", "ArgMin"), Level::relaxed));
  }
}

}  // namespace
}  // namespace isonnx::test
