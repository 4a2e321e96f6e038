// Passes on neutral operands, repeated operators, casts, clamps and chains of constants.

#include "tests/passes/algebra/pass_test.hpp"

namespace isonnx::test {
namespace {

using enum DataType;

struct Link {
  std::string op_type;
  Tensor operand{};
};

// x0, through each operator in turn, and then through a Flatten.
Model chain(const std::vector<Link>& links, DataType type = float32, int opset = 21) {
  GraphBuilder g(opset);
  Value* x = g.input(type, {"n", 3});
  for (const auto& [op_type, operand] : links)
    x = operand ? g.op(op_type, {x, constant_as(g, type, operand)}) : g.op(op_type, {x});
  return returning(g, g.op("Flatten", {x}));
}

constexpr const char* unit_pass = "eliminate_nop_with_unit";

TEST(EliminateNopWithUnit, RemovesNeutralOperands) {
  const Model model = chain({{"Mul", floats({1, 1, 1})},
                             {"Div", floats({1})},
                             {"Pow", floats({1}, {})},
                             {"Add", floats({-0.0F})},
                             {"Sub", floats({0})}});
  EXPECT_THAT(model, IsRewrittenBy(unit_pass, ElementsAre("Flatten")));
  EXPECT_THAT(chain({{"Add", floats({0})}}, int64), IsRewrittenBy(unit_pass, ElementsAre("Flatten")));
  EXPECT_THAT(chain({{"And", floats({1})}, {"Or", floats({0})}, {"Xor", floats({0})}}, boolean),
              IsRewrittenBy(unit_pass, ElementsAre("Flatten")));
}

TEST(EliminateNopWithUnit, KeepsAZeroThatChangesNegativeZero) {
  EXPECT_THAT(chain({{"Add", floats({0})}}), IsLeftAloneBy(unit_pass, HasSubstr("may be -0")));
  EXPECT_THAT(chain({{"Sub", floats({-0.0F})}}), IsLeftAloneBy(unit_pass, HasSubstr("may be -0")));
  EXPECT_THAT(chain({{"Add", floats({0})}}), IsRewrittenBy(unit_pass, ElementsAre("Flatten"), Level::relaxed));
  EXPECT_THAT(chain({{"Relu"}, {"Add", floats({0})}}), IsRewrittenBy(unit_pass, ElementsAre("Relu", "Flatten")));
}

TEST(EliminateNopWithUnit, KeepsAConstantThatBroadcasts) {
  EXPECT_THAT(chain({{"Mul", floats({1}, {1, 1, 1})}}), IsLeftAloneBy(unit_pass, HasSubstr("broadcast")));
  EXPECT_THAT(chain({{"Mul", floats({1, 1}, {2, 1})}}), IsLeftAloneBy(unit_pass, HasSubstr("broadcast")));
}

TEST(EliminateNopWithUnit, KeepsAUnitOnTheWrongSideOrAmongOthers) {
  GraphBuilder g;
  Value* x = g.input<float>({3});
  g.output(g.op("Div", {g.scalar(1.0F), x}));
  g.output(g.op("Sub", {g.scalar(0.0F), x}));
  EXPECT_THAT(returning(g, g.op("Mul", {x, g.floats({1, 1, 2})})), IsLeftAloneBy(unit_pass, ""));
}

TEST(EliminateConsecutiveIdempotentOps, RemovesWhatRepeats) {
  const char* pass = "eliminate_consecutive_idempotent_ops";
  for (const char* op_type : {"Abs", "Ceil", "Floor", "Relu", "Round", "Sign"})
    EXPECT_THAT(chain({{op_type}, {op_type}}), IsRewrittenBy(pass, ElementsAre(op_type, "Flatten")));
  EXPECT_THAT(chain({{"Ceil"}, {"Floor"}, {"Round"}}), IsRewrittenBy(pass, ElementsAre("Ceil", "Flatten")));
  EXPECT_THAT(chain({{"Floor"}, {"Sign"}, {"Relu"}, {"Round"}}), IsLeftAloneBy(pass));
}

TEST(EliminateDoubleNegation, RemovesPairs) {
  const char* pass = "eliminate_double_negation";
  EXPECT_THAT(chain({{"Neg"}, {"Neg"}, {"Neg"}}), IsRewrittenBy(pass, ElementsAre("Neg", "Flatten")));
  EXPECT_THAT(chain({{"Not"}, {"Not"}}, boolean), IsRewrittenBy(pass, ElementsAre("Flatten")));
  EXPECT_THAT(chain({{"Neg"}, {"BitwiseNot"}}, int32), IsLeftAloneBy(pass));
}

TEST(EliminateNopDropout, KeepsOnlyOneThatMayDraw) {
  const auto model = [](float ratio, bool is_training) {
    GraphBuilder g;
    return returning(g, g.op("Neg", {g.op("Dropout", {g.input<float>({4}), g.scalar(ratio), g.scalar(is_training)})}));
  };
  EXPECT_THAT(chain({{"Dropout"}}, float32, 10), IsRewrittenBy("eliminate_nop_dropout", ElementsAre("Flatten")));
  EXPECT_THAT(model(0.5F, false), IsRewrittenBy("eliminate_nop_dropout", ElementsAre("Neg")));
  EXPECT_THAT(model(0, true), IsRewrittenBy("eliminate_nop_dropout", ElementsAre("Neg")));
  EXPECT_THAT(model(0.5F, true), IsLeftAloneBy("eliminate_nop_dropout", HasSubstr("training")));
}

TEST(EliminateNopPad, RemovesOnlyZeroPads) {
  const auto model = [](const std::vector<int64_t>& pads) {
    GraphBuilder g;
    return returning(g, g.op("Neg", {g.op("Pad", {g.input<float>({4}), g.ints(pads), g.input<float>({})})}));
  };
  EXPECT_THAT(model({0, 0}), IsRewrittenBy("eliminate_nop_pad", ElementsAre("Neg")));
  EXPECT_THAT(model({1, -1}), IsLeftAloneBy("eliminate_nop_pad"));
}

Model casts(DataType from, const std::vector<DataType>& targets) {
  GraphBuilder g;
  Value* x = g.input(from, {64});
  for (const DataType to : targets) x = g.op("Cast", {x}, {{"to", to}});
  return returning(g, g.op("Flatten", {x}));
}

TEST(EliminateNopCast, RemovesOnlyACastToTheSameType) {
  EXPECT_THAT(casts(float32, {float32, int32, int32}),
              IsRewrittenBy("eliminate_nop_cast", ElementsAre("Cast", "Flatten")));
}

TEST(FuseConsecutiveCasts, KeepsAMiddleTypeThatChangesValues) {
  const char* pass = "fuse_consecutive_casts";
  EXPECT_THAT(casts(float32, {int32, float32}), IsLeftAloneBy(pass, HasSubstr("may change"), Level::relaxed));
  EXPECT_THAT(casts(float32, {float16, float32}), IsLeftAloneBy(pass, HasSubstr("may change"), Level::relaxed));
  EXPECT_THAT(casts(int32, {float64, int8}), IsLeftAloneBy(pass, HasSubstr("saturates")));
  EXPECT_THAT(casts(float32, {string, float32}), IsLeftAloneBy(pass, HasSubstr("no ordinary number")));
}

TEST(FuseConsecutiveCasts, KeepsEveryBitOfEveryChainThatItShortens) {
  const std::vector<DataType> types = {boolean, int8,    uint8,    int32,   uint32, int64,
                                       uint64,  float16, bfloat16, float32, float64};
  int shortened = 0;
  for (const DataType from : types) {
    for (const DataType middle : types) {
      GraphBuilder g;
      Value* x = g.op("Cast", {g.input(from, {64})}, {{"to", middle}});
      for (const DataType to : types) g.output(g.op("Cast", {x}, {{"to", to}}));
      Model copy = g.model();
      if (optimize(copy, {.passes = {"fuse_consecutive_casts"}}).applied.empty()) continue;
      EXPECT_THAT(g.model(), IsRewrittenBy("fuse_consecutive_casts", _)) << join_text(from, " through ", middle);
      ++shortened;
    }
  }
  EXPECT_GT(shortened, 60);
}

TEST(ReplaceCastlikeWithCast, NeedsTheTargetType) {
  const auto model = [](DataType target) {
    GraphBuilder g;
    return returning(g, g.op("CastLike", {g.input<float>({4}), g.input(target, {1})}));
  };
  EXPECT_THAT(model(int32), IsRewrittenBy("replace_castlike_with_cast", ElementsAre("Cast")));
  EXPECT_THAT(model(undefined), IsLeftAloneBy("replace_castlike_with_cast", HasSubstr("unknown")));
}

Value* clip(GraphBuilder& g, Value* x, std::optional<float> low, std::optional<float> high) {
  return g.op("Clip", {x, low ? g.scalar(*low) : nullptr, high ? g.scalar(*high) : nullptr});
}

TEST(FuseConsecutiveClips, AppliesTheBoundsInOrder) {
  const std::vector<std::optional<float>> bounds = {std::nullopt, -1, -0.0F, 0, 1};
  for (const auto low : bounds) {
    for (const auto high : bounds) {
      GraphBuilder g;
      Value* x = g.input<float>({32});
      for (const auto first_low : bounds)
        for (const auto first_high : bounds) g.output(clip(g, clip(g, x, first_low, first_high), low, high));
      g.output(g.op("Relu", {clip(g, x, low, high)}));
      EXPECT_THAT(g.model(), IsRewrittenBy("fuse_consecutive_clips", ::testing::SizeIs(26)));
    }
  }
}

TEST(FuseConsecutiveClips, WritesAttributesAtOldOpsets) {
  GraphBuilder g(9);
  EXPECT_THAT(returning(g, g.op("Clip", {g.op("Relu", {g.input<float>({32})})}, {{"min", -1.0}})),
              IsRewrittenBy("fuse_consecutive_clips", ElementsAre("Clip")));
}

TEST(FuseConsecutiveClips, KeepsFedBounds) {
  GraphBuilder g;
  EXPECT_THAT(returning(g, g.op("Clip", {g.op("Relu", {g.input<float>({4})}), g.input<float>({})})),
              IsLeftAloneBy("fuse_consecutive_clips"));
}

TEST(EliminateNopClip, RemovesAClampThatTheRangeMakesIdle) {
  const char* pass = "eliminate_nop_clip";
  EXPECT_THAT(chain({{"Exp"}, {"Relu"}, {"Abs"}}), IsRewrittenBy(pass, ElementsAre("Exp", "Flatten")));
  EXPECT_THAT(chain({{"Tanh"}, {"Relu"}}), IsLeftAloneBy(pass, ""));
  EXPECT_THAT(chain({{"Sqrt"}, {"Relu"}}), IsLeftAloneBy(pass, HasSubstr("sign of a zero")));
  GraphBuilder g;
  EXPECT_THAT(returning(g, clip(g, g.op("Sigmoid", {g.input<float>({32})}), 0, 1)),
              IsRewrittenBy(pass, ElementsAre("Sigmoid")));
}

constexpr const char* chain_pass = "fuse_consecutive_scale_shift";

TEST(FuseConsecutiveScaleShift, ShortensFloatsOnlyWhenRelaxed) {
  const Model model =
      chain({{"Add", noise({3})}, {"Div", floats({3})}, {"Sub", floats({0.3F})}, {"Mul", noise({1, 3})}});
  EXPECT_THAT(model, IsLeftAloneBy(chain_pass, HasSubstr("rounding")));
  EXPECT_THAT(model, IsRewrittenBy(chain_pass, ElementsAre("Mul", "Add", "Flatten"), Level::relaxed));
}

TEST(FuseConsecutiveScaleShift, ShortensIntegersExactlyButNotTheirDivisions) {
  const Model model =
      chain({{"Sub", floats({7})}, {"Mul", floats({100})}, {"Add", floats({1, 2, 3})}, {"Mul", floats({-3})}}, int8);
  EXPECT_THAT(model, IsRewrittenBy(chain_pass, ElementsAre("Mul", "Add", "Flatten")));
  EXPECT_THAT(chain({{"Div", floats({2})}, {"Mul", floats({2})}}, int32),
              IsLeftAloneBy(chain_pass, "", Level::relaxed));
}

TEST(FuseConsecutiveScaleShift, KeepsConstantsThatWouldNotMergeWell) {
  const auto is_kept = [](const char* reason) { return IsLeftAloneBy(chain_pass, HasSubstr(reason), Level::relaxed); };
  EXPECT_THAT(chain({{"Add", floats({0x1.8p23F})}, {"Sub", floats({0x1.8p23F})}}), is_kept("round on purpose"));
  EXPECT_THAT(chain({{"Mul", floats({1e30F})}, {"Mul", floats({1e30F})}}), is_kept("overflows"));
  EXPECT_THAT(chain({{"Mul", floats({1e-30F})}, {"Div", floats({1e30F})}}), is_kept("underflows"));
  EXPECT_THAT(chain({{"Add", noise({3})}, {"Add", noise({4, 1})}}), is_kept("broadcast"));
  EXPECT_THAT(chain({{"Div", floats({3})}, {"Mul", floats({7})}, {"Floor"}}), is_kept("whole number"));
}

TEST(AdjustAdd, PutsTheConstantSecond) {
  GraphBuilder g;
  Model model = returning(g, g.op("Add", {g.floats({1}), g.input<float>({4})}));
  EXPECT_THAT(model, IsRewrittenBy("adjust_add", ElementsAre("Add")));
  optimize(model, {.passes = {"adjust_add"}});
  EXPECT_TRUE(model.graph->nodes().front().input(1)->constant());
  EXPECT_THAT(model, IsLeftAloneBy("adjust_add"));
}

TEST(RewriteWhere, SwapsTheChoicesOfANegatedCondition) {
  GraphBuilder g;
  Value* condition = g.op("Not", {g.input<bool>({8})});
  EXPECT_THAT(returning(g, g.op("Where", {condition, g.input<float>({8}), g.scalar(-0.0F)})),
              IsRewrittenBy("rewrite_where", ElementsAre("Where")));
}

TEST(EliminateNopWhere, TakesACertainChoiceUnlessItIsBroadcast) {
  const auto model = [](bool truth) {
    GraphBuilder g;
    return returning(g, g.op("Neg", {g.op("Where", {g.scalar(truth), g.input<float>({"n", 3}), g.input<float>({3})})}));
  };
  EXPECT_THAT(model(true), IsRewrittenBy("eliminate_nop_where", ElementsAre("Neg")));
  EXPECT_THAT(model(false), IsLeftAloneBy("eliminate_nop_where", HasSubstr("broadcast")));
}

TEST(EliminateRedundantQdq, RemovesOnlyARoundTripThatKeepsEveryValue) {
  const auto model = [](float first_scale, float second_scale, const Tensor& second_zero) {
    GraphBuilder g;
    Value* real =
        g.op("DequantizeLinear", {g.input<std::int8_t>({32}), g.scalar(first_scale), g.scalar<std::int8_t>(3)});
    return returning(
        g, g.op("Flatten", {g.op("QuantizeLinear", {real, g.scalar(second_scale), g.constant(second_zero)})}));
  };
  const char* pass = "eliminate_redundant_qdq";
  const Tensor three = Tensor::scalar<std::int8_t>(3);
  EXPECT_THAT(model(0.1F, 0.1F, three), IsRewrittenBy(pass, ElementsAre("Flatten")));
  EXPECT_THAT(model(1, 0.125F, three), IsLeftAloneBy(pass, HasSubstr("changes some values")));
  EXPECT_THAT(model(1e38F, 1e38F, three), IsLeftAloneBy(pass, HasSubstr("changes some values")));
  EXPECT_THAT(model(1, 1, Tensor::scalar<std::uint8_t>(3)), IsLeftAloneBy(pass, HasSubstr("changes some values")));
}

TEST(EliminateNopWithUnit, KeepsAPowerThatRoundsALongInteger) {
  GraphBuilder g;
  EXPECT_THAT(returning(g, g.op("Pow", {g.input<int64_t>({2}), g.scalar(1.0F)})),
              IsLeftAloneBy("eliminate_nop_with_unit", HasSubstr("rounded to a double")));
}

TEST(FuseConsecutiveScaleShift, DoesNotCopyALargeSharedConstant) {
  GraphBuilder g;
  Value* shared = g.constant(Tensor::zeros(DataType::int64, {1 << 14}));
  g.output(shared);
  EXPECT_THAT(returning(g, g.op("Add", {g.op("Add", {g.input<int64_t>({1}), shared}), g.ints({1})})),
              IsLeftAloneBy("fuse_consecutive_scale_shift", HasSubstr("large, and shared")));
}

}  // namespace
}  // namespace isonnx::test
