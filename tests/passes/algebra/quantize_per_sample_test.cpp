#include <isonnx/batch_dependence.hpp>

#include "tests/passes/algebra/pass_test.hpp"

namespace isonnx::test {
namespace {

constexpr const char* per_sample = "quantize_per_sample";

Value* byte_weights(GraphBuilder& g, DataType type, const Shape& shape) {
  const Tensor values = run_op("Mul", {noise(shape, 5), Tensor::scalar(type == DataType::int8 ? 60.0F : 127.0F)});
  return constant_as(g, type, type == DataType::int8 ? values : run_op("Abs", {values}));
}

// The nodes that ONNX Runtime's dynamic quantizer writes for one product.
Value* dynamic_product(GraphBuilder& g, const Node& quantized, const char* op_type, Value* weights,
                       Value* zero_points = nullptr, const Attributes& attributes = {}) {
  Value* sums = g.op(op_type, {quantized.output(0), weights, quantized.output(2), zero_points}, attributes);
  Value* floats = g.op("Cast", {sums}, {{"to", DataType::float32}});
  return g.op("Mul", {floats, g.op("Mul", {quantized.output(1), g.scalar(0.013F)})});
}

Node& quantized(GraphBuilder& g, Value* x) { return g.node("DynamicQuantizeLinear", {x}, {}, 3); }

// Seven samples along axis 0: of several ranges, of one sign, of zeros, and with a NaN or an infinity.
Tensor unlike_samples(Shape shape) {
  Tensor batch = noise(shape);
  const int64_t size = batch.count() / 7;
  float* x = batch.mutable_data<float>();
  for (int64_t i = 0; i < size; ++i) {
    x[size + i] *= 30;
    x[2 * size + i] += 5;
    x[3 * size + i] -= 5;
    x[4 * size + i] = 0;
  }
  x[5 * size + 1] = not_a_number;
  x[6 * size + 1] = -infinity;
  return batch;
}

// The model's only input and its outputs hold the samples along `axis`.
void expect_bits_of_samples_alone(const Model& original, const Tensor& batch, int64_t axis = 0) {
  Model model = original;
  optimize(model, {.passes = {per_sample}});
  EXPECT_TRUE(batch_dependent_nodes(model).empty());
  const std::vector<Tensor> outputs = run_everywhere(model, {batch});
  const Session alone(original);
  for (int64_t i = 0; i < batch.shape()[axis]; ++i) {
    const auto sample = [&](const Tensor& x) { return run_op("Gather", {x, ints({i})}, {{"axis", axis}}); };
    const Outputs expected = alone.run({{"x0", sample(batch)}});
    for (std::size_t output = 0; output < outputs.size(); ++output)
      EXPECT_THAT(sample(outputs[output]), Is(expected[join_text("y", output)])) << "sample " << i;
  }
}

TEST(QuantizePerSample, GivesEachSampleOfAMatMulItsBitsAlone) {
  for (const int opset : {11, 13, 18}) {
    GraphBuilder g(opset);
    const Node& x = quantized(g, g.input<float>({"n", "length", 20}));
    g.output(dynamic_product(g, x, "MatMulInteger", byte_weights(g, DataType::int8, {20, 9})));
    g.output(dynamic_product(g, x, "MatMulInteger", byte_weights(g, DataType::uint8, {20, 5}),
                             byte_weights(g, DataType::uint8, {5})));
    expect_bits_of_samples_alone(g.model(), unlike_samples({7, 3, 20}));

    Model model = g.model();
    optimize(model, {.passes = {per_sample}});
    EXPECT_EQ(std::ranges::count(operators_of(model), "ReduceMax"), 1);
    EXPECT_EQ(std::ranges::count(operators_of(model), "MatMulInteger"), 2);
    EXPECT_EQ(run_everywhere(model, {noise({0, 3, 20})})[0].shape(), Shape({0, 3, 9}));
  }
}

TEST(QuantizePerSample, KeepsSumsThatAFloatCannotHold) {
  GraphBuilder g;
  const Node& x = quantized(g, g.input<float>({"n", 3000}));
  g.output(dynamic_product(g, x, "MatMulInteger", byte_weights(g, DataType::uint8, {3000, 6})));
  expect_bits_of_samples_alone(g.model(), unlike_samples({7, 3000}));
}

TEST(QuantizePerSample, PadsAConvolutionWithEachSamplesZeroPoint) {
  GraphBuilder g;
  const Node& x = quantized(g, g.input<float>({"n", 4, "h", "w"}));
  g.output(dynamic_product(g, x, "ConvInteger", byte_weights(g, DataType::uint8, {6, 2, 3, 3}),
                           g.scalar<std::uint8_t>(131), {{"pads", {1, 2, 1, 0}}, {"group", 2}, {"strides", {2, 1}}}));
  g.output(dynamic_product(g, x, "ConvInteger", byte_weights(g, DataType::int8, {3, 4, 2, 2}),
                           byte_weights(g, DataType::int8, {3}), {{"auto_pad", "SAME_UPPER"}}));
  expect_bits_of_samples_alone(g.model(), unlike_samples({7, 4, 5, 6}));
}

TEST(QuantizePerSample, FindsSamplesOnALaterAxisOrMergedIntoRows) {
  GraphBuilder g;
  Value* x = g.input<float>({"length", "batch_size", 8});
  Value* weights = byte_weights(g, DataType::int8, {8, 8});
  g.output(dynamic_product(g, quantized(g, x), "MatMulInteger", weights));
  Value* samples = g.op("Transpose", {x}, {{"perm", {1, 0, 2}}});
  Value* rows = dynamic_product(g, quantized(g, g.op("Reshape", {samples, g.ints({-1, 8})})), "MatMulInteger", weights);
  g.output(g.op("Transpose", {g.op("Reshape", {rows, g.op("Shape", {samples})})}, {{"perm", {1, 0, 2}}}));
  expect_bits_of_samples_alone(g.model(), run_op("Transpose", {unlike_samples({7, 3, 8})}, {{"perm", {1, 0, 2}}}), 1);
}

TEST(QuantizePerSample, TakesAProductOfTwoQuantizedValues) {
  GraphBuilder g;
  Value* x = g.input<float>({"n", 4, 4});
  const Node& a = quantized(g, x);
  const Node& b = quantized(g, g.op("Exp", {x}));
  Value* sums = g.op("MatMulInteger", {a.output(0), b.output(0), a.output(2), b.output(2)});
  g.output(g.op("Mul", {b.output(1), g.op("Mul", {g.op("Cast", {sums}, {{"to", DataType::float32}}), a.output(1)})}));
  expect_bits_of_samples_alone(g.model(), unlike_samples({7, 4, 4}));
}

TEST(QuantizePerSample, SpellsOutTheFusedProductsOfOnnxRuntime) {
  GraphBuilder g;
  g.import_domain("com.microsoft");
  Value* x = g.input<float>({"n", 2, 8});
  Value* weights = byte_weights(g, DataType::uint8, {8, 3});
  Value* scales = g.floats({0.1F, 0.02F, 0.3F});
  Value* zero_points = byte_weights(g, DataType::uint8, {3});
  g.output(g.op("com.microsoft.DynamicQuantizeMatMul", {x, weights, scales, zero_points, g.floats({1, 2, 3})}));
  const Node& a = quantized(g, x);
  g.output(g.op("com.microsoft.MatMulIntegerToFloat", {a.output(0), weights, a.output(1), scales, a.output(2)}));
  expect_bits_of_samples_alone(g.model(), unlike_samples({7, 2, 8}));
}

TEST(QuantizePerSample, DeclinesWhereItCannotTellTheSamplesApart) {
  const auto after = [](const std::function<Value*(GraphBuilder&, Value*)>& move) {
    GraphBuilder g;
    Value* x = move(g, g.input<float>({"n", 3, 4}));
    return returning(g, dynamic_product(g, quantized(g, x), "MatMulInteger", byte_weights(g, DataType::int8, {4, 2})));
  };
  const auto interleaved = [](GraphBuilder& g, Value* x) {
    return g.op("Reshape", {g.op("Transpose", {x}, {{"perm", {1, 0, 2}}}), g.ints({-1, 4})});
  };
  const auto summed = [](GraphBuilder& g, Value* x) { return g.op("ReduceSum", {x, g.ints({0})}); };
  EXPECT_THAT(after(interleaved), IsLeftAloneBy(per_sample, HasSubstr("no axis of its input is known to hold")));
  EXPECT_THAT(after(summed), IsLeftAloneBy(per_sample, HasSubstr("no axis of its input is known to hold")));

  GraphBuilder g;
  const Node& columns = quantized(g, g.op("Transpose", {g.input<float>({"n", 3})}));
  EXPECT_THAT(returning(g, dynamic_product(g, columns, "MatMulInteger", g.input<std::int8_t>({"k", 2}))),
              IsLeftAloneBy(per_sample, HasSubstr("sums over the samples")));
}

TEST(QuantizePerSample, DeclinesSumsThatAreUsedOtherwise) {
  const auto ending_in = [](const std::function<Value*(GraphBuilder&, Value*)>& end) {
    GraphBuilder g;
    const Node& x = quantized(g, g.input<float>({"n", 4}));
    return returning(
        g, end(g, g.op("MatMulInteger", {x.output(0), byte_weights(g, DataType::int8, {4, 2}), x.output(2)})));
  };
  const auto as_they_are = [](GraphBuilder&, Value* sums) { return sums; };
  const auto unscaled = [](GraphBuilder& g, Value* sums) {
    return g.op("Mul", {g.op("Cast", {sums}, {{"to", DataType::float32}}), g.scalar(2.0F)});
  };
  EXPECT_THAT(ending_in(as_they_are), IsLeftAloneBy(per_sample, HasSubstr("not just cast")));
  EXPECT_THAT(ending_in(unscaled), IsLeftAloneBy(per_sample, HasSubstr("not just multiplied")));
}

TEST(QuantizePerSample, RunsOnlyWhenItIsNamed) {
  GraphBuilder g;
  const Node& x = quantized(g, g.input<float>({"n", 4}));
  Model model = returning(g, dynamic_product(g, x, "MatMulInteger", byte_weights(g, DataType::int8, {4, 2})));
  run_passes(model, builtin_passes(), {.level = Level::relaxed});
  EXPECT_EQ(batch_dependent_nodes(model).size(), 1);
}

}  // namespace
}  // namespace isonnx::test
