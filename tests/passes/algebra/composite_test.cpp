// Passes that put an operator in place of the steps that spell it out.

#include "tests/passes/algebra/pass_test.hpp"

namespace isonnx::test {
namespace {

struct SpelledNormalization {
  std::vector<int64_t> axes = {-1};
  int keepdims = 1;
  Shape operand_shape = {4};
  bool squares_by_pow = true;
  bool returns_centered = false;
  DataType type = DataType::float32;
  int opset = 18;

  Model model() const {
    GraphBuilder g(opset);
    const auto mean = [&](Value* rows) {
      return opset < 18 ? g.op("ReduceMean", {rows}, {{"axes", axes}, {"keepdims", keepdims}})
                        : g.op("ReduceMean", {rows, g.ints(axes)}, {{"keepdims", keepdims}});
    };
    const auto number = [&](float value) { return constant_as(g, type, floats({value}, {})); };
    Value* x = g.input(type, {4, 4, 4});
    Value* centered = g.op("Sub", {x, mean(x)});
    Value* squares = squares_by_pow ? g.op("Pow", {centered, number(2)}) : g.op("Mul", {centered, centered});
    Value* normal = g.op("Div", {centered, g.op("Sqrt", {g.op("Add", {mean(squares), number(1e-3F)})})});
    Value* scaled = g.op("Mul", {constant_as(g, type, noise(operand_shape)), normal});
    if (returns_centered) g.output(centered);
    return returning(g, g.op("Add", {scaled, constant_as(g, type, noise(operand_shape, 2))}));
  }
};

constexpr const char* norm_pass = "fuse_layer_normalization";

TEST(FuseLayerNormalization, KeepsEveryBit) {
  const auto is_fused = IsRewrittenBy(norm_pass, ElementsAre("LayerNormalization"));
  EXPECT_THAT(SpelledNormalization{.opset = 17}.model(), is_fused);
  EXPECT_THAT(SpelledNormalization{.type = DataType::float64}.model(), is_fused);
  EXPECT_THAT((SpelledNormalization{.axes = {2, 1}, .operand_shape = {4, 4}, .squares_by_pow = false}.model()),
              is_fused);
}

TEST(FuseLayerNormalization, LeavesOutAScaleAlongAnotherAxis) {
  EXPECT_THAT((SpelledNormalization{.operand_shape = {4, 1}}.model()),
              IsRewrittenBy(norm_pass, ElementsAre("LayerNormalization", "Mul", "Add")));
}

TEST(FuseLayerNormalization, KeepsLookalikes) {
  const auto is_kept = [](const char* reason) { return IsLeftAloneBy(norm_pass, HasSubstr(reason)); };
  EXPECT_THAT(SpelledNormalization{.keepdims = 0}.model(), is_kept("trailing axes"));
  EXPECT_THAT(SpelledNormalization{.axes = {1}}.model(), is_kept("trailing axes"));
  EXPECT_THAT((SpelledNormalization{.axes = {0, 2}}.model()), is_kept("trailing axes"));
  EXPECT_THAT(SpelledNormalization{.returns_centered = true}.model(), is_kept("needed too"));
  EXPECT_THAT(SpelledNormalization{.opset = 16}.model(), is_kept("opset 17"));
  EXPECT_THAT(SpelledNormalization{.type = DataType::float16}.model(), is_kept("rounds in another way"));
}

Model erf_gelu(float divisor, bool halves_first, int opset = 20) {
  GraphBuilder g(opset);
  Value* x = g.op("Mul", {g.input<float>({"n", 8}), g.scalar(2.0F)});
  Value* gate = g.op("Add", {g.op("Erf", {g.op("Div", {x, g.scalar(divisor)})}), g.scalar(1.0F)});
  return returning(g, halves_first ? g.op("Mul", {g.op("Mul", {g.scalar(0.5F), x}), gate})
                                   : g.op("Div", {g.op("Mul", {gate, x}), g.scalar(2.0F)}));
}

TEST(FuseGelu, FindsTheFactorsInAnyGrouping) {
  for (const bool halves_first : {false, true})
    EXPECT_THAT(erf_gelu(1.4142135F, halves_first),
                IsRewrittenBy("fuse_gelu", ElementsAre("Mul", "Gelu"), Level::relaxed));
  EXPECT_THAT(erf_gelu(1.41F, true), IsLeftAloneBy("fuse_gelu", "", Level::relaxed));
  EXPECT_THAT(erf_gelu(1.4142135F, true, 19), IsLeftAloneBy("fuse_gelu", HasSubstr("opset 20"), Level::relaxed));
}

TEST(FuseGelu, FindsTheFormWithTanh) {
  const auto model = [](float exponent) {
    GraphBuilder g;
    Value* x = g.input<float>({32});
    Value* cubic = g.op("Add", {x, g.op("Mul", {g.op("Pow", {x, g.scalar(exponent)}), g.scalar(0.044715F)})});
    Value* gate = g.op("Add", {g.op("Tanh", {g.op("Mul", {cubic, g.scalar(0.7978846F)})}), g.scalar(1.0F)});
    return returning(g, g.op("Mul", {g.op("Mul", {x, g.scalar(0.5F)}), gate}));
  };
  EXPECT_THAT(model(3), IsRewrittenBy("fuse_gelu", ElementsAre("Gelu"), Level::relaxed));
  EXPECT_THAT(model(2), IsLeftAloneBy("fuse_gelu", "", Level::relaxed));
}

Model clipped_gate(float divisor, bool gates_x, int opset) {
  GraphBuilder g(opset);
  Value* x = g.op("Mul", {g.input<float>({32}), g.scalar(3.0F)});
  Value* gate = g.op("Clip", {g.op("Add", {x, g.floats({3})}), g.scalar(0.0F), g.scalar(6.0F)});
  return returning(g, g.op("Div", {gates_x ? g.op("Mul", {x, gate}) : gate, g.scalar(divisor)}));
}

TEST(FuseHardSigmoid, GoesAsFarAsTheOpsetAllows) {
  const testing::PassSelection passes = {"fuse_hard_sigmoid", "fuse_hard_swish"};
  EXPECT_THAT(clipped_gate(6, false, 14), IsRewrittenBy(passes, ElementsAre("Mul", "HardSigmoid"), Level::relaxed));
  EXPECT_THAT(clipped_gate(6, true, 13),
              IsRewrittenBy(passes, ElementsAre("Mul", "HardSigmoid", "Mul"), Level::relaxed));
  EXPECT_THAT(clipped_gate(6, true, 14), IsRewrittenBy(passes, ElementsAre("Mul", "HardSwish"), Level::relaxed));
  EXPECT_THAT(clipped_gate(5, true, 14), IsLeftAloneBy(passes, "", Level::relaxed));
}

TEST(FuseHardSwish, IsExactOnlyForTheVerySlope) {
  const auto model = [](float slope) {
    GraphBuilder g;
    Value* x = g.input<float>({32});
    return returning(g, g.op("Mul", {g.op("HardSigmoid", {x}, {{"alpha", slope}}), x}));
  };
  EXPECT_THAT(model(1.0F / 6), IsRewrittenBy("fuse_hard_swish", ElementsAre("HardSwish")));
  EXPECT_THAT(model(0.1666670F), IsLeftAloneBy("fuse_hard_swish", HasSubstr("exactly 1/6")));
  EXPECT_THAT(model(0.2F), IsLeftAloneBy("fuse_hard_swish", "", Level::relaxed));
}

TEST(FuseConsecutiveLogSoftmax, KeepsTheAxisAndNeedsRelaxed) {
  const char* pass = "fuse_consecutive_log_softmax";
  GraphBuilder g(11);
  Value* softmax = g.op("Softmax", {g.input<float>({2, 3, 4})}, {{"axis", 0}});
  g.output(g.op("Log", {softmax}));
  EXPECT_THAT(g.model(), IsRewrittenBy(pass, ElementsAre("LogSoftmax"), Level::relaxed));
  EXPECT_THAT(g.model(), IsLeftAloneBy(pass));
  EXPECT_THAT(returning(g, softmax), IsLeftAloneBy(pass, HasSubstr("needed too"), Level::relaxed));
}

TEST(FuseConsecutiveReduceUnsqueeze, NeedsTheSameAxes) {
  const auto model = [](const std::vector<int64_t>& reduced, const std::vector<int64_t>& inserted) {
    GraphBuilder g;
    Value* sum = g.op("ReduceSum", {g.input<float>({3, "n", 3}), g.ints(reduced)}, {{"keepdims", 0}});
    return returning(g, g.op("Unsqueeze", {sum, g.ints(inserted)}));
  };
  const char* pass = "fuse_consecutive_reduce_unsqueeze";
  EXPECT_THAT(model({-1, 0}, {0, 2}), IsRewrittenBy(pass, ElementsAre("ReduceSum")));
  EXPECT_THAT(model({}, {0, 1, -1}), IsRewrittenBy(pass, ElementsAre("ReduceSum")));
  EXPECT_THAT(model({0}, {2}), IsLeftAloneBy(pass, HasSubstr("just the reduced axes")));
  EXPECT_THAT(model({0, 2}, {0}), IsLeftAloneBy(pass, HasSubstr("just the reduced axes")));

  GraphBuilder g(11);
  Value* winner = g.op("ArgMax", {g.input<float>({3, 4})}, {{"axis", -1}, {"keepdims", 0}});
  EXPECT_THAT(returning(g, g.op("Unsqueeze", {winner}, {{"axes", {1}}})), IsRewrittenBy(pass, ElementsAre("ArgMax")));
}

TEST(FuseLayerNormalization, LeavesMeansWhoseAxesDoNotFit) {
  for (const Shape& axes : {Shape{INT64_MAX}, Shape{-5, 0, 0, 0, 0}}) {
    GraphBuilder g(17);
    Value* x = g.input<float>({2, 3});
    Value* centered = g.op("Sub", {x, g.op("ReduceMean", {x}, {{"axes", axes}})});
    Value* variance = g.op("ReduceMean", {g.op("Mul", {centered, centered})}, {{"axes", axes}});
    EXPECT_THAT(returning(g, g.op("Div", {centered, g.op("Sqrt", {g.op("Add", {variance, g.scalar(1.0F)})})})),
                IsLeftAloneBy("fuse_layer_normalization", HasSubstr("out of range")));
  }
}

TEST(FuseConsecutiveReduceUnsqueeze, LeavesAnUnknownOperatorThatIsNamedLikeAReduction) {
  GraphBuilder g;
  EXPECT_THAT(returning(g, g.op("Unsqueeze", {g.op("ReduceNoise", {}, {{"keepdims", 0}}), g.ints({0})})),
              IsLeftAloneBy("fuse_consecutive_reduce_unsqueeze"));
}

}  // namespace
}  // namespace isonnx::test
