// Passes around Conv, Gemm and MatMul.

#include "tests/passes/algebra/pass_test.hpp"

namespace isonnx::test {
namespace {

using enum DataType;

Model padded_conv(Attributes attributes, float value = 0, std::vector<DeclaredDim> shape = {1, 2, 5, 6}) {
  GraphBuilder g;
  Value* padded = g.op("Pad", {g.input(float32, std::move(shape)), g.ints({0, 0, 4, 1, 0, 0, 0, 2}), g.scalar(value)});
  return returning(g, g.op("Conv", {padded, g.input<float>({3, 2, 3, 2})}, std::move(attributes)));
}

TEST(FusePadIntoConv, AddsZerosToThePaddingThatTheConvHas) {
  const auto is_fused = IsRewrittenBy("fuse_pad_into_conv", ElementsAre("Conv"));
  EXPECT_THAT(padded_conv({{"pads", {1, 0, 2, 1}}, {"dilations", {2, 1}}}), is_fused);
  EXPECT_THAT(padded_conv({{"auto_pad", "VALID"}}, -0.0F), is_fused);
  EXPECT_THAT(padded_conv({}, 0, {1, 2, 0, 6}), is_fused);
  EXPECT_THAT(padded_conv({{"auto_pad", "SAME_UPPER"}, {"strides", {2, 2}}}), is_fused);
  EXPECT_THAT(padded_conv({{"auto_pad", "SAME_LOWER"}, {"dilations", {1, 3}}}, 0, {"n", 2, "h", "w"}), is_fused);
}

TEST(FusePadIntoConv, KeepsOtherValuesAndPaddingThatDependsOnTheSize) {
  EXPECT_THAT(padded_conv({}, 1), IsLeftAloneBy("fuse_pad_into_conv", HasSubstr("not zero")));
  EXPECT_THAT(padded_conv({{"auto_pad", "SAME_UPPER"}, {"strides", {2, 2}}}, 0, {1, 2, "h", 6}),
              IsLeftAloneBy("fuse_pad_into_conv", HasSubstr("input's size")));
}

// A product with four output channels, and for a convolution four columns too.
struct Layer {
  std::string op_type = "Conv";
  bool has_bias = false;
  DataType type = float32;
  Attributes attributes{};

  bool is_convolution() const { return op_type.starts_with("Conv"); }
  Shape per_channel() const { return is_convolution() ? Shape{4, 1, 1} : Shape{4}; }

  Value* add_to(GraphBuilder& g) const {
    const bool is_transposed = !attributes.empty() && attributes[0].name == "transB";
    const Shape weights = op_type == "Conv"            ? Shape{4, 3, 2, 1}
                          : op_type == "ConvTranspose" ? Shape{6, 2, 2, 1}
                          : is_transposed              ? Shape{4, 6}
                                                       : Shape{6, 4};
    Value* x = is_convolution() ? g.input(type, {"n", 6, 3, 4}) : g.input(type, {"n", 6});
    std::vector<Value*> inputs = {x, constant_as(g, type, noise(weights))};
    if (has_bias) inputs.push_back(constant_as(g, type, noise({4}, 2)));
    return g.op(op_type, inputs, is_convolution() ? Attributes{{"group", 2}} : attributes);
  }

  Model followed_by(const std::string& next, const Tensor& operand) const {
    GraphBuilder g;
    return returning(g, g.op(next, {add_to(g), constant_as(g, type, operand)}));
  }

