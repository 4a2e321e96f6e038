// The three passes whose counterparts in other optimizers have been reported to give wrong models.

#include <array>
#include <cmath>
#include <tuple>

#include "tests/passes/algebra/pass_test.hpp"

namespace isonnx::test {
namespace {

constexpr const char* pad_pass = "fuse_pad_into_pool";

struct PadThenPool {
  std::string pool = "AveragePool";
  Attributes attributes = {{"kernel_shape", {3, 3}}};
  std::vector<int64_t> pads = {0, 0, 1, 1, 0, 0, 1, 1};
  float value = 0;
  std::string before{};
  std::vector<DeclaredDim> shape = {1, 2, 6, 7};
  int opset = 21;

  Model model() const {
    GraphBuilder g(opset);
    Value* x = g.input(DataType::float32, shape);
    if (!before.empty()) x = g.op(before, {x});
    Value* padded = opset < 11 ? g.op("Pad", {x}, {{"pads", pads}, {"value", value}})
                               : g.op("Pad", {x, g.ints(pads), g.scalar(value)});
    return returning(g, g.op(pool, {padded}, attributes));
  }
};

auto KeepsItsPad(const std::string& reason) { return IsLeftAloneBy(pad_pass, HasSubstr(reason)); }

TEST(FusePadIntoPool, FusesZerosIntoAnAverageWithoutDrift) {
  for (const int opset : {7, 10, 11, 21})
    EXPECT_THAT(PadThenPool{.opset = opset}.model(), IsRewrittenBy(pad_pass, ElementsAre("AveragePool")));
  EXPECT_THAT((PadThenPool{.value = -0.0F, .shape = {"n", 2, "h", "w"}}.model()),
              IsRewrittenBy(pad_pass, ElementsAre("AveragePool")));
}

TEST(FusePadIntoPool, KeepsAutomaticPaddingOfAnAxisThatMayBeEmpty) {
  GraphBuilder g;
  Value* padded = g.op("Pad", {g.input<float>({1, 1, 4, "width"}), g.ints({0, 0, 1, 0, 0, 0, 0, 0})});
  g.output(
      g.op("AveragePool", {padded}, {{"kernel_shape", {3, 2}}, {"auto_pad", "SAME_UPPER"}, {"count_include_pad", 1}}));
  EXPECT_THAT(g.model(), IsLeftAloneBy("fuse_pad_into_pool", HasSubstr("may be empty")));
}

TEST(FusePadIntoPool, AddsToPaddingOnlyIfTheAverageCountsIt) {
  PadThenPool graph{.attributes = {{"kernel_shape", {3, 3}}, {"pads", {1, 0, 0, 1}}}};
  EXPECT_THAT(graph.model(), KeepsItsPad("out of the divisor"));
  graph.attributes.emplace_back("count_include_pad", 1);
  EXPECT_THAT(graph.model(), IsRewrittenBy(pad_pass, ElementsAre("AveragePool")));
}

TEST(FusePadIntoPool, KeepsWhatAPoolCannotPad) {
  EXPECT_THAT(PadThenPool{.value = 3}.model(), KeepsItsPad("not zero"));
  EXPECT_THAT((PadThenPool{.value = 3, .opset = 10}.model()), KeepsItsPad("not zero"));
  EXPECT_THAT((PadThenPool{.pads = {0, 0, -1, 1, 0, 0, 1, 1}}.model()), KeepsItsPad("crops"));
  EXPECT_THAT((PadThenPool{.pads = {0, 1, 1, 1, 0, 0, 1, 1}}.model()), KeepsItsPad("channels"));
  EXPECT_THAT((PadThenPool{.pads = {0, 0, 3, 0, 0, 0, 0, 0}}.model()), KeepsItsPad("smaller than the kernel"));
  EXPECT_THAT(PadThenPool{.opset = 6}.model(), KeepsItsPad("opset 7"));
}

TEST(FusePadIntoPool, KeepsOtherModesAndFedPads) {
  GraphBuilder g;
  Value* x = g.input<float>({1, 1, 5});
  g.output(
      g.op("AveragePool", {g.op("Pad", {x, g.ints({0, 0, 1, 0, 0, 1})}, {{"mode", "edge"}})}, {{"kernel_shape", {3}}}));
  g.output(g.op("AveragePool", {g.op("Pad", {x, g.input<int64_t>({6})})}, {{"kernel_shape", {3}}}));
  EXPECT_THAT(g.model(), KeepsItsPad("does not fill with a constant"));
  EXPECT_THAT(g.model(), KeepsItsPad("are not constant"));
}

TEST(FusePadIntoPool, ReadsTheAxesOfThePad) {
  GraphBuilder g;
  Value* padded = g.op("Pad", {g.input<float>({1, 2, 5, 6}), g.ints({2, 0, 1, 1}), nullptr, g.ints({-1, 2})});
  EXPECT_THAT(returning(g, g.op("AveragePool", {padded}, {{"kernel_shape", {3, 3}}})),
              IsRewrittenBy(pad_pass, ElementsAre("AveragePool")));
}

TEST(FusePadIntoPool, KeepsALastWindowThatStartsInThePadding) {
  PadThenPool graph{.attributes = {{"kernel_shape", {2, 2}}, {"strides", {2, 2}}, {"ceil_mode", 1}},
                    .pads = {0, 0, 0, 0, 0, 0, 1, 0}};
  EXPECT_THAT(graph.model(), KeepsItsPad("last window"));
  graph.shape = {1, 1, "h", 7};
  EXPECT_THAT(graph.model(), KeepsItsPad("last window"));
  graph.shape = {1, 1, 5, 7};
  EXPECT_THAT(graph.model(), IsRewrittenBy(pad_pass, ElementsAre("AveragePool")));
}

TEST(FusePadIntoPool, FusesAnOverhangingAverageFromOpset19On) {
  PadThenPool graph{.attributes = {{"kernel_shape", {3, 3}}, {"strides", {2, 2}}, {"ceil_mode", 1}}, .opset = 18};
  EXPECT_THAT(graph.model(), KeepsItsPad("overhangs"));
  graph.opset = 19;
  EXPECT_THAT(graph.model(), IsRewrittenBy(pad_pass, ElementsAre("AveragePool")));
}

TEST(FusePadIntoPool, SpellsOutAutomaticPaddingWhereItIsKnown) {
  PadThenPool graph{.pool = "MaxPool",
                    .attributes = {{"kernel_shape", {4, 4}}, {"strides", {2, 2}}, {"auto_pad", "SAME_LOWER"}},
                    .value = -infinity};
  EXPECT_THAT(graph.model(), IsRewrittenBy(pad_pass, ElementsAre("MaxPool")));
  graph.shape = {1, 1, "h", 7};
  EXPECT_THAT(graph.model(), KeepsItsPad("depends on the input's size"));
}

TEST(FusePadIntoPool, KeepsZeroPaddingBeforeMaxPool) {
  EXPECT_THAT(PadThenPool{.pool = "MaxPool"}.model(), KeepsItsPad("may be below the pad value"));
  EXPECT_THAT((PadThenPool{.pool = "MaxPool", .value = not_a_number}.model()), KeepsItsPad("pad value"));
}

TEST(FusePadIntoPool, FusesPaddingThatNeverWinsTheMaximum) {
  EXPECT_THAT((PadThenPool{.pool = "MaxPool", .value = -infinity}.model()),
              IsRewrittenBy(pad_pass, ElementsAre("MaxPool")));
  EXPECT_THAT((PadThenPool{.pool = "MaxPool", .before = "Relu", .shape = {1, 2, "h", "w"}}.model()),
              IsRewrittenBy(pad_pass, ElementsAre("Relu", "MaxPool")));
}

TEST(FusePadIntoPool, CountsNegativeZeroAsBelowZero) {
  const Model model = PadThenPool{.pool = "MaxPool", .before = "Sqrt"}.model();
  EXPECT_THAT(model, KeepsItsPad("may be -0"));
  EXPECT_THAT(model, IsRewrittenBy(pad_pass, ElementsAre("Sqrt", "MaxPool"), Level::relaxed));
}

TEST(FusePadIntoPool, KeepsAWindowThatMayHoldNoData) {
  PadThenPool graph{.pool = "MaxPool",
                    .attributes = {{"kernel_shape", {2, 2}}, {"dilations", {7, 1}}},
                    .pads = {0, 0, 1, 0, 0, 0, 1, 0},
                    .before = "Abs"};
  EXPECT_THAT(graph.model(), KeepsItsPad("nothing but padding"));
  graph.attributes.pop_back();
  graph.shape = {1, 1, "may_be_empty", 7};
  EXPECT_THAT(graph.model(), KeepsItsPad("nothing but padding"));
}

TEST(FusePadIntoPool, GivesMinusInfinityForAnEmptyInputEitherWay) {
  const Model model = PadThenPool{.pool = "MaxPool",
                                  .attributes = {{"kernel_shape", {2}}},
                                  .pads = {0, 0, 1, 0, 0, 1},
                                  .value = -infinity,
                                  .shape = {1, 1, "n"}}
                          .model();
  EXPECT_THAT(model, IsRewrittenBy(pad_pass, ElementsAre("MaxPool")));
  EXPECT_THAT(run_everywhere(model, {floats({}, {1, 1, 0})})[0], Is(floats({-infinity}, {1, 1, 1})));
}

TEST(FusePadIntoPool, KnowsTheRangeOfAPoolThatItHasPadded) {
  GraphBuilder g;
  Value* x = g.op("Relu", {g.input<float>({1, 2, "n"})});
  for (int i = 0; i < 2; ++i)
    x = g.op("MaxPool", {g.op("Pad", {x, g.ints({0, 0, 1, 0, 0, 1})})}, {{"kernel_shape", {3}}});
  EXPECT_THAT(returning(g, x), IsRewrittenBy(pad_pass, ElementsAre("Relu", "MaxPool", "MaxPool")));
}

TEST(FusePadIntoPool, KeepsPaddingThatTheIndicesCount) {
  GraphBuilder g;
  Value* padded = g.op("Pad", {g.input<float>({1, 1, 5}), g.ints({0, 0, 1, 0, 0, 1}), g.scalar(-infinity)});
  EXPECT_THAT(returning(g, g.node("MaxPool", {padded}, {{"kernel_shape", {3}}}, 2).output(1)), KeepsItsPad("indices"));
}

TEST(FusePadIntoPool, KeepsEveryBitOfEverySmallWindowThatItFuses) {
  int fused = 0;
  for (int code = 0; code < 2 * 2 * 3 * 3 * 2 * 3 * 3 * 3; ++code) {
    int rest = code;
    const auto next = [&rest](int count) { return std::exchange(rest, rest / count) % count; };
    const bool is_max = next(2) == 1;
    const PadThenPool graph{.pool = is_max ? "MaxPool" : "AveragePool",
                            .attributes = {{"ceil_mode", next(2)},
                                           {"kernel_shape", {2 + next(3)}},
                                           {"strides", {1 + next(3)}},
                                           {"dilations", {1 + 2 * next(2)}}},
                            .pads = {0, 0, next(3), 0, 0, next(3)},
                            .before = "Abs",
                            .shape = {1, 1, std::array<DeclaredDim, 3>{2, 5, "n"}[static_cast<std::size_t>(next(3))]}};
    Model result = graph.model();
    if (optimize(result, {.passes = {pad_pass}}).applied.empty()) continue;
    const DeclaredDim& declared = graph.shape[2];
    for (int64_t size = declared.size.value_or(0); size <= declared.size.value_or(6); ++size) {
      const Inputs inputs = {{"x0", noise({1, 1, size})}};
      Tensor expected;
      const SessionOptions options{.level = Level::none, .threads = 1};
      if (error_of([&] { expected = Session(graph.model(), options).run(inputs)[0]; }) != "no error") continue;
      ASSERT_THAT(Session(result, options).run(inputs)[0], Is(expected)) << "code " << code << ", size " << size;
      ++fused;
    }
  }
  EXPECT_GT(fused, 1000);
}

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

constexpr const char* dedup_pass = "eliminate_duplicate_initializer";

std::size_t constants_after_merging(Model model) {
  optimize(model, {.passes = {dedup_pass}});
  std::size_t count = model.graph->initializers().size();
  for_each_node(*model.graph, [&](const Node& node) {
    count += node.is("Constant") ? 1 : 0;
    for (const Subgraph& subgraph : node.subgraphs()) count += subgraph.graph->initializers().size();
  });
  return count;
}

Model reading_both(const Tensor& a, const Tensor& b) {
  GraphBuilder g;
  g.output(g.op("Identity", {g.constant(a)}));
  return returning(g, g.op("Identity", {g.op("Constant", {}, {{"value", b}})}));
}

TEST(EliminateDuplicateInitializer, MergesEqualBytesHoweverTheyAreHeld) {
  for (const Tensor& tensor :
       {floats({1, not_a_number}), noise({5000}), floats({}), Tensor::strings({"a", "bc"}, {2})}) {
    EXPECT_THAT(reading_both(tensor, tensor.clone()), IsRewrittenBy(dedup_pass, _));
    EXPECT_EQ(constants_after_merging(reading_both(tensor, tensor.clone())), 1U);
  }
}

TEST(EliminateDuplicateInitializer, TellsApartWhatDiffersInAnyWay) {
  Tensor one_bit_off = noise({5000});
  one_bit_off.mutable_data<std::uint32_t>()[3333] ^= 1;
  EXPECT_THAT(reading_both(noise({5000}), one_bit_off), IsLeftAloneBy(dedup_pass));
  EXPECT_THAT(reading_both(floats({1, 2, 3}), floats({4, 5, 6})), IsLeftAloneBy(dedup_pass));
  EXPECT_THAT(reading_both(floats({0.0F}), floats({-0.0F})), IsLeftAloneBy(dedup_pass));
  EXPECT_THAT(reading_both(floats({1, 2}, {1, 2}), floats({1, 2}, {2, 1})), IsLeftAloneBy(dedup_pass));
  EXPECT_THAT(reading_both(floats({0}), Tensor::of<std::int32_t>({0})), IsLeftAloneBy(dedup_pass));
  EXPECT_THAT(reading_both(Tensor::strings({"a", "bc"}, {2}), Tensor::strings({"ab", "c"}, {2})),
              IsLeftAloneBy(dedup_pass));
}

TEST(EliminateDuplicateInitializer, LeavesDefaultsAndOutputs) {
  GraphBuilder g;
  Value* with_default = g.input<float>({2});
  with_default->initializer = floats({1, 2});
  g.output(g.op("Add", {with_default, g.floats({1, 2})}));
  EXPECT_THAT(g.model(), IsLeftAloneBy(dedup_pass, ""));
  g.output(g.floats({1, 2}));
  g.output(g.floats({1, 2}));
  EXPECT_THAT(g.model(), IsRewrittenBy(dedup_pass, ElementsAre("Add")));
  EXPECT_EQ(constants_after_merging(g.model()), 2U);
}

TEST(EliminateDuplicateInitializer, LiftsWhatTwoBranchesShare) {
  GraphBuilder g;
  Value* x = g.input<float>({2});
  Node& choice = g.node("If", {g.input<bool>({})});
  for (const auto& [attribute, op_type] : {std::pair("then_branch", "Add"), std::pair("else_branch", "Mul")}) {
    GraphBuilder branch = g.subgraph(choice, attribute);
    branch.output(branch.op(op_type, {x, branch.floats({3, 4})}));
  }
  g.output(g.op("Sub", {choice.output(), g.op("Constant", {}, {{"value", floats({3, 4})}})}));
  EXPECT_THAT(g.model(), IsRewrittenBy(dedup_pass, ElementsAre("If", "Add", "Mul", "Sub")));
  EXPECT_EQ(constants_after_merging(g.model()), 1U);
}

}  // namespace
}  // namespace isonnx::test
