#include "tests/ops/reduce/definitions.hpp"

namespace isonnx::test {
namespace {

Tensor in_float64(const Tensor& x) { return run_op("Cast", {x}, {{"to", DataType::float64}}); }

// The graph that `build` makes of `x`, run node by node.
Tensor run_as_written(const Tensor& x, const std::function<Value*(GraphBuilder&, Value*)>& build) {
  GraphBuilder g;
  g.output(build(g, g.input(ValueType::tensor(x.type()))));
  return Session(g.model(), {.level = Level::none, .threads = 1}).run({{"x0", x}})[0];
}

Tensor softmax_in_steps(const Tensor& scores, const std::vector<int64_t>& axes, bool is_logarithm) {
  return run_as_written(scores, [&](GraphBuilder& g, Value* x) {
    Value* shifted = g.op("Sub", {x, g.op("ReduceMax", {x, g.ints(axes)})});
    Value* powers = g.op("Exp", {shifted});
    Value* sum = g.op("ReduceSum", {powers, g.ints(axes)});
    return is_logarithm ? g.op("Sub", {shifted, g.op("Log", {sum})}) : g.op("Div", {powers, sum});
  });
}

Tensor layer_norm_in_steps(const Tensor& input, const std::vector<int64_t>& axes, const Tensor& scale,
                           const Tensor& bias) {
  return run_as_written(input, [&](GraphBuilder& g, Value* x) {
    Value* centered = g.op("Sub", {x, g.op("ReduceMean", {x, g.ints(axes)})});
    Value* variance = g.op("ReduceMean", {g.op("Pow", {centered, g.scalar(2.0F)}), g.ints(axes)});
    Value* deviation = g.op("Sqrt", {g.op("Add", {variance, g.op("CastLike", {g.scalar(1e-5F), x})})});
    return g.op("Add", {g.op("Mul", {g.op("Div", {centered, deviation}), g.constant(scale)}), g.constant(bias)});
  });
}

TEST(Softmax, HasTheBitsOfItsStepsAlongAnyAxis) {
  for (const Tensor& x : {noise({3, 19, 37}), noise({1, 2, 2100}), in_float64(noise({2, 3, 20}))}) {
    for (const int64_t axis : {0, 1, -1}) {
      EXPECT_THAT(run_op("Softmax", {x}, {{"axis", axis}}), Is(softmax_in_steps(x, {axis}, false)));
      EXPECT_THAT(run_op("LogSoftmax", {x}, {{"axis", axis}}), Is(softmax_in_steps(x, {axis}, true)));
    }
  }
}

TEST(Softmax, SpansTheTrailingAxesBeforeOpset13) {
  const Tensor x = noise({2, 5, 7});
  EXPECT_THAT(run_op("Softmax", {x}, {}, 11), Is(softmax_in_steps(x, {1, 2}, false)));
}

TEST(Softmax, HandlesLargeAndMaskedScores) {
  EXPECT_THAT(run_op("Softmax", {floats({1e30F, 1e30F, -infinity, 5, -infinity, -infinity}, {3, 2})}),
              Is(floats({0.5F, 0.5F, 0, 1, not_a_number, not_a_number}, {3, 2})));
}

TEST(Softmax, TakesEmptyTensorsButNoScalar) {
  for (const char* op_type : {"Softmax", "Hardmax"}) {
    EXPECT_THAT(run_op(op_type, {ramp({2, 0})}), Is(ramp({2, 0})));
    EXPECT_THAT(run_op(op_type, {ramp({0, 2})}, {{"axis", 0}}), Is(ramp({0, 2})));
    EXPECT_THAT(error_of([&] { run_op(op_type, {Tensor::scalar(1.0F)}); }), HasSubstr("out of range for rank 0"));
  }
}

TEST(Hardmax, MarksTheFirstMaximum) {
  const Tensor x = floats({1, 7, 3, 7}, {1, 2, 2});
  EXPECT_THAT(run_op("Hardmax", {x}, {{"axis", 1}}), Is(floats({0, 1, 1, 0}, {1, 2, 2})));
  EXPECT_THAT(run_op("Hardmax", {x}, {}, 11), Is(floats({0, 1, 0, 0}, {1, 2, 2})));
}

TEST(LayerNormalization, HasTheBitsOfTheDecomposedExport) {
  for (const int64_t length : {1, 37, 1100}) {
    const Tensor x = noise({2, 3, length});
    const Tensor scale = noise({length}, 2);
    const Tensor bias = noise({3, 1}, 3);
    EXPECT_THAT(run_op("LayerNormalization", {x, scale, bias}), Is(layer_norm_in_steps(x, {-1}, scale, bias)));
    EXPECT_THAT(run_op("LayerNormalization", {x, scale, bias}, {{"axis", 1}}),
                Is(layer_norm_in_steps(x, {1, 2}, scale, bias)));
  }
}

TEST(LayerNormalization, GivesItsStatisticsWithoutChangingItsResult) {
  const Tensor x = floats({1, 5, 0, 8}, {2, 2});
  EXPECT_THAT(
      run_node("LayerNormalization", {x, floats({1, 3})}, {{"epsilon", 0.0F}}, 3),
      ElementsAre(Is(floats({-1, 3, -1, 3}, {2, 2})), Is(floats({3, 4}, {2, 1})), Is(floats({0.5F, 0.25F}, {2, 1}))));
  const std::vector<Tensor> inputs = {noise({3, 50}), noise({50}, 2)};
  EXPECT_THAT(run_node("LayerNormalization", inputs, {}, 3)[0], Is(run_op("LayerNormalization", inputs)));
}

TEST(LayerNormalization, ComputesInTheWiderOfItsInputAndStashTypes) {
  const Tensor x = noise({2, 30});
  const Tensor one = Tensor::scalar(1.0);
  const Tensor wide = layer_norm_in_steps(in_float64(x), {-1}, one, Tensor::scalar(-0.0));
  EXPECT_THAT(run_op("LayerNormalization", {in_float64(x), one}), Is(wide));
  EXPECT_THAT(run_op("LayerNormalization", {x, floats({1})}, {{"stash_type", DataType::float64}}),
              Is(run_op("Cast", {wide}, {{"to", DataType::float32}})));
}

TEST(LayerNormalization, RejectsAScaleThatWouldWidenTheInput) {
  EXPECT_THAT(error_of([] { run_op("LayerNormalization", {ramp({2, 1}), ramp({3})}); }),
              HasSubstr("does not broadcast"));
}

TEST(RMSNormalization, DividesByTheRootMeanSquare) {
  const Attributes exact = {{"epsilon", 0.0F}};
  EXPECT_THAT(run_op("RMSNormalization", {floats({1, -7}), floats({5, 10})}, exact),
              Is(floats({1.0F / 5 * 5, -7.0F / 5 * 10})));
  EXPECT_THAT(run_op("RMSNormalization", {floats({2, -2}), Tensor::scalar(3.0)}, exact),
              Is(Tensor::of<double>({3, -3})));
}

TEST(BatchNormalization, IsOneFusedMultiplyAdd) {
  const Tensor x = noise({2, 3, 21});
  const float scale[] = {0.3F, -1.7F, 2.1F};
  const float bias[] = {0.1F, 0.7F, -0.9F};
  const float mean[] = {1.3F, -0.2F, 0.6F};
  const float variance[] = {0.4F, 1.9F, 0};
  std::vector<float> expected;
  for (int64_t i = 0; i < x.count(); ++i) {
    const int64_t c = i / 21 % 3;
    const float s = scale[c] / std::sqrt(variance[c] + 1e-5F);
    expected.push_back(std::fma(x.data<float>()[i], s, std::fma(-mean[c], s, bias[c])));
  }
  const auto list = [](const float* values) { return Tensor::view(values, {3}); };
  EXPECT_THAT(run_op("BatchNormalization", {x, list(scale), list(bias), list(mean), list(variance)}),
              Is(floats(expected, x.shape())));
}

TEST(BatchNormalization, UsesAndReportsTheBatchStatisticsInTraining) {
  const std::vector<Tensor> inputs = {floats({1, 5}, {2, 1}), floats({2}), floats({1}), floats({7}), floats({8})};
  const Attributes settings = {{"epsilon", 0.0F}, {"momentum", 0.5F}, {"training_mode", 1}};
  EXPECT_THAT(run_node("BatchNormalization", inputs, settings, 3),
              ElementsAre(Is(floats({-1, 3}, {2, 1})), Is(floats({5})), Is(floats({6}))));
}

TEST(BatchNormalization, HasStatisticsPerElementWithoutSpatial) {
  const auto pair = [](float a, float b) { return floats({a, b}, {1, 2}); };
  EXPECT_THAT(run_op("BatchNormalization", {ramp({2, 1, 2}), pair(1, 2), pair(0, 10), pair(0, 1), pair(1, 4)},
                     {{"spatial", 0}, {"epsilon", 0.0F}}, 7),
              Is(floats({0, 10, 2, 12}, {2, 1, 2})));
}

TEST(BatchNormalization, RejectsParametersOfTheWrongLength) {
  EXPECT_THAT(
      error_of([] { run_op("BatchNormalization", {ramp({1, 3}), ramp({3}), ramp({3}), ramp({2}), ramp({3})}); }),
      HasSubstr("input 3 must have shape [3]"));
}

TEST(InstanceNormalization, IsALayerNormalizationOfEachPlane) {
  const Tensor x = noise({2, 3, 4, 5});
  const Tensor scale = noise({3}, 2);
  const Tensor bias = noise({3}, 3);
  EXPECT_THAT(run_op("InstanceNormalization", {x, scale, bias}),
              Is(layer_norm_in_steps(x, {2, 3}, scale.reshaped({3, 1, 1}), bias.reshaped({3, 1, 1}))));
}

TEST(GroupNormalization, ScalesChannelsFromOpset21AndGroupsBefore) {
  const Tensor x = noise({2, 3, 2, 5});
  for (const int64_t per_group : {2, 1}) {
    const Tensor scale = noise({3, per_group, 1}, 2);
    const Tensor bias = noise({3, per_group, 1}, 3);
    const Shape flat = {scale.count()};
    EXPECT_THAT(run_op("GroupNormalization", {x.reshaped({2, 6, 5}), scale.reshaped(flat), bias.reshaped(flat)},
                       {{"num_groups", 3}}, per_group == 2 ? 21 : 18),
                Is(layer_norm_in_steps(x, {2, 3}, scale, bias).reshaped({2, 6, 5})));
  }
}

TEST(GroupNormalization, RejectsGroupsThatDoNotDivideTheChannels) {
  EXPECT_THAT(error_of([] { run_op("GroupNormalization", {ramp({1, 3}), ramp({3}), ramp({3})}, {{"num_groups", 2}}); }),
              HasSubstr("do not divide"));
}

TEST(LpNormalization, LeavesALineOfZerosAsItIs) {
  const Tensor x = floats({3, -4, 0, 0}, {2, 2});
  EXPECT_THAT(run_op("LpNormalization", {x}), Is(floats({0.6F, -0.8F, 0, 0}, {2, 2})));
  EXPECT_THAT(run_op("LpNormalization", {x}, {{"p", 1}, {"axis", 0}}), Is(floats({1, -1, 0, 0}, {2, 2})));
}

TEST(MeanVarianceNormalization, StaysAccurateFarFromZero) {
  EXPECT_THAT(run_op("MeanVarianceNormalization", {floats({65535, 65537})}, {{"axes", {0}}}), Is(floats({-1, 1})));
}

TEST(LRN, ReachesFurtherUpThanDownWithAnEvenSize) {
  const Tensor x = floats({1, 2, 3}, {1, 3, 1});
  EXPECT_THAT(run_op("LRN", {x}, {{"size", 2}, {"alpha", 2.0F}, {"beta", 1.0F}}),
              Is(floats({1.0F / 6, 2.0F / 14, 3.0F / 10}, {1, 3, 1})));
  EXPECT_THAT(run_op("LRN", {x}, {{"size", 100}, {"alpha", 100.0F}, {"bias", 2.0F}}),
              Is(floats({0.125F, 0.25F, 0.375F}, {1, 3, 1})));
}

TEST(NegativeLogLikelihoodLoss, AveragesByTheWeightsOfLabelsThatCount) {
  const std::vector<Tensor> inputs = {floats({-1, -2, -3, -4, -5, -6}, {3, 2}), ints({1, -100, 0}), floats({1, 3})};
  const auto loss = [&](const char* reduction) {
    return run_op("NegativeLogLikelihoodLoss", inputs, {{"ignore_index", -100}, {"reduction", reduction}});
  };
  EXPECT_THAT(loss("none"), Is(floats({6, 0, 5})));
  EXPECT_THAT(loss("sum"), Is(Tensor::scalar(11.0F)));
  EXPECT_THAT(loss("mean"), Is(Tensor::scalar(2.75F)));
}

TEST(SoftmaxCrossEntropyLoss, IsTheLikelihoodLossOfLogSoftmax) {
  const Tensor scores = noise({2, 5, 3});
  const Tensor labels = Tensor::of<std::int32_t>({0, 4, 2, 1, 1, 3}, {2, 3});
  const Tensor logs = run_op("LogSoftmax", {scores}, {{"axis", 1}});
  EXPECT_THAT(run_node("SoftmaxCrossEntropyLoss", {scores, labels}, {}, 2),
              ElementsAre(Is(run_op("NegativeLogLikelihoodLoss", {logs, labels})), Is(logs)));
}

TEST(SoftmaxCrossEntropyLoss, RejectsALabelThatIsNoClass) {
  EXPECT_THAT(error_of([] { run_op("SoftmaxCrossEntropyLoss", {ramp({1, 3}), ints({3})}); }),
              HasSubstr("label 3 is out of range for 3 classes"));
}

// The windows hold 2^36 terms, and would take a minute.
TEST(LRN, StopsInsideWideWindows) {
  EXPECT_TRUE(stops_at_deadline("LRN", {Tensor::zeros(DataType::float32, {1, 1 << 18, 1})}, {{"size", 1 << 19}}));
}

TEST(LayerNormalization, RunsAsOnnxRuntimesOptimizersWriteIt) {
  const std::vector<Tensor> inputs = {noise({3, 8}), noise({8}, 2)};
  const Tensor expected = run_op("LayerNormalization", inputs);
  EXPECT_THAT(run_op("LayerNormalization", inputs, {}, 11), Is(expected));
  EXPECT_THAT(run_op("LayerNormalization", inputs, {{"stash_type", 0}}), Is(expected));
}

TEST(MeanVarianceNormalization, AddsItsEpsilonToTheDeviation) {
  EXPECT_THAT(run_op("MeanVarianceNormalization", {floats({1, 3})}, {{"axes", {0}}, {"epsilon", 3.0F}}),
              Is(floats({-0.25, 0.25})));
}

}  // namespace
}  // namespace isonnx::test
