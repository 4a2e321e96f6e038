#include "tests/ops/quantized/bytes.hpp"

namespace isonnx::test {
namespace {

using enum DataType;

// Builds graphs in which every value passes through a QuantizeLinear and a DequantizeLinear.
class QuantizedGraph : public GraphBuilder {
 public:
  explicit QuantizedGraph(DataType type = uint8) : type_(type) {}

  Value* quantize(Value* x, float scale, int zero_point) {
    return op("QuantizeLinear", {x, scalar(scale), constant(bytes(type_, {zero_point}, {}))});
  }
  Value* round_trip(Value* x, float scale, int zero_point) {
    return op("DequantizeLinear",
              {quantize(x, scale, zero_point), scalar(scale), constant(bytes(type_, {zero_point}, {}))});
  }
  // Scales are powers of two, so that float32 is exact and integers must give the same levels.
  Value* weights(const Shape& shape, int axis, DataType type = int8) {
    std::vector<float> scales;
    for (int64_t i = 0; i < shape[axis]; ++i) scales.push_back(i % 2 == 0 ? 0x1p-9F : 0x1p-10F);
    const Tensor zero_points = bytes(type, std::vector(scales.size(), type == int8 ? 0 : 125), {shape[axis]});
    return op("DequantizeLinear", {constant(byte_noise(type, shape, ++seed_)), floats(scales), constant(zero_points)},
              {{"axis", axis}});
  }
  Value* bias(int64_t count) {
    return op("DequantizeLinear", {constant(byte_noise(int8, {count}, ++seed_)), scalar(0x1p-7F)});
  }

