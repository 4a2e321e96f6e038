#include <array>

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

TEST(FusePadIntoPool, LeavesAWindowThatStartsBeyond64Bits) {
  GraphBuilder g;
  Value* padded = g.op("Pad", {g.input<float>({0, 1, INT64_MAX - 1}), g.ints({0, 0, 0, 0, 0, 1})});
  Value* pooled = g.op("AveragePool", {padded}, {{"kernel_shape", Shape{2}}, {"strides", Shape{4}}, {"ceil_mode", 1}});
  EXPECT_THAT(returning(g, pooled), IsLeftAloneBy("fuse_pad_into_pool", HasSubstr("too large")));
}

TEST(FusePadIntoPool, FusesAWindowThatMayOverhangOnlyWhereTheImageCannotBeEmpty) {
  for (const bool convolves : {false, true}) {
    GraphBuilder g;
    Value* x = g.input<float>({1, 1, "n"});
    if (convolves) x = g.op("Conv", {x, g.constant(noise({1, 1, 3}))}, {{"strides", {2}}, {"pads", {1, 1}}});
    Value* padded = g.op("Pad", {g.op("Relu", {x}), g.ints({0, 0, 1, 0, 0, 1})});
    g.output(g.op("MaxPool", {padded}, {{"kernel_shape", {3}}, {"strides", {2}}}));
    if (convolves) {
      EXPECT_THAT(g.model(), IsRewrittenBy(pad_pass, ElementsAre("Conv", "Relu", "MaxPool")));
    } else {
      EXPECT_THAT(g.model(), KeepsItsPad("may be empty"));
    }
  }
}

}  // namespace
}  // namespace isonnx::test