  Model normalized(float least_variance = 0.5F) const {
    GraphBuilder g;
    return returning(g, g.op("BatchNormalization",
                             {add_to(g), g.constant(noise({4}, 3)), g.constant(noise({4}, 4)),
                              g.constant(noise({4}, 5)), g.floats({least_variance, 1, 2, 3})},
                             {{"epsilon", 0.25}}));
  }
};

const std::vector<Layer>& layers_with_biases() {
  static const std::vector<Layer> layers = {{"Conv", true},
                                            {"ConvTranspose", true},
                                            {"Gemm", true, float32, {{"alpha", 0.5}, {"beta", 3.0}}},
                                            {"Gemm", true, float32, {{"transB", 1}, {"beta", 0.0}}}};
  return layers;
}

constexpr const char* bias_pass = "fuse_add_bias_into_conv";

TEST(FuseAddBiasIntoConv, MakesAFirstBiasExactly) {
  for (const char* op_type : {"Conv", "ConvTranspose", "Gemm"}) {
    const Layer layer{op_type};
    EXPECT_THAT(layer.followed_by("Add", noise(layer.per_channel())), IsRewrittenBy(bias_pass, ElementsAre(op_type)));
    EXPECT_THAT(layer.followed_by("Sub", noise({})), IsRewrittenBy(bias_pass, ElementsAre(op_type)));
  }
}

TEST(FuseAddBiasIntoConv, NeedsRelaxedForASecondBiasOrForHalves) {
  for (const Layer& layer : layers_with_biases()) {
    const Model model = layer.followed_by("Add", noise(layer.per_channel()));
    EXPECT_THAT(model, IsLeftAloneBy(bias_pass, HasSubstr("two biases")));
    EXPECT_THAT(model, IsRewrittenBy(bias_pass, ElementsAre(layer.op_type), Level::relaxed));
  }
  const Model in_halves = Layer{.type = float16}.followed_by("Add", noise({1, 4, 1, 1}));
  EXPECT_THAT(in_halves, IsLeftAloneBy(bias_pass, HasSubstr("rounded before")));
  EXPECT_THAT(in_halves, IsRewrittenBy(bias_pass, ElementsAre("Conv"), Level::relaxed));
}

TEST(FuseAddBiasIntoConv, KeepsAConstantAlongAnotherAxis) {
  for (const Shape& shape : {Shape{4}, Shape{4, 1, 1, 1}, Shape{4, 1, 4}, Shape{1, 1, 1, 1, 1}})
    EXPECT_THAT(Layer().followed_by("Add", noise(shape)),
                IsLeftAloneBy(bias_pass, HasSubstr("each channel"), Level::relaxed));
}

TEST(FuseMulIntoConv, ScalesWeightsAndBias) {
  std::vector<Layer> layers = layers_with_biases();
  layers.push_back({"MatMul"});
  for (const Layer& layer : layers) {
    const auto is_fused = IsRewrittenBy("fuse_mul_into_conv", ElementsAre(layer.op_type), Level::relaxed);
    EXPECT_THAT(layer.followed_by("Mul", noise(layer.per_channel())), is_fused);
    EXPECT_THAT(layer.followed_by("Div", floats({3})), is_fused);
    EXPECT_THAT(layer.followed_by("Mul", floats({3})), IsLeftAloneBy("fuse_mul_into_conv"));
    EXPECT_THAT(layer.followed_by("Div", floats({0})),
                IsLeftAloneBy("fuse_mul_into_conv", HasSubstr("finite"), Level::relaxed));
  }
}

TEST(FuseBnIntoConv, FoldsTheStatisticsOnlyWhenRelaxed) {
  std::vector<Layer> layers = layers_with_biases();
  layers.emplace_back();
  for (const Layer& layer : layers) {
    EXPECT_THAT(layer.normalized(), IsRewrittenBy("fuse_bn_into_conv", ElementsAre(layer.op_type), Level::relaxed));
    EXPECT_THAT(layer.normalized(), IsLeftAloneBy("fuse_bn_into_conv"));
  }
  EXPECT_THAT(Layer().normalized(-1), IsLeftAloneBy("fuse_bn_into_conv", HasSubstr("finite"), Level::relaxed));
}

TEST(FuseBnIntoConv, LeavesOtherReadersOfTheWeightsAndOfTheOutputAlone) {
  const auto model = [](int64_t channels, bool returns_raw_output) {
    GraphBuilder g;
    Value* x = g.input<float>({1, channels, 2});
    Value* weights = g.constant(noise({channels, channels, 1}));
    Value* numbers = g.constant(ramp({channels}));
    Value* raw = g.op("Conv", {x, weights});
    g.output(returns_raw_output ? raw : g.op("Conv", {x, weights}));
    return returning(g, g.op("BatchNormalization", {raw, numbers, numbers, numbers, numbers}));
  };
  const char* pass = "fuse_bn_into_conv";
  EXPECT_THAT(model(3, false), IsRewrittenBy(pass, ElementsAre("Conv", "Conv"), Level::relaxed));
  EXPECT_THAT(model(200, false), IsLeftAloneBy(pass, HasSubstr("shared"), Level::relaxed));
  EXPECT_THAT(model(3, true), IsLeftAloneBy(pass, HasSubstr("needed too"), Level::relaxed));
}

Model matmul_add(std::vector<DeclaredDim> x, std::vector<DeclaredDim> addend, DataType type = float32) {
  GraphBuilder g;
  Value* product = g.op("MatMul", {g.input(type, std::move(x)), g.input(type, {300, 4})});
  return returning(g, g.op("Add", {g.op("Neg", {g.input(type, std::move(addend))}), product}));
}

TEST(FuseMatmulAddBiasIntoGemm, MakesAGemmOfMatrices) {
  const char* pass = "fuse_matmul_add_bias_into_gemm";
  EXPECT_THAT(matmul_add({"n", 300}, {4}), IsRewrittenBy(pass, ElementsAre("Neg", "Gemm")));
  EXPECT_THAT(matmul_add({3, 300}, {3, 1}, float64), IsRewrittenBy(pass, ElementsAre("Neg", "Gemm")));
  EXPECT_THAT(matmul_add({2, 3, 300}, {4}), IsLeftAloneBy(pass, ""));
  EXPECT_THAT(matmul_add({"n", 300}, {3, 4}), IsLeftAloneBy(pass, HasSubstr("broadcast")));
  EXPECT_THAT(matmul_add({3, 300}, {4}, float16), IsLeftAloneBy(pass, HasSubstr("rounded before")));
  EXPECT_THAT(matmul_add({3, 300}, {4}, int32), IsLeftAloneBy(pass, HasSubstr("for int32")));
}

TEST(FuseTransposeIntoGemm, TakesOnlyATransposeThatSwapsTheAxes) {
  const auto model = [](const Attributes& perm) {
    GraphBuilder g;
    Value* a = g.op("Transpose", {g.input<float>({3, 3})}, perm);
    Value* b = g.op("Transpose", {g.constant(noise({3, 3}))}, perm);
    return returning(g, g.op("Gemm", {a, b}, {{"transB", 1}}));
  };
  EXPECT_THAT(model({}), IsRewrittenBy("fuse_transpose_into_gemm", ElementsAre("Gemm")));
  EXPECT_THAT(model({{"perm", {1, 0}}}), IsRewrittenBy("fuse_transpose_into_gemm", ElementsAre("Gemm")));
  EXPECT_THAT(model({{"perm", {0, 1}}}), IsLeftAloneBy("fuse_transpose_into_gemm"));
}

Model projections(int count, int opset) {
  GraphBuilder g(opset);
  Value* x = g.input<float>({"n", 2, 5});
  for (int i = 0; i < count; ++i) {
    Value* product = g.op("MatMul", {x, g.constant(noise({5, 2 + i}, i))});
    g.output(g.op("Neg", {i == 1 ? product : g.op("Add", {g.constant(noise({2 + i})), product})}));
  }
  return g.model();
}

TEST(FuseQkv, JoinsThreeProjectionsWithTheirBiases) {
  for (const int opset : {9, 13, 18})
    EXPECT_THAT(projections(3, opset),
                IsRewrittenBy("fuse_qkv", ElementsAre("MatMul", "Add", "Split", "Neg", "Neg", "Neg")));
  EXPECT_THAT(projections(2, 18), IsLeftAloneBy("fuse_qkv"));
}

TEST(FuseQkv, CopiesNoWeightsForASession) {
  Model model = projections(3, 18);
  const Session session(model);
  EXPECT_EQ(std::ranges::count(session.report().applied, "fuse_qkv", &Report::Entry::pass), 0);
}

TEST(AdjustSliceAndMatmul, MultipliesFirstUnlessTheSummedAxisIsCut) {
  const auto model = [](int64_t axis, int64_t depth) {
    GraphBuilder g;
    Value* rows = g.op("Slice", {g.constant(noise({5, 4})), g.ints({0}), g.input<int64_t>({1}), g.ints({axis})});
    return returning(g, g.op("MatMul", {rows, g.constant(noise({depth, 3}))}));
  };
  EXPECT_THAT(model(0, 4), IsRewrittenBy("adjust_slice_and_matmul", ElementsAre("Slice")));
  EXPECT_THAT(model(-1, 2), IsLeftAloneBy("adjust_slice_and_matmul", HasSubstr("summed over")));
}

Model einsum(const char* equation, std::vector<DeclaredDim> a, std::vector<DeclaredDim> b) {
  GraphBuilder g;
  return returning(
      g, g.op("Einsum", {g.input(float32, std::move(a)), g.input(float32, std::move(b))}, {{"equation", equation}}));
}

TEST(ReplaceEinsumWithMatmul, TakesProductsOfMatrices) {
  const char* pass = "replace_einsum_with_matmul";
  EXPECT_THAT(einsum("bhij, bhjd -> bhid", {"n", 2, 3, 300}, {"n", 2, 300, 4}),
              IsRewrittenBy(pass, ElementsAre("MatMul")));
  EXPECT_THAT(einsum("...id,...jd->...ij", {2, 3, 5}, {1, 4, 5}),
              IsRewrittenBy(pass, ElementsAre("Transpose", "MatMul")));
  EXPECT_THAT(einsum("bki,kj->bij", {2, 5, 3}, {5, 4}), IsRewrittenBy(pass, ElementsAre("Transpose", "MatMul")));
  EXPECT_THAT(einsum("ik,kj->ji", {3, 3}, {3, 3}), IsLeftAloneBy(pass, HasSubstr("no product")));
  EXPECT_THAT(einsum("bik,bkj->ij", {3, 3, 3}, {3, 3, 3}), IsLeftAloneBy(pass, HasSubstr("no product")));
  EXPECT_THAT(einsum("ik,kj->ij", {3, 1}, {3, 3}), IsLeftAloneBy(pass, HasSubstr("broadcast")));
}

TEST(FuseAddBiasIntoConv, MakesNoLargeBiasFromSmallConstants) {
  GraphBuilder fed;
  Value* product = fed.op("Gemm", {fed.input<float>({1, 1}), fed.input<float>({1, 1 << 20})});
  EXPECT_THAT(returning(fed, fed.op("Add", {product, fed.scalar(1.0F)})), IsLeftAloneBy("fuse_add_bias_into_conv"));

  GraphBuilder g;
  product = g.op("Gemm", {g.input<float>({"m", 1}), g.constant(noise({1, 1000})), g.constant(noise({1000, 1}))});
  EXPECT_THAT(returning(g, g.op("Add", {product, g.scalar(1.0F)})),
              IsLeftAloneBy("fuse_add_bias_into_conv", HasSubstr("would broadcast"), Level::relaxed));
}

}  // namespace
}  // namespace isonnx::test
