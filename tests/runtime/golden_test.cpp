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
      {"93945712e521374a 3697814a9b017772", "Sin", {angles}},
      {"bb22a11ae9dc22a0 f33ccd15de526455", "Cos", {angles}},
      {"34cec55378b89959 b0b8d471dd3aedec", "Tan", {angles}},
      {"975e9611676afa00 96cb73329769e17e", "Atan", {angles}},
      {"17d144e3a64d2082 43f59e4d67375b4a", "Asinh", {angles}},
      {"70e61ca8ac20005f 29a86f6b6128b578", "Acosh", {angles}},
      {"3d6a67be456b3331 c6b5547cc639a4fc", "Log", {angles}},
      {"f89733953f3db202 afd93bfcb1bc0f8a", "Log1p", {angles}},
      {"07d1c2c7bcc0f9ac dccbedfbd9ec2740", "Asin", {row}},
      {"a3bc1043be1ad529 fbde031f9f2fff04", "Acos", {row}},
      {"03d9a58d363764aa 6496edac3ff38ee7", "Atanh", {row}},
      {"9f27061d9c396f4a 479299210ecef695", "Tanh", {row}},
      {"22459c7fc1e8d7fa 24844d7e6000f553", "Erf", {row}},
      {"e13d60aaeb20f6b8 e1589e9ba3199d04", "Sinh", {wide}},
      {"f3d03b0fe5e3c5f4 8c0d7f1a3d4b7fbe", "Cosh", {wide}},
      {"a10c1200a7c43491 6d3636d6433317c7", "Exp", {wide}},
      {"10c352a581485374 0c89b4958c8e0489", "Expm1", {wide}},
      {"e4450d3b2448742a 98f78f37a7492144", "Sigmoid", {wide}},
      {"cdd0c77ac2ada8de 8b3f3fe7ccefcdd8", "Pow", {run_op("Abs", {row}), wide}},
      {"95ac310f858e517d 7a21afb4e11d2203", "LRN", {image}, {{"size", 3}, {"beta", 0.6}}},
      {"4717ad72626b6db3 63de5b1ca5a83453", "LpPool", {image}, {{"kernel_shape", {2, 2}}, {"p", 3}}},
      {"dd326338ead21b5d a39a53dc65c37bad", "DFT", {noise({2, 400, 1})}},
      {"8e4daac96d18d776 b1dad689d7249372", "DFT", {noise({2, 34, 1})}},
      {"f8860a4cb096fcfa 4212b244d37e9cc3", "RandomNormalLike", {row}, {{"seed", 7.0}}},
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
  EXPECT_EQ(digest(run_op("BlackmanWindow", {number(400)}, in_double)), "a8f6c81384af11dd");
  EXPECT_EQ(digest(run_op("MelWeightMatrix",
                          {number(80), number(400), number(16000), Tensor::scalar(0.0F), Tensor::scalar(8000.0F)})),
            "003079a28a838d41");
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
