#include "tests/lower/steps.hpp"

namespace isonnx::test {
namespace {

TEST(Lowering, FusesBatchNormResidualAndActivationIntoConv) {
  for (const int64_t groups : {1, 20}) {
    GraphBuilder g;
    Value* skip = conv(g, g.input<float>({"n", 3, "h", "w"}), {20, 3, 3, 3});
    Value* normal =
        g.op("BatchNormalization", {conv(g, skip, {20, 20 / groups, 3, 3}, groups), g.constant(noise({20}, 1)),
                                    g.constant(noise({20}, 2)), g.constant(noise({20}, 3)), g.constant(ramp({20}))});
    g.output(g.op("Clip", {g.op("Add", {skip, normal}), g.scalar(0.0F), g.scalar(6.0F)}));
    EXPECT_THAT(steps_of(g, {noise({2, 3, 9, 11})}),
                ElementsAre("Transpose", "Conv", "Conv+BatchNormalization+Add+Clip", "Transpose"));
  }
}

TEST(Lowering, LeavesThePlanesOfAShortConvThatStandsAlone) {
  const auto steps = [](const Shape& image, const std::function<Value*(GraphBuilder&, Value*)>& follow) {
    GraphBuilder g;
    Value* x = g.input(DataType::float32, {image.begin(), image.end()});
    g.output(follow(g, g.op("Relu", {conv(g, x, {32, 1, 3, 3}, 32)})));
    return steps_of(g, {noise(image)});
  };
  const auto nothing = [](GraphBuilder&, Value* x) { return x; };
  const auto another = [](GraphBuilder& g, Value* x) { return conv(g, x, {8, 32, 1, 1}); };
  const auto pixels = [](GraphBuilder& g, Value* x) { return transpose(g, x, {0, 2, 3, 1}); };
  EXPECT_THAT(steps({1, 32, 5, 30}, nothing), ElementsAre("Conv+Relu"));
  EXPECT_THAT(steps({1, 32, 5, 7}, nothing), ElementsAre("Transpose", "Conv+Relu", "Transpose"));
  EXPECT_THAT(steps({1, 32, 5, 30}, another), ElementsAre("Transpose", "Conv+Relu", "Conv", "Transpose"));
  EXPECT_THAT(steps({1, 32, 5, 30}, pixels), ElementsAre("Transpose", "Conv+Relu"));
}

TEST(Lowering, KeepsTheBitsOfASwish) {
  Tensor values = noise({3, 150});
  std::ranges::copy(std::array{-0.0F, 0.0F, -infinity, infinity, not_a_number, -100.0F, -200.0F, 90.0F, 1e-40F},
                    values.mutable_data<float>());
  GraphBuilder g;
  Value* x = g.input<float>({3, 150});
  Value* y = g.op("Neg", {x});
  g.output(g.op("Mul", {x, g.op("Sigmoid", {x})}));
  g.output(g.op("Abs", {g.op("Mul", {g.op("Sigmoid", {y}), y})}));
  const std::vector<Tensor> results = run_everywhere(g.model(), {values});
  EXPECT_THAT(results[0], Is(run_op("Mul", {values, run_op("Sigmoid", {values})})));
}

TEST(Lowering, FusesSinAndPowAndKeepsThemChannelsLast) {
  GraphBuilder g;
  Value* x = conv(g, g.input<float>({"n", 3, "length"}), {20, 3, 3});
  Value* wave = g.op("Sin", {g.op("Mul", {x, g.constant(noise({1, 20, 1}))})});
  Value* snake = g.op("Add", {x, g.op("Pow", {wave, g.scalar(2.0F)})});
  g.output(g.op("Atan", {g.op("Pow", {conv(g, snake, {4, 20, 3}), g.scalar(5.0F)})}));
  EXPECT_THAT(steps_of(g, {noise({2, 3, 37})}),
              ElementsAre("Transpose", "Conv+Mul+Sin+Pow+Add", "Conv+Pow+Atan", "Transpose"));
}

TEST(Lowering, StaysChannelsLastThroughANormalizationOfGroups) {
  for (const Shape& image : {Shape{2, 3, 37}, Shape{2, 3, 9, 70}}) {
    for (const int64_t groups : {1, 4, 0}) {
      GraphBuilder g(21);
      const auto weights = [&](int64_t out, int64_t in) {
        return image.size() == 3 ? Shape{out, in, 3} : Shape{out, in, 3, 3};
      };
      Value* wave = g.op("Sin", {conv(g, g.input(DataType::float32, {image.begin(), image.end()}), weights(20, 3))});
      const std::vector<Value*> operands = {wave, g.constant(noise({20}, 2)), g.constant(noise({20}, 3))};
      const std::string name = groups ? "GroupNormalization" : "InstanceNormalization";
      g.output(
          conv(g, g.op(name, operands, groups ? Attributes{{"num_groups", groups}} : Attributes()), weights(4, 20)));
      EXPECT_THAT(steps_of(g, {noise(image)}), ElementsAre("Transpose", "Conv+Sin", name, "Conv", "Transpose"));
    }
  }
}

TEST(Lowering, NeverTakesAnOperandOfTheTailForAZeroPoint) {
  GraphBuilder g;
  Value* x = g.input<std::uint8_t>({1, 2});
  Value* weights = g.constant(Tensor::of<std::int8_t>({1, 2, 3, 4, 5, 6, 7, 8}, {2, 4}));
  Value* sums = g.op("Cast", {g.op("MatMulInteger", {x, weights})}, {{"to", DataType::float32}});
  g.output(g.op("Add", {g.op("Mul", {sums, g.floats({2, 2, 2, 2})}), g.floats({1, 1, 1, 1})}));
  const Tensor bytes = Tensor::of<std::uint8_t>({1, 10}, {1, 2});
  EXPECT_THAT(steps_of(g, {bytes}), ElementsAre("MatMulInteger+Cast+Mul+Add"));
  EXPECT_THAT(run_everywhere(g.model(), {bytes})[0], Is(floats({103, 125, 147, 169}, {1, 4})));
}

TEST(Lowering, NeverLetsTheBoundOfAClipShapeItsResult) {
  const auto clipped = [](const std::vector<DeclaredDim>& x, const std::vector<DeclaredDim>& bound) {
    GraphBuilder g;
    Value* input = g.input(DataType::float32, x);
    g.output(g.op("Neg", {g.op("Clip", {input, g.input(DataType::float32, bound)})}));
    return g;
  };
  EXPECT_THAT(steps_of(clipped({3}, {1}), {floats({1, 2, 3}), floats({2})}), ElementsAre("Clip+Neg"));
  EXPECT_THAT(steps_of(clipped({}, {1}), {Tensor::scalar(1.0F), floats({2})}), ElementsAre("Clip", "Neg"));
  const Session session(clipped({3}, {"n"}).model());
  EXPECT_THROW(session.run({{"x0", floats({1, 2, 3})}, {"x1", floats({3, 2, 1})}}), Error);
}

TEST(Lowering, KeepsTheSignsOfZeroBoundsInAnEpilogue) {
  for (const auto& [low, high] :
       {std::pair(-0.0F, 1.0F), {-1.0F, 0.0F}, {-1.0F, -0.0F}, {2.0F, 1.0F}, {not_a_number, 1.0F}}) {
    GraphBuilder g;
    Value* product = g.op("MatMul", {g.input<float>({5, 1}), g.constant(floats({1, -1}, {1, 2}))});
    g.output(g.op("Clip", {product, g.scalar(low), g.scalar(high)}));
    EXPECT_THAT(steps_of(g, {floats({0, -3, 0.5, not_a_number, infinity}, {5, 1})}), ElementsAre("MatMul+Clip"));
  }
}

TEST(Lowering, KeepsTheBitsOfEachSpellingOfAHardSwish) {
  for (int spelling = 0; spelling < 12; ++spelling) {
    GraphBuilder g;
    const auto with = [&](const char* op_type, Value* x, float number) { return g.op(op_type, {x, g.scalar(number)}); };
    Value* x = conv(g, g.input<float>({1, 20, 5, 9}), {20, spelling % 2 ? 1 : 20, 3, 3}, spelling % 2 ? 20 : 1);
    if (spelling % 3 == 1) x = with("Add", with("Mul", x, -1.7F), 0.3F);
    if (spelling % 3 == 2) x = with("Mul", x, -0.0F);
    const auto clipped = [&](float offset) {
      return g.op("Clip", {with("Add", x, offset), g.scalar(0.0F), g.scalar(6.0F)});
    };
    Value* y = spelling < 3   ? g.op("HardSwish", {x})
               : spelling < 6 ? with("Div", g.op("Mul", {x, clipped(3)}), 6)
               : spelling < 9 ? g.op("Mul", {with("Div", clipped(3), 6), x})
                              : g.op("Mul", {x, clipped(-0.0F)});
    if (spelling % 4 == 1) y = with("Add", with("Mul", y, 0.9F), -0.1F);
    g.output(spelling % 4 == 2 ? g.op("Relu", {y}) : y);
    EXPECT_THAT(steps_of(g, {noise({1, 20, 5, 9})}),
                ElementsAre("Transpose", testing::StartsWith("Conv+"), "Transpose"))
        << spelling;
  }
}

TEST(Lowering, FusesAFormulaIntoConvTranspose) {
  for (const int64_t kernel : {2, 3}) {
    GraphBuilder g;
    Value* x = conv(g, g.input<float>({2, 3, 5, 9}), {6, 3, 1, 1});
    x = g.op("ConvTranspose", {x, g.constant(noise({6, 5, kernel, kernel})), g.constant(noise({5}))},
             {{"strides", {2, 2}}});
    g.output(g.op("PRelu", {g.op("Mul", {x, g.constant(noise({5, 1, 1}))}), g.constant(noise({5, 1, 1}, 2))}));
    EXPECT_THAT(steps_of(g, {noise({2, 3, 5, 9})}),
                ElementsAre("Transpose", "Conv", "ConvTranspose+Mul+PRelu", "Transpose"));
  }
}

TEST(Lowering, KeepsTheResidualOfADilatedDepthwiseConvInItsPlace) {
  GraphBuilder g;
  Value* x = conv(g, g.input<float>({1, 3, 4, 29}), {20, 3, 1, 1});
  Value* y = g.op("Conv", {x, g.constant(noise({20, 1, 3, 3}))},
                  {{"group", 20}, {"dilations", {2, 2}}, {"pads", {2, 2, 2, 2}}});
  g.output(g.op("Add", {x, y}));
  EXPECT_THAT(steps_of(g, {noise({1, 3, 4, 29})}), ElementsAre("Transpose", "Conv", "Conv+Add", "Transpose"));
}

TEST(Lowering, StaysChannelsLastThroughANetwork) {
  GraphBuilder g;
  Value* stem = g.op("MaxPool", {conv(g, g.input<float>({"n", 3, 12, 12}), {8, 3, 3, 3})}, {{"kernel_shape", {2, 2}}});
  Value* gate = g.op("Sigmoid", {conv(g, g.op("GlobalAveragePool", {stem}), {8, 8, 1, 1})});
  Value* joined = g.op("Concat", {g.op("Mul", {stem, gate}), stem}, {{"axis", 1}});
  Value* padded = g.op("Pad", {joined, g.ints({0, 0, 1, 0, 0, 0, 0, 2})}, {{"mode", "edge"}});
  const Node& halves = g.node("Split", {padded}, {{"axis", 1}, {"num_outputs", 2}}, 2);
  Value* sliced =
      g.op("Slice", {g.op("Sub", {halves.output(0), halves.output(1)}), g.ints({1}), g.ints({5}), g.ints({-1})});
  g.output(conv(g, g.op("Mul", {sliced, g.constant(noise({12, 1}))}), {4, 8, 1, 1}));
  EXPECT_THAT(steps_of(g, {noise({2, 3, 12, 12})}), ::testing::Contains("Transpose").Times(2));
}

TEST(Lowering, AFusedProductMayStillBeBroadcast) {
  GraphBuilder g;
  Value* product = g.op("MatMul", {g.input<float>({"m", 4}), g.constant(noise({4, 3}))});
  g.output(g.op("Relu", {g.op("Add", {product, g.input<float>({"n", 3})})}));
  EXPECT_THAT(steps_of(g, {noise({1, 4}), noise({5, 3})}), ElementsAre("MatMul+Add+Relu"));
  EXPECT_THAT(steps_of(g, {noise({1, 4}), noise({5, 3})}, &ProfileEntry::schedule), ElementsAre("blocks+formula"));
  EXPECT_THAT(steps_of(g, {noise({5, 4}), noise({1, 3})}, &ProfileEntry::schedule), ElementsAre("blocks"));
}

TEST(Lowering, LeavesOutAValueThatOthersRead) {
  GraphBuilder g;
  Value* shared = g.op("Exp", {g.op("Neg", {g.input<float>({70})})});
  g.output(g.op("Tanh", {g.op("Mul", {shared, shared})}));
  g.output(shared);
  EXPECT_THAT(steps_of(g, {noise({70})}), ElementsAre("Neg+Exp", "Mul+Tanh"));
}

TEST(Lowering, FusesRowReductionsWithTheirNeighbours) {
  GraphBuilder g(13);
  Value* x = g.input<float>({"rows", "columns"});
  Value* centred = g.op("Sub", {x, g.op("ReduceMean", {x}, {{"axes", {-1}}})});
  g.output(g.op("Div", {centred, g.op("Sqrt", {g.op("ReduceMax", {g.op("Abs", {centred})}, {{"axes", {1}}})})}));
  for (const Shape& shape : {Shape{37, 100}, {3, 2500}, {4, 1}})
    EXPECT_THAT(steps_of(g, {noise(shape)}), ElementsAre("ReduceMean+Sub+Abs+ReduceMax+Sqrt+Div"));
}

TEST(Lowering, KeepsAReductionOverOtherRowsApart) {
  GraphBuilder g(13);
  g.output(g.op("Add", {g.op("ReduceMean", {g.input<float>({4, 9})}, {{"axes", {-1}}}), g.input<float>({4, 5})}));
  EXPECT_THAT(steps_of(g, {noise({4, 9}), noise({4, 5})}), ElementsAre("ReduceMean", "Add"));
}

TEST(Lowering, RunsAttentionAsOneStep) {
  GraphBuilder g;
  Value* q = transpose(g, g.input<float>({"a", "s", 3, 8}), {0, 2, 1, 3});
  Value* k = transpose(g, g.input<float>({"b", "t", 3, 8}), {0, 2, 3, 1});
  Value* v = transpose(g, g.input<float>({"c", "t", 3, 16}), {0, 2, 1, 3});
  Value* scores =
      g.op("Add", {g.op("Div", {g.op("MatMul", {q, k}), g.scalar(3.0F)}), g.input<float>({"d", 1, 1, "t"})});
  Value* weights = g.op("Softmax", {scores});
  weights = g.op("Where", {g.op("IsNaN", {weights}), g.scalar(0.0F), weights});
  g.output(transpose(g, g.op("MatMul", {weights, v}), {0, 2, 1, 3}));
  // Batches of 1 broadcast, which takes the fallback.
  for (const Shape& batches : {Shape{2, 2, 2, 2}, {1, 1, 2, 1}, {1, 1, 1, 2}, {2, 1, 1, 1}}) {
    const std::vector<Tensor> inputs = {noise({batches[0], 50, 3, 8}, 1), noise({batches[1], 70, 3, 8}, 2),
                                        noise({batches[2], 70, 3, 16}, 3), noise({batches[3], 1, 1, 70}, 4)};
    EXPECT_THAT(steps_of(g, inputs), ElementsAre("MatMul+Div+Add+Softmax+IsNaN+Where+MatMul"));
    EXPECT_EQ(steps_of(g, inputs, &ProfileEntry::schedule)[0] == "rows", batches[0] == 2);
  }
}

TEST(Lowering, RunsALongChainAsOneStep) {
  GraphBuilder g;
  Value* x = g.op("Mul", {g.input<float>({"rows", "columns"}), g.input<float>({"a", "b"})});
  Value* gate = g.op("Clip", {g.op("Sub", {g.scalar(1.0F), x}), g.scalar(0.0F), g.scalar(2.0F)});
  Value* curve = g.op("Erf", {g.op("Div", {g.op("Mul", {x, x}), g.scalar(3.0F)})});
  g.output(g.op("Relu", {g.op("Div", {g.op("Max", {gate, curve}), g.op("Min", {x, curve})})}));
  for (const Shape& shape : {Shape{1, 7}, {9, 45}, {8, 64}, {3, 1000}}) {
    for (const Shape& other : {shape, Shape{1, shape[1]}, Shape{shape[0], 1}, Shape{1, 1}})
      EXPECT_THAT(steps_of(g, {noise(shape), noise(other, 2)}), ::testing::SizeIs(1));
  }
}

TEST(Lowering, GuardsAnArgMaxOfAMonotoneFunction) {
  GraphBuilder g;
  g.output(g.op("ArgMax", {g.op("Softmax", {g.input<float>({2, 3})})}, {{"axis", 1}}));
  EXPECT_THAT(steps_of(g, {floats({0, 1e-10F, -1, 1, 3, 2}, {2, 3})}), ElementsAre("Softmax+ArgMax"));
}

TEST(Lowering, CarriesTheLayoutThroughResizeAndConvTranspose) {
  GraphBuilder g;
  Value* wide = g.op("Resize", {conv(g, g.input<float>({1, 3, 5, 6}), {8, 3, 3, 3}), nullptr, g.floats({1, 1, 2, 2})});
  g.output(
      conv(g, g.op("ConvTranspose", {wide, g.constant(noise({8, 5, 3, 2}))}, {{"strides", {2, 2}}}), {2, 5, 1, 1}));
  EXPECT_THAT(steps_of(g, {noise({1, 3, 5, 6})}),
              ElementsAre("Transpose", "Conv", "Resize", "ConvTranspose", "Conv", "Transpose"));
}

TEST(Lowering, ReadsAMaskInAFormula) {
  GraphBuilder g;
  g.output(g.op("Neg", {g.op("Where", {g.input<bool>({3}), g.input<float>({2, 3}), g.scalar(-infinity)})}));
  EXPECT_THAT(steps_of(g, {Tensor::of<bool>({true, false, true}), noise({2, 3})}), ElementsAre("Where+Neg"));
}

TEST(Lowering, RunsLayersWithLargeImagesBetweenThemInBands) {
  GraphBuilder g;
  Value* skip = conv(g, g.input<float>({"n", 3, "h", "w"}), {8, 3, 3, 3});
  Value* wide = g.op("HardSwish", {conv(g, skip, {40, 8, 1, 1})});
  Value* narrow = conv(g, g.op("Relu", {conv(g, wide, {40, 1, 3, 3}, 40)}), {8, 40, 1, 1});
  g.output(g.op("Add", {narrow, skip}));
  for (const Shape& shape : {Shape{2, 3, 90, 31}, {1, 3, 5, 4}, {0, 3, 5, 4}}) {
    EXPECT_THAT(steps_of(g, {noise(shape)}),
                ElementsAre("Transpose", "Conv", "Conv+HardSwish>Conv+Relu>Conv+Add", "Transpose"));
  }
  EXPECT_EQ(steps_of(g, {noise({2, 3, 90, 31})}, &ProfileEntry::schedule)[2], "bands");
  EXPECT_EQ(steps_of(g, {noise({1, 3, 5, 4})}, &ProfileEntry::schedule)[2], "blocks+blocks+blocks");
}

TEST(Lowering, ChainsNoLayersOfSmallImagesOrLargeWeights) {
  for (const auto& [size, filters] : {std::pair(DeclaredDim(6), 8), {DeclaredDim("size"), 2000}}) {
    GraphBuilder g;
    g.output(conv(g, conv(g, g.input<float>({1, 3, size, size}), {8, 3, 1, 1}), {filters, 8, 3, 3}));
    EXPECT_THAT(steps_of(g, {noise({1, 3, 6, 6})}), ElementsAre("Transpose", "Conv", "Conv", "Transpose"));
  }
}

TEST(Lowering, LetsAFormulaInAChainEnlargeItsImage) {
  GraphBuilder g;
  Value* x = conv(g, g.input<float>({1, 3, "h", 4}), {5, 3, 1, 1});
  Value* other = conv(g, g.input<float>({1, 3, "g", 4}), {5, 3, 1, 1});
  g.output(g.op("Neg", {other}));
  g.output(g.op("Concat", {conv(g, g.op("Add", {x, other}), {2, 5, 3, 3}), other}, {{"axis", 1}}));
  EXPECT_THAT(steps_of(g, {noise({1, 3, 1, 4}), noise({1, 3, 6, 4})}), ::testing::Contains("Conv+Add>Conv>Concat"));
}

TEST(Lowering, WritesLayersStraightIntoAConcatOfChannels) {
  for (const int64_t axis : {1, 2}) {
    GraphBuilder g;
    Value* x = conv(g, g.input<float>({"n", 3, 7, 6}), {5, 3, 1, 1});
    Value* pooled = g.op("MaxPool", {x}, {{"kernel_shape", {3, 3}}, {"auto_pad", "SAME_UPPER"}});
    g.output(g.op("Concat", {g.op("Tanh", {conv(g, x, {5, 5, 3, 3})}), x, conv(g, x, {5, 1, 3, 3}, 5), pooled},
                  {{"axis", axis}}));
    EXPECT_THAT(steps_of(g, {noise({2, 3, 7, 6})}),
                ::testing::Contains(axis == 1 ? "Conv+Tanh|Conv|MaxPool>Concat" : "Concat"));
  }
}

TEST(Lowering, TransposesAConstantForSeveralReaders) {
  GraphBuilder g;
  Value* x = g.input<float>({1, 2, 3, 3});
  Value* shared = g.constant(noise({4, 3, 3}));
  g.output(conv(g, g.op("Add", {conv(g, x, {4, 2, 1, 1}), shared}), {2, 4, 1, 1}));
  g.output(conv(g, g.op("Mul", {conv(g, x, {4, 2, 3, 3}), shared}), {2, 4, 1, 1}));
  EXPECT_EQ(std::ranges::count(steps_of(g, {noise({1, 2, 3, 3})}), "Transpose"), 3);
}

TEST(Lowering, DoesNotTakeAModelsTransposeForItsOwn) {
  GraphBuilder g;
  Value* x = g.input<float>({1, 2, 3, 3});
  g.output(conv(g, x, {2, 2, 1, 1}));
  g.output(g.op("Transpose", {x}, {{"perm", {0, 2, 3, 1}}, {"__for_layout", 1}}));
  EXPECT_THAT(steps_of(g, {noise({1, 2, 3, 3})}), ElementsAre("Transpose", "Conv", "Transpose", "Transpose"));
}

}  // namespace
}  // namespace isonnx::test
