#include "tests/support/calculator.hpp"

namespace isonnx::test {
namespace {

TEST(FusedConv, AddsItsFourthInputBeforeTheActivation) {
  const auto run = [](const Attributes& attributes) {
    return run_op("com.microsoft.FusedConv",
                  {floats({-4, 1, 9}, {1, 1, 3}), floats({2}, {1, 1, 1}), floats({1}), floats({-1, 0, 1}, {1, 1, 3})},
                  attributes);
  };
  EXPECT_THAT(run({}), Is(floats({-8, 3, 20}, {1, 1, 3})));
  EXPECT_THAT(run({{"activation", "Clip"}, {"activation_params", {0.0, 6.0}}}), Is(floats({0, 3, 6}, {1, 1, 3})));
  EXPECT_THAT(run({{"activation", "HardSigmoid"}, {"activation_params", {0.125, 0.25}}}),
              Is(floats({0, 0.625, 1}, {1, 1, 3})));
  EXPECT_THAT(error_of([&] { run({{"activation", "Clip"}}); }), HasSubstr("Clip takes 2 numbers"));
  EXPECT_THAT(error_of([&] { run({{"activation", "Cos"}}); }), HasSubstr("'Cos' is not supported"));
}

TEST(FusedGemm, HandsItsParametersToTheActivation) {
  const Tensor a = noise({3, 4}, 1);
  const Tensor b = noise({5, 4}, 2);
  const Tensor product = calculate("Gemm", {a, b, noise({5})}, {{"transB", 1}, {"beta", 2.0}});
  EXPECT_THAT(
      run_op(
          "com.microsoft.FusedGemm", {a, b, noise({5})},
          {{"transB", 1}, {"beta", 2.0}, {"activation", "Selu"}, {"activation_alpha", 0.5}, {"activation_gamma", 3.0}}),
      Is(calculate("Selu", {product}, {{"alpha", 0.5}, {"gamma", 3.0}})));
}

TEST(FusedMatMul, RoundsHalvesOnce) {
  const Tensor a = as_type(noise({9, 7}, 1), DataType::float16);
  const Tensor b = as_type(noise({9, 5}, 2), DataType::float16);
  const Tensor product =
      calculate("MatMul", {transposed(as_type(a, DataType::float32), {1, 0}), as_type(b, DataType::float32)});
  for (const char* op_type : {"com.microsoft.FusedMatMul", "com.microsoft.TransposeMatMul"})
    EXPECT_THAT(run_op(op_type, {a, b}, {{"transA", 1}, {"alpha", 0.3}}),
                Is(as_type(calculate("Mul", {product, floats({0.3F})}), DataType::float16)));
}

TEST(GemmFastGelu, IsAProductAndFastGelu) {
  EXPECT_THAT(run_op("com.microsoft.GemmFastGelu", {noise({2, 3}), noise({3, 4}), noise({4})}),
              Is(run_op("com.microsoft.FastGelu", {calculate("MatMul", {noise({2, 3}), noise({3, 4})}), noise({4})})));
}

TEST(Inverse, PivotsInEachMatrix) {
  EXPECT_THAT(run_op("com.microsoft.Inverse", {floats({1, 2, 2, 2, 4, 1, 2, 1}, {2, 2, 2})}),
              Is(floats({-1, 1, 1, -0.5, 0.5, -0.5, -1, 2}, {2, 2, 2})));
  EXPECT_THAT(run_op("com.microsoft.Inverse", {floats({0}, {1, 1})}), Is(floats({infinity}, {1, 1})));
  EXPECT_THAT(run_op("com.microsoft.Inverse", {floats({}, {3, 0, 0})}), Is(floats({}, {3, 0, 0})));
  EXPECT_THAT(error_of([] { run_op("com.microsoft.Inverse", {ramp({2, 3})}); }), HasSubstr("square matrices"));
}

TEST(Forerunners, MeanWhatTheStandardOperatorsDo) {
  const Tensor x = floats({1, 2, 3, 4}, {2, 2});
  EXPECT_THAT(run_op("com.microsoft.Trilu", {x}, {{"upper", 0}}, 11), Is(floats({1, 0, 3, 4}, {2, 2})));
  EXPECT_THAT(run_op("com.microsoft.GridSample", {x.reshaped({1, 1, 2, 2}), floats({0, 0}, {1, 1, 1, 2})},
                     {{"mode", "bilinear"}}, 11),
              Is(floats({2.5}, {1, 1, 1, 1})));
  EXPECT_THAT(run_op("com.microsoft.GatherND", {x, Tensor::of<std::int32_t>({1, 0}, {1, 2})}), Is(floats({3})));
  EXPECT_THAT(run_op("com.microsoft.ExpandDims", {x, Tensor::scalar<std::int32_t>(-1)}), Is(x.reshaped({2, 2, 1})));
  EXPECT_THAT(run_op("com.microsoft.Range", {floats({2}), floats({5})}), Is(floats({2, 3, 4})));
  EXPECT_THAT(run_op("com.microsoft.Pad", {floats({1}), ints({1, 2}, {1, 2}), floats({7})}), Is(floats({7, 1, 7, 7})));
  EXPECT_THAT(run_op("SimplifiedLayerNormalization", {x, floats({2, 3})}, {{"epsilon", 0.5}}, 14),
              Is(calculate("RMSNormalization", {x, floats({2, 3})}, {{"epsilon", 0.5}})));
}

TEST(Experimental, FunctionsOfOneInput) {
  const Tensor x = floats({-1, 0.5, 2});
  const Attributes both = {{"alpha", 2.0}, {"beta", 4.0}};
  const auto stretched = [](const char* op_type) {
    return calculate("Mul", {calculate(op_type, {floats({-4, 2, 8})}), floats({2})});
  };
  EXPECT_THAT(run_op("Affine", {x}, both, 8), Is(floats({2, 5, 8})));
  EXPECT_THAT(run_op("Scale", {x}, {{"scale", 3.0}}, 8), Is(floats({-3, 1.5, 6})));
  EXPECT_THAT(run_op("ScaledTanh", {x}, both, 8), Is(stretched("Tanh")));
  EXPECT_THAT(run_op("ParametricSoftplus", {x}, both, 8), Is(stretched("Softplus")));
  EXPECT_THAT(run_op("ThresholdedRelu", {x}, {}, 8), Is(floats({0, 0, 2})));
  EXPECT_THAT(run_op("DynamicSlice", {x, ints({1}), ints({-1})}, {}, 9), Is(floats({0.5})));
}

TEST(Experimental, ImageScalerAndMeanVarianceNormalizationGoByChannel) {
  const Tensor x = floats({1, 3, 5, 7}, {1, 2, 1, 2});
  EXPECT_THAT(run_op("ImageScaler", {x}, {{"scale", 2.0}, {"bias", {1.0, -1.0}}}, 8),
              Is(floats({3, 7, 9, 13}, x.shape())));
  EXPECT_THAT(error_of([&] { run_op("ImageScaler", {x}, {{"bias", {1.0, 2.0, 3.0}}}, 8); }),
              HasSubstr("must have shape"));
  EXPECT_THAT(run_op("MeanVarianceNormalization", {x}, {}, 8), Is(floats({-1, 1, -1, 1}, x.shape())));
  EXPECT_THAT(run_op("MeanVarianceNormalization", {x}, {{"across_channels", 1}, {"normalize_variance", 0}}, 8),
              Is(floats({-3, -1, 1, 3}, x.shape())));
}

TEST(Experimental, CropTakesABorderOrASize) {
  const auto crop = [](const Attributes& attributes) { return run_op("Crop", {ramp({1, 1, 3, 4})}, attributes, 8); };
  EXPECT_THAT(crop({{"border", {1, 0, 2, 1}}}), Is(floats({1, 5}, {1, 1, 2, 1})));
  EXPECT_THAT(crop({{"border", {1, 2, 0, 0}}, {"scale", {1, 2}}}), Is(floats({9, 10}, {1, 1, 1, 2})));
  EXPECT_THAT(error_of([&] { crop({{"border", {3, 0, 2, 0}}}); }), HasSubstr("Crop node"));
  EXPECT_THAT(error_of([&] { crop({{"border", {3, 0, 0, 0}}, {"scale", {1, 2}}}); }), HasSubstr("out of range"));
}

}  // namespace
}  // namespace isonnx::test
