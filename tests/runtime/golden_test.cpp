// The bits of numerics version 1, on every compiler and CPU. A digest changes only with the version in docs/numerics.md.

#include <isonnx/compare.hpp>

#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

struct Golden {
  std::string digest;
  std::string op_type;
  std::vector<Tensor> inputs;
  Attributes attributes{};
};

TEST(Golden, OperatorsKeepTheirBits) {
  const Tensor row = noise({3, 2500});
  const Tensor image = noise({2, 40, 9, 11});
  const Tensor wide = run_op("Mul", {row, Tensor::scalar(50.0F)});
  const Tensor heads = noise({1, 2, 19, 8});
  const std::vector<Golden> cases = {
      {"@", "MatMul", {row, noise({2500, 21}, 2)}},
      {"@", "Gemm", {row, noise({5, 2500}, 2), noise({5}, 3)}, {{"transB", 1}, {"alpha", 0.3}, {"beta", 0.7}}},
      {"@", "Conv", {image, noise({6, 40, 3, 3}, 2), noise({6}, 3)}, {{"pads", {1, 1, 1, 1}}}},
      {"@", "Conv", {image, noise({40, 1, 3, 3}, 2)}, {{"group", 40}}},
      {"@", "ConvTranspose", {image, noise({40, 3, 3, 3}, 2)}, {{"strides", {2, 2}}}},
      {"@", "ReduceSum", {row}},
      {"@", "ReduceMean", {image, ints({1, 3})}},
      {"@", "GlobalAveragePool", {image}},
      {"@", "AveragePool", {image}, {{"kernel_shape", {3, 3}}, {"pads", {1, 1, 1, 1}}}},
      {"@", "Softmax", {row}},
      {"@", "LogSoftmax", {row}},
      {"@", "LayerNormalization", {row, noise({2500}, 2), noise({2500}, 3)}},
      {"@", "BatchNormalization", {image, noise({40}, 2), noise({40}, 3), noise({40}, 4), ramp({40})}},
      {"@", "Exp", {wide}},
      {"@", "Log", {wide}},
      {"@", "Tanh", {row}},
      {"@", "Erf", {row}},
      {"@", "Sigmoid", {wide}},
      {"@", "Gelu", {row}},
      {"@", "HardSwish", {row}},
      {"@", "Cast", {wide}, {{"to", DataType::float16}}},
      {"@", "CumSum", {row, Tensor::scalar<int64_t>(1)}},
      {"@", "ScatterND", {noise({2}), ints({1, 1, 0, 1}, {4, 1}), noise({4}, 2)}, {{"reduction", "add"}}},
      {"@", "Resize", {image, {}, floats({1, 1, 1.5, 2})}, {{"mode", "linear"}}},
      {"@", "LSTM", {noise({4, 2, 5}), noise({1, 12, 5}, 2), noise({1, 12, 3}, 3)}, {{"hidden_size", 3}}},
      {"@", "Attention", {heads, heads, heads}},
      {"@", "QuantizeLinear", {wide, Tensor::scalar(0.3F)}},
      {"@", "RandomUniformLike", {row}, {{"seed", 7.0}}},
  };
  for (const Golden& golden : cases)
    EXPECT_EQ(digest(run_op(golden.op_type, golden.inputs, golden.attributes)), golden.digest) << golden.op_type;
}

}  // namespace
}  // namespace isonnx::test
