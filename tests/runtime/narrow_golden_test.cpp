// The bits of products, convolutions and attention on halves and integers, on every compiler and CPU.

#include <isonnx/compare.hpp>

#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

Tensor noise_as(DataType type, const Shape& shape, std::uint64_t seed) {
  const Tensor values = noise(shape, seed);
  if (is_floating(type)) return run_op("Cast", {values}, {{"to", type}});
  const Tensor whole = run_op("Cast", {run_op("Mul", {values, Tensor::scalar(1000.0F)})}, {{"to", DataType::int32}});
  return run_op("Cast", {whole}, {{"to", type}});
}

// The weights of the second product and the third convolution are too many to stay in cache.
std::vector<std::string> half_digests(DataType type) {
  const auto half = [&](const Shape& shape, std::uint64_t seed) { return noise_as(type, shape, seed); };
  const Tensor image = half({2, 40, 6, 7}, 1);
  const Tensor heads = half({1, 2, 19, 8}, 1);
  const std::vector<Tensor> results = {
      run_op("MatMul", {half({7, 300}, 1), half({300, 21}, 2)}),
      run_op("MatMul", {half({1, 700}, 1), half({700, 150}, 2)}),
      run_op("Gemm", {half({3, 300}, 1), half({5, 300}, 2), half({5}, 3)}, {{"transB", 1}, {"alpha", 0.3}}),
      run_op("Conv", {image, half({6, 40, 3, 3}, 2), half({6}, 3)}, {{"pads", {1, 1, 1, 1}}}),
      run_op("Conv", {image, half({40, 1, 3, 3}, 2)}, {{"group", 40}}),
      run_op("Conv", {half({1, 40, 3, 4}, 1), half({280, 40, 3, 3}, 2)}),
      run_op("ConvTranspose", {image, half({40, 3, 3, 3}, 2)}, {{"strides", {2, 2}}}),
      run_op("Attention", {heads, heads, heads}, {}, 23),
  };
  std::vector<std::string> digests;
  digests.reserve(results.size());
  for (const Tensor& result : results) digests.push_back(digest(result));
  return digests;
}

TEST(Golden, Float16OperatorsKeepTheirBits) {
  EXPECT_THAT(half_digests(DataType::float16),
              ElementsAre("3fca089fcf397b26", "67c05efb0ac70626", "ae4945d23c0ae7fe", "8b390397c095f3c9",
                          "b565321556b3a62c", "f04b012080bf159b", "85be231c4f55a79c", "82421f5281ede419"));
}

TEST(Golden, Bfloat16OperatorsKeepTheirBits) {
  EXPECT_THAT(half_digests(DataType::bfloat16),
              ElementsAre("aa86ed61a68b97b4", "b2567c6c37e7097b", "7065d9497aa20d1f", "6aee8e47e6fea067",
                          "9dc8d4abd83bc176", "e04a7048714f6b8f", "ed57189c7c91a07b", "0964c461b4ace19f"));
}

TEST(Golden, AFloat16EncoderLayerKeepsItsBits) {
  GraphBuilder g;
  std::uint64_t seed = 1;
  const auto constant = [&](const Shape& shape) {
    const Tensor small = run_op("Mul", {noise(shape, ++seed), Tensor::scalar(0.1F)});
    return g.constant(run_op("Cast", {small}, {{"to", DataType::float16}}));
  };
  const auto dense = [&](Value* x) { return g.op("Add", {g.op("MatMul", {x, constant({32, 32})}), constant({32})}); };
  Value* x = g.input(DataType::float16, {1, 9, 32});
  const auto heads = [&](const Shape& perm) {
    return g.op("Transpose", {g.op("Reshape", {dense(x), g.ints({1, 9, 2, 16})})}, {{"perm", perm}});
  };
  Value* queries = heads({0, 2, 1, 3});
  Value* product = g.op("MatMul", {queries, heads({0, 2, 3, 1})});
  Value* weights = g.op("Softmax", {g.op("Div", {product, constant({})})});
  Value* mixed = g.op("Transpose", {g.op("MatMul", {weights, heads({0, 2, 1, 3})})}, {{"perm", {0, 2, 1, 3}}});
  Value* sum = g.op("Add", {dense(g.op("Gelu", {g.op("Reshape", {mixed, g.ints({1, 9, 32})})})), x});
  g.output(g.op("LayerNormalization", {sum, constant({32}), constant({32})}));
  EXPECT_EQ(digest(run_everywhere(g.model(), {noise_as(DataType::float16, {1, 9, 32}, 1)})[0]), "644556cbf62886be");
}

TEST(Golden, IntegerProductsKeepTheirBits) {
  const auto unsigned_bytes = [](const Shape& shape) { return noise_as(DataType::uint8, shape, 1); };
  const auto signed_bytes = [](const Shape& shape) { return noise_as(DataType::int8, shape, 2); };
  const Tensor rows = unsigned_bytes({7, 301});
  const Tensor matrix = signed_bytes({301, 70});
  const Tensor image = unsigned_bytes({2, 20, 6, 7});
  const Tensor filters = signed_bytes({6, 20, 3, 3});
  const Tensor middle = Tensor::scalar<std::uint8_t>(120);
  const Tensor zero = Tensor::scalar<std::int8_t>(0);
  const Tensor fine = Tensor::scalar(0.01F);
  const Tensor coarse = Tensor::scalar(0.3F);
  const std::vector<Tensor> results = {
      run_op("MatMulInteger", {rows, matrix, middle, signed_bytes({70})}),
      run_op("QLinearMatMul", {rows, fine, middle, matrix, fine, zero, coarse, middle}),
      run_op("ConvInteger", {image, filters, middle}, {{"pads", {1, 1, 1, 1}}}),
      run_op("ConvInteger", {image, signed_bytes({20, 1, 3, 3}), middle}, {{"group", 20}}),
      run_op("QLinearConv",
             {image, fine, middle, filters, fine, zero, coarse, middle, noise_as(DataType::int32, {6}, 3)}),
      run_op("MatMul", {noise_as(DataType::int32, {3, 300}, 1), noise_as(DataType::int32, {300, 5}, 2)}),
  };
  std::vector<std::string> digests;
  digests.reserve(results.size());
  for (const Tensor& result : results) digests.push_back(digest(result));
  EXPECT_THAT(digests, ElementsAre("e3e30a256c2203f5", "ef8b39378e299f4f", "cfa58a3b5e8ccd4c", "59c75be3b8d5f061",
                                   "2e09d99d6abbcc43", "58bdbdaaaeba71dc"));
}

}  // namespace
}  // namespace isonnx::test