 private:
  DataType type_;
  std::uint64_t seed_ = 0;
};

struct Ran {
  Tensor output;
  std::vector<std::string> steps;
};

Ran run(const Model& model, const Tensor& input, const SessionOptions& options) {
  std::vector<ProfileEntry> profile;
  Ran ran = {Session(model, options).run({{"x0", input}}, {.profile = &profile})["y0"], {}};
  for (const ProfileEntry& entry : profile) ran.steps.push_back(entry.op_type);
  return ran;
}

// Checks that `relaxed` gives the reference's bits everywhere, and returns its steps.
std::vector<std::string> relaxed_steps(const Model& model, const Tensor& input) {
  const Tensor expected = run_everywhere(model, {input})[0];
  for (const Isa isa : supported_isas())
    EXPECT_THAT(run(model, input, {.level = Level::relaxed, .threads = 1, .isa = isa}).output, Is(expected));
  const Ran ran = run(model, input, {.level = Level::relaxed, .threads = 3});
  EXPECT_THAT(ran.output, Is(expected));
  return ran.steps;
}

TEST(FuseIntegerCast, MakesOneStepOfTheProductAndItsScaling) {
  GraphBuilder g;
  const std::vector<Value*> x = g.node("DynamicQuantizeLinear", {g.input<float>({2, "n", 30})}, {}, 3).outputs();
  Value* sums = g.op("MatMulInteger", {x[0], g.constant(byte_noise(int8, {30, 75}, 1)), x[2]});
  Value* scaled = g.op("Mul", {g.op("Cast", {sums}, {{"to", float32}}), x[1]});
  g.output(g.op("Erf", {g.op("Add", {scaled, g.constant(noise({75}))})}));
  const Tensor input = noise({2, 35, 30});
  run_everywhere(g.model(), {input});
  EXPECT_THAT(run(g.model(), input, {}).steps, ElementsAre("DynamicQuantizeLinear", "MatMulInteger+Cast+Mul+Add+Erf"));
}

Model residual_block(DataType type) {
  QuantizedGraph g(type);
  Value* x = g.round_trip(g.input<float>({"batch", 3, 13, 12}), 0x1p-5F, 70);
  x = g.op("Conv", {x, g.weights({70, 3, 3, 3}, 0), g.bias(70)}, {{"pads", {1, 1, 1, 1}}});
  x = g.round_trip(g.op("Relu", {x}), 0x1p-6F, 3);
  x = g.round_trip(
      g.op("MaxPool", {x}, {{"kernel_shape", {3, 3}}, {"strides", {2, 2}}, {"pads", {1, 1, 0, 0}}, {"ceil_mode", 1}}),
      0x1p-6F, 3);
  Value* branch = g.op("Conv", {x, g.weights({70, 1, 3, 3}, 0, uint8)}, {{"group", 70}, {"auto_pad", "SAME_UPPER"}});
  branch = g.round_trip(g.op("Clip", {branch, g.scalar(-0.3F), g.scalar(0.4F)}), 0x1p-7F, 60);
  g.output(g.quantize(g.op("Add", {x, branch}), 0x1p-5F, 21));
  return g.model();
}

TEST(RunInIntegers, KeepsAConvolutionalBlockInChannelsLastBytes) {
  for (const DataType type : {uint8, int8})
    EXPECT_THAT(relaxed_steps(residual_block(type), noise({2, 3, 13, 12})),
                ElementsAre("QuantizeLinear", "Transpose", "QuantizedConv", "QuantizedMaxPool", "QuantizedConv",
                            "QuantizedAdd", "Transpose"));
}

TEST(RunInIntegers, RequantizesAnyNumberOfFilters) {
  for (const int64_t filters : {1, 8, 12, 16, 23, 32, 40, 64, 127}) {
    QuantizedGraph g(filters % 3 == 1 ? int8 : uint8);
    Value* x = g.round_trip(g.input<float>({1, 9, 5, 3}), 0x1p-5F, 70);
    x = g.op("Conv", {x, g.weights({filters, 9, 1, 1}, 0, filters == 40 ? uint8 : int8), g.bias(filters)});
    g.output(g.quantize(x, 0x1p-7F, 40));
    EXPECT_THAT(relaxed_steps(g.model(), noise({1, 9, 5, 3})), ::testing::Contains("QuantizedConv")) << filters;
  }
}

TEST(RunInIntegers, LeavesArithmeticInFloatAtExact) {
  EXPECT_THAT(run(residual_block(uint8), noise({1, 3, 13, 12}), {}).steps,
              ::testing::Not(::testing::Contains(::testing::AnyOf("QuantizedConv", "QuantizedAdd"))));
}

TEST(RunInIntegers, CarriesTheLayoutThroughAFloatOperator) {
  QuantizedGraph g;
  Value* x = g.round_trip(g.input<float>({1, 4, 5, 5}), 0x1p-5F, 128);
  x = g.round_trip(g.op("Conv", {x, g.weights({6, 4, 1, 1}, 0)}), 0x1p-6F, 128);
  x = g.round_trip(g.op("Sigmoid", {x}), 0x1p-8F, 0);
  g.output(g.op("Conv", {x, g.weights({5, 6, 2, 2}, 0)}));
  EXPECT_THAT(relaxed_steps(g.model(), noise({1, 4, 5, 5})), ::testing::Contains("Transpose").Times(2));
}

TEST(RunInIntegers, TakesGemmAndAProductThatStaysFloat) {
  QuantizedGraph g;
  Value* x = g.round_trip(g.input<float>({3, 2, 5}), 0x1p-5F, 100);
  x = g.round_trip(g.op("Flatten", {x}), 0x1p-5F, 100);
  x = g.op("Gemm", {x, g.weights({19, 10}, 0), g.bias(19)}, {{"transB", 1}, {"alpha", 2.0F}, {"beta", 0.5F}});
  g.output(g.op("Tanh", {g.op("MatMul", {g.round_trip(x, 0x1p-4F, 128), g.weights({19, 7}, 1, uint8)})}));
  EXPECT_THAT(relaxed_steps(g.model(), noise({3, 2, 5})),
              ElementsAre("QuantizeLinear", ::testing::_, "QuantizedGemm", "QuantizedMatMul+Tanh"));
}

TEST(RunInIntegers, BroadcastsAnAdd) {
  QuantizedGraph g;
  Value* x = g.round_trip(g.input<float>({3, 37}), 0x1p-5F, 100);
  g.output(g.quantize(g.op("Add", {x, g.bias(37)}), 0x1p-4F, 127));
  EXPECT_THAT(relaxed_steps(g.model(), noise({3, 37})), ElementsAre("QuantizeLinear", "QuantizedAdd"));
}

TEST(RunInIntegers, DeclinesWeightsWhoseScalesDifferWithinASum) {
  QuantizedGraph g;
  g.output(g.op("MatMul", {g.round_trip(g.input<float>({2, 6}), 0x1p-5F, 100), g.weights({6, 6}, 0)}));
  EXPECT_THAT(relaxed_steps(g.model(), noise({2, 6})), ::testing::Contains("MatMul"));
}

TEST(RunInIntegers, DeclinesAPoolWhoseLevelsChange) {
  QuantizedGraph g;
  Value* x = g.round_trip(g.input<float>({1, 2, 6}), 0x1p-5F, 100);
  g.output(g.quantize(g.op("MaxPool", {x}, {{"kernel_shape", {2}}}), 0x1p-5F, 99));
  EXPECT_THAT(relaxed_steps(g.model(), noise({1, 2, 6})), ::testing::Contains("MaxPool"));
}

}  // namespace
}  // namespace isonnx::test
