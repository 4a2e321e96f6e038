#include "tests/support/calculator.hpp"

namespace isonnx::test {
namespace {

using std::int8_t;
using std::uint8_t;

Tensor step(float scale) { return Tensor::scalar(scale); }
Tensor level(uint8_t zero_point) { return Tensor::scalar(zero_point); }
Tensor unsigned_bytes(const std::vector<uint8_t>& values, Shape shape) { return Tensor::of(values, std::move(shape)); }
Tensor signed_bytes(const std::vector<int8_t>& values, Shape shape) { return Tensor::of(values, std::move(shape)); }
Tensor some_bytes(const Shape& shape, std::uint64_t seed) {
  return calculate("QuantizeLinear", {noise(shape, seed), step(0.02F), Tensor::scalar<int8_t>(0)});
}

TEST(MatMulIntegerToFloat, ScalesEachColumnAndAddsTheBias) {
  const std::vector<Tensor> inputs = {unsigned_bytes({3, 5}, {1, 2}),
                                      signed_bytes({1, 2, 3, -4}, {2, 2}),
                                      step(0.5),
                                      floats({1, 2}),
                                      level(1),
                                      signed_bytes({0, 1}, {2}),
                                      floats({100, 200})};
  EXPECT_THAT(run_op("com.microsoft.MatMulIntegerToFloat", inputs), Is(floats({107, 182}, {1, 2})));
}

TEST(DynamicQuantizeMatMul, EqualsTheGraphThatItReplaces) {
  const Tensor x = noise({2, 3, 9});
  const Tensor w = some_bytes({9, 5}, 2);
  const std::vector<Tensor> q = run_node("DynamicQuantizeLinear", {x}, {}, 3);
  const Tensor sums = as_type(calculate("MatMulInteger", {q[0], w, q[2]}), DataType::float32);
  EXPECT_THAT(run_op("com.microsoft.DynamicQuantizeMatMul", {x, w, noise({5})}),
              Is(calculate("Mul", {sums, calculate("Mul", {q[1], noise({5})})})));
}

TEST(QGemm, GivesBytesOrFloats) {
  std::vector<Tensor> inputs = {unsigned_bytes({3, 5}, {2, 1}),      step(0.5),      level(1),
                                signed_bytes({1, 3, 2, -4}, {2, 2}), floats({1, 2}), signed_bytes({0, 1}, {2}),
                                Tensor::of<std::int32_t>({1, 2})};
  const Attributes attributes = {{"transA", 1}, {"transB", 1}, {"alpha", 2.0}};
  EXPECT_THAT(run_op("com.microsoft.QGemm", inputs, attributes), Is(floats({15, -32}, {1, 2})));
  inputs.push_back(step(2));
  EXPECT_THAT(error_of([&] { run_op("com.microsoft.QGemm", inputs, attributes); }), HasSubstr("go together"));
  inputs.push_back(level(11));
  EXPECT_THAT(run_op("com.microsoft.QGemm", inputs, attributes), Is(unsigned_bytes({19, 0}, {1, 2})));
}

TEST(MatMulInteger16, SumsInThirtyTwoBits) {
  const Tensor large = Tensor::of<std::uint16_t>({60000}, {1, 1});
  EXPECT_THAT(run_op("com.microsoft.MatMulInteger16", {large, large}),
              Is(Tensor::of<std::uint32_t>({3600000000}, {1, 1})));
  EXPECT_THAT(run_op("com.microsoft.MatMulInteger16", {large, Tensor::of<std::int16_t>({-2}, {1, 1})}),
              Is(Tensor::of<std::int32_t>({-120000}, {1, 1})));
}

TEST(DynamicQuantizeLSTM, IsTheLstmOfItsDequantizedWeights) {
  const Tensor x = noise({4, 2, 5});
  const Tensor w = some_bytes({2, 5, 12}, 2);
  const Tensor r = some_bytes({2, 3, 12}, 3);
  const Tensor w_scale = calculate("Mul", {noise({2, 12}, 4), step(0.01F)});
  const Tensor w_zero = some_bytes({2, 12}, 5);
  const Tensor r_scale = floats({0.01F, 0.02F});
  const Tensor r_zero = signed_bytes({1, -3}, {2});
  const auto real = [](const Tensor& bytes, const Tensor& scale, const Tensor& zero) {
    const Shape column = {2, scale.count() / 2, 1};
    const Tensor levels = as_type(transposed(bytes, {0, 2, 1}), DataType::float32);
    return calculate(
        "Mul", {calculate("Sub", {levels, as_type(zero.reshaped(column), DataType::float32)}), scale.reshaped(column)});
  };
  const Attributes attributes = {{"hidden_size", 3}, {"direction", "bidirectional"}};
  const std::vector<Tensor> expected =
      run_node("LSTM", {x, real(w, w_scale, w_zero), real(r, r_scale, r_zero), noise({2, 24})}, attributes, 3);
  EXPECT_THAT(run_node("com.microsoft.DynamicQuantizeLSTM",
                       {x, w, r, noise({2, 24}), {}, {}, {}, {}, w_scale, w_zero, r_scale, r_zero}, attributes, 3),
              ElementsAre(Is(expected[0]), Is(expected[1]), Is(expected[2])));
}

TEST(QAttention, IsAttentionOfItsDequantizedOperands) {
  const Tensor x = some_bytes({2, 3, 5}, 1);
  const Tensor w = some_bytes({5, 12}, 2);
  const Tensor past = noise({2, 2, 2, 1, 2});
  const Tensor lengths = Tensor::of<std::int32_t>({4, 3});
  const Tensor scale = step(1.0F / 64);  // so that the float32 product is exact too
  const Attributes attributes = {{"num_heads", 2}, {"unidirectional", 1}};
  const auto real = [&](const Tensor& bytes) { return calculate("DequantizeLinear", {bytes, scale}); };
  const std::vector<Tensor> expected =
      run_node("com.microsoft.Attention", {real(x), real(w), noise({12}), lengths, past}, attributes, 2);
  EXPECT_THAT(
      run_node("com.microsoft.QAttention", {x, w, noise({12}), scale, scale, lengths, {}, {}, past}, attributes, 2),
      ElementsAre(Is(expected[0]), Is(expected[1])));
}

TEST(QEmbedLayerNormalization, GivesEachTableItsOwnLevels) {
  const Tensor ids = Tensor::of<std::int32_t>({1, 0, 1, 1}, {2, 2});
  std::vector<Tensor> quantized(18);
  std::vector<Tensor> plain(8);
  for (const std::size_t input : {0, 1, 7}) quantized[input] = plain[input] = ids;
  for (std::size_t i = 2; i < 7; ++i) {
    quantized[i] = some_bytes(i < 5 ? Shape{2, 7} : Shape{7}, i);
    quantized[i + 6] = step(0.01F * static_cast<float>(i));
    quantized[i + 11] = Tensor::scalar(static_cast<int8_t>(i));
    plain[i] = calculate("DequantizeLinear", {quantized[i], quantized[i + 6], quantized[i + 11]});
  }
  EXPECT_THAT(
      run_node("com.microsoft.QEmbedLayerNormalization", quantized, {}, 2),
      ElementsAre(Is(run_op("com.microsoft.EmbedLayerNormalization", plain)), Is(Tensor::of<std::int32_t>({1, 2}))));
}

TEST(QLinear, AddsAndMultipliesWithoutZeroPoints) {
  const std::vector<Tensor> inputs = {
      signed_bytes({-100, 3, 100}, {3}), step(1), {}, signed_bytes({-4}, {1}), step(0.5), {}, step(0.5)};
  EXPECT_THAT(run_op("com.microsoft.QLinearAdd", inputs), Is(signed_bytes({-128, 2, 127}, {3})));
  EXPECT_THAT(run_op("com.microsoft.QLinearMul", inputs), Is(signed_bytes({127, -12, -128}, {3})));
}

TEST(QLinear, AppliesFunctionsToTheRealNumbers) {
  const auto run = [](const char* op_type, const std::vector<uint8_t>& x, float scale, const Attributes& attributes) {
    return run_op(op_type, {unsigned_bytes(x, {1, 2, 2}), step(1), level(100), step(scale), level(10)}, attributes);
  };
  const std::vector<uint8_t> x = {0, 100, 100, 200};
  EXPECT_THAT(run("com.microsoft.QLinearSigmoid", x, 0.01F, {}), Is(unsigned_bytes({10, 60, 60, 110}, {1, 2, 2})));
  EXPECT_THAT(run("com.microsoft.QLinearLeakyRelu", x, 5, {{"alpha", 0.25}}),
              Is(unsigned_bytes({5, 10, 10, 30}, {1, 2, 2})));
  EXPECT_THAT(run("com.microsoft.QLinearReduceMean", x, 10, {{"axes", {2}}, {"keepdims", 0}}),
              Is(unsigned_bytes({5, 15}, {1, 2})));
  const auto softmax = [&](int opset) {
    return run("com.microsoft.QLinearSoftmax", {7, 7, 7, 7}, 0.01F, {{"axis", 1}, {"opset", opset}});
  };
  EXPECT_THAT(softmax(12), Is(unsigned_bytes({35, 35, 35, 35}, {1, 2, 2})));
  EXPECT_THAT(softmax(13), Is(unsigned_bytes({60, 60, 60, 60}, {1, 2, 2})));
}

TEST(QLinear, BringsOperandsToTheOutputsLevels) {
  const Tensor a = unsigned_bytes({2, 6}, {2});
  const Tensor b = unsigned_bytes({20, 30}, {2});
  EXPECT_THAT(run_op("com.microsoft.QLinearConcat", {step(2), level(5), a, step(1), level(0), b, step(2), level(5)},
                     {{"axis", 0}}),
              Is(unsigned_bytes({6, 8, 20, 30}, {4})));
  EXPECT_THAT(run_op("com.microsoft.QLinearWhere",
                     {Tensor::of<bool>({true, false}), a, step(1), level(0), b, step(2), level(5), step(2), level(5)}),
              Is(unsigned_bytes({6, 30}, {2})));
  EXPECT_THAT(error_of([&] {
                run_op("com.microsoft.QLinearConcat", {step(2), level(5), a, step(1), level(0), b}, {{"axis", 0}});
              }),
              HasSubstr("must come with a scale and a zero point"));
}

TEST(QLinear, PoolsAndConvolvesInEitherLayout) {
  const Tensor x = unsigned_bytes({2, 10, 4, 30}, {1, 2, 2});
  const std::vector<Tensor> inputs = {x, step(1), level(0), step(1), level(0)};
  EXPECT_THAT(run_op("com.microsoft.QLinearGlobalAveragePool", inputs), Is(unsigned_bytes({6, 17}, {1, 2, 1})));
  const Attribute last = {"channels_last", 1};
  const Attribute window = {"kernel_shape", {2}};
  EXPECT_THAT(run_op("com.microsoft.QLinearGlobalAveragePool", inputs, {last}), Is(unsigned_bytes({3, 20}, {1, 1, 2})));
  EXPECT_THAT(
      run_op("com.microsoft.QLinearAveragePool", inputs, {last, window, {"pads", {1, 0}}, {"count_include_pad", 1}}),
      Is(unsigned_bytes({1, 5, 3, 20}, {1, 2, 2})));
  EXPECT_THAT(run_op("com.microsoft.NhwcMaxPool", {x}, {window}), Is(unsigned_bytes({4, 30}, {1, 1, 2})));
  EXPECT_THAT(
      run_op("com.microsoft.QLinearConv",
             {x, step(1), level(0), unsigned_bytes({1, 2}, {1, 2, 1}), step(1), level(0), step(1), level(0)}, {last}),
      Is(unsigned_bytes({22, 64}, {1, 2, 1})));
}

TEST(QLinear, RefusesAScaleForEachChannel) {
  EXPECT_THAT(error_of([] {
                run_op("com.microsoft.QLinearSigmoid", {unsigned_bytes({1, 2}, {1, 2}), floats({1, 2}), {}, step(1)});
              }),
              HasSubstr("input 1 must have one element"));
}

TEST(ContribQuantizeLinear, TakesSixteenBitsAndAnAxis) {
  const Tensor zero_points = Tensor::of<std::int16_t>({1000, -1000});
  const Tensor levels = Tensor::of<std::int16_t>({1002, 1004, -997, -996}, {2, 2});
  const Tensor x = floats({1, 2, 3, 4}, {2, 2});
  EXPECT_THAT(run_op("com.microsoft.QuantizeLinear", {x, floats({0.5, 1}), zero_points}, {{"axis", 0}}, 13),
              Is(levels));
  EXPECT_THAT(run_op("com.microsoft.DequantizeLinear", {levels, floats({0.5, 1}), zero_points}, {{"axis", 0}}, 13),
              Is(x));
}

}  // namespace
}  // namespace isonnx::test
