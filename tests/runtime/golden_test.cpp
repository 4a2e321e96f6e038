// The bits of numerics version 2, on every compiler and CPU. A digest changes only with the version in
// docs/numerics.md.

#include <isonnx/compare.hpp>
#include <isonnx/io.hpp>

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
      {"aaac5d07a2b1b6b0", "MatMul", {row, noise({2500, 21}, 2)}},
      {"8d9b3352d779ee78",
       "Gemm",
       {row, noise({5, 2500}, 2), noise({5}, 3)},
       {{"transB", 1}, {"alpha", 0.3}, {"beta", 0.7}}},
      {"03a9ad0c5b0b98f4", "Conv", {image, noise({6, 40, 3, 3}, 2), noise({6}, 3)}, {{"pads", {1, 1, 1, 1}}}},
      {"f57970e63dbcbfa4", "Conv", {image, noise({40, 1, 3, 3}, 2)}, {{"group", 40}}},
      {"a03c7ae0c6b66326", "ConvTranspose", {image, noise({40, 3, 3, 3}, 2)}, {{"strides", {2, 2}}}},
      {"ac08bc64710d5155", "ReduceSum", {row}},
      {"ae683cd803553d20", "ReduceMean", {image, ints({1, 3})}},
      {"6706c41ba11e9532", "GlobalAveragePool", {image}},
      {"fb0c6cca4046149b", "AveragePool", {image}, {{"kernel_shape", {3, 3}}, {"pads", {1, 1, 1, 1}}}},
      {"78f1e5f691f3a5b4", "Softmax", {row}},
      {"e1b6d12db489506a", "LogSoftmax", {row}},
      {"2f8834fd8dd872d0", "LayerNormalization", {row, noise({2500}, 2), noise({2500}, 3)}},
      {"929a9e02f47b7b3a", "BatchNormalization", {image, noise({40}, 2), noise({40}, 3), noise({40}, 4), ramp({40})}},
      {"a10c1200a7c43491", "Exp", {wide}},
      {"45db1918e08bab07", "Log", {wide}},
      {"9f27061d9c396f4a", "Tanh", {row}},
      {"22459c7fc1e8d7fa", "Erf", {row}},
      {"e4450d3b2448742a", "Sigmoid", {wide}},
      {"603547c20be51fee", "Gelu", {row}},
      {"bb5bef6c90386127", "HardSwish", {row}},
      {"12c1abb304de0325", "Cast", {wide}, {{"to", DataType::float16}}},
      {"1f7a321c5ea05568", "CumSum", {row, Tensor::scalar<int64_t>(1)}},
      {"804c76e08f250dd3",
       "ScatterND",
       {noise({2}), ints({1, 1, 0, 1}, {4, 1}), noise({4}, 2)},
       {{"reduction", "add"}}},
      {"76252393c5b9347c", "Resize", {image, {}, floats({1, 1, 1.5, 2})}, {{"mode", "linear"}}},
      {"7e142bb7d38e1548",
       "LSTM",
       {noise({4, 2, 5}), noise({1, 12, 5}, 2), noise({1, 12, 3}, 3)},
       {{"hidden_size", 3}}},
      {"f1bd9edaf7e57a6a", "Attention", {heads, heads, heads}},
      {"de7df76c869af7f4", "QuantizeLinear", {wide, Tensor::scalar(0.3F)}},
      {"a5bc366253b13005", "RandomUniformLike", {row}, {{"seed", 7.0}}},
  };
  for (const Golden& golden : cases)
    EXPECT_EQ(digest(run_op(golden.op_type, golden.inputs, golden.attributes)), golden.digest) << golden.op_type;
}

// A digest of the float32 result, and one of the float64 result.
TEST(Golden, FunctionsKeepTheirBits) {
  const Tensor row = noise({3, 2500});
  const Tensor wide = run_op("Mul", {row, Tensor::scalar(50.0F)});
  const Tensor angles = run_op("Concat", {wide, run_op("Exp", {wide})}, {{"axis", 0}});
  const Tensor image = noise({2, 6, 9, 11});
  const std::vector<Golden> cases = {
      {"@0@", "Sin", {angles}},
      {"@1@", "Cos", {angles}},
      {"@2@", "Tan", {angles}},
      {"@3@", "Atan", {angles}},
      {"@4@", "Asinh", {angles}},
      {"@5@", "Acosh", {angles}},
      {"@6@", "Log", {angles}},
      {"@7@", "Log1p", {angles}},
      {"@8@", "Asin", {row}},
      {"@9@", "Acos", {row}},
      {"@10@", "Atanh", {row}},
      {"@11@", "Tanh", {row}},
      {"@12@", "Erf", {row}},
      {"@13@", "Sinh", {wide}},
      {"@14@", "Cosh", {wide}},
      {"@15@", "Exp", {wide}},
      {"@16@", "Expm1", {wide}},
      {"@17@", "Sigmoid", {wide}},
      {"@18@", "Pow", {run_op("Abs", {row}), wide}},
      {"@19@", "LRN", {image}, {{"size", 3}, {"beta", 0.6}}},
      {"@20@", "LpPool", {image}, {{"kernel_shape", {2, 2}}, {"p", 3}}},
      {"@21@", "DFT", {noise({2, 400, 1})}},
      {"@22@", "DFT", {noise({2, 34, 1})}},
      {"@23@", "RandomNormalLike", {row}, {{"seed", 7.0}}},
  };
  for (const Golden& golden : cases) {
    std::vector<Tensor> doubles;
    for (const Tensor& input : golden.inputs) doubles.push_back(run_op("Cast", {input}, {{"to", DataType::float64}}));
    EXPECT_EQ(digest(run_op(golden.op_type, golden.inputs, golden.attributes)) + " " +
                  digest(run_op(golden.op_type, doubles, golden.attributes)),
              golden.digest)
        << golden.op_type;
  }
  const Attributes in_double = {{"output_datatype", DataType::float64}};
  const auto number = [](int64_t value) { return Tensor::scalar(value); };
  EXPECT_EQ(digest(run_op("BlackmanWindow", {number(400)}, in_double)), "@w@");
  EXPECT_EQ(digest(run_op("MelWeightMatrix",
                          {number(80), number(400), number(16000), Tensor::scalar(0.0F), Tensor::scalar(8000.0F)})),
            "@m@");
}

TEST(Golden, TheExampleModelKeepsItsBits) {
  std::vector<std::string> digests;
  for (const Tensor& output :
       run_everywhere(load(ISONNX_SOURCE_DIR "/examples/digits/digits.onnx"), {noise({5, 1, 8, 8})}))
    digests.push_back(digest(output));
  EXPECT_THAT(digests, ElementsAre("fd35d6657bb18b18", "9df31af56c28325a", "fd35d6657bb18b18"));
}

}  // namespace
}  // namespace isonnx::test
