#include "tests/lower/steps.hpp"

namespace isonnx::test {
namespace {

Tensor all_bytes(DataType type) { return cast(cast(ramp({2, 256}), DataType::int32), type); }

Value* dequantize(GraphBuilder& g, DataType type, float scale) {
  return g.op("DequantizeLinear",
              {g.input(type, {2, 256}), g.scalar(scale), g.constant(cast(Tensor::scalar(100.0F), type))});
}

void quantize(GraphBuilder& g, Value* x, float scale) {
  g.output(g.op("QuantizeLinear", {x, g.scalar(scale), g.constant(Tensor::scalar<std::uint8_t>(77))}));
}

TEST(ByteFunctions, AreLookedUp) {
  for (const DataType type : {DataType::uint8, DataType::int8}) {
    GraphBuilder g;
    Value* x = dequantize(g, type, 0.03F);
    quantize(g, g.op("Mul", {x, g.op("Sigmoid", {g.op("Mul", {x, g.scalar(1.7F)})})}), 0.02F);
    EXPECT_THAT(steps_of(g, {all_bytes(type)}), ElementsAre("ByteTable"));
  }
}

TEST(ByteFunctions, AreComputedWhereTheyReadMoreThanOneByte) {
  for (const bool has_two_inputs : {true, false}) {
    GraphBuilder g;
    Value* x = dequantize(g, DataType::uint8, 0.03F);
    Value* y = dequantize(g, DataType::uint8, 0.01F);
    quantize(g, g.op("Sub", {x, has_two_inputs ? y : g.constant(noise({256}))}), 0.02F);
    EXPECT_THAT(steps_of(g, {all_bytes(DataType::uint8), all_bytes(DataType::uint8)}),
                ::testing::Contains("QuantizeLinear"));
  }
}

TEST(ByteFunctions, BringThePartsOfAConcatToItsLevels) {
  GraphBuilder g;
  Value* x = dequantize(g, DataType::int8, 0.03F);
  quantize(g, g.op("Concat", {x, dequantize(g, DataType::uint8, 0.02F)}, {{"axis", 1}}), 0.02F);
  EXPECT_THAT(steps_of(g, {all_bytes(DataType::int8), all_bytes(DataType::uint8)}),
              ElementsAre("ByteTable", "ByteTable", "Concat"));
}

TEST(ByteFunctions, AProductOfTwoIsWithinOneLevelAtRelaxed) {
  for (const float scale : {0.05F, 1e-4F}) {
    GraphBuilder g;
    Value* x = dequantize(g, DataType::int8, 0.03F);
    quantize(g, g.op("Mul", {x, dequantize(g, DataType::uint8, 0.02F)}), scale);
    const Inputs inputs = {{"x0", all_bytes(DataType::int8)},
                           {"x1", cast(run_op("Mul", {noise({2, 256}), Tensor::scalar(127.0F)}), DataType::uint8)}};
    const Tensor exact = Session(g.model()).run(inputs)[0];
    std::vector<ProfileEntry> profile;
    const Tensor relaxed =
        Session(g.model(), {.level = Level::relaxed, .isa = Isa::scalar}).run(inputs, {.profile = &profile})[0];
    EXPECT_EQ(profile[0].op_type == "QuantizedMul", scale == 0.05F);
    EXPECT_THAT(Session(g.model(), {.level = Level::relaxed}).run(inputs)[0], Is(relaxed));
    for (int64_t i = 0; i < exact.count(); ++i)
      EXPECT_NEAR(relaxed.data<std::uint8_t>()[i], exact.data<std::uint8_t>()[i], 1);
  }
}

TEST(ByteFunctions, AMeanComesFromTheExactSumAtRelaxed) {
  GraphBuilder g;
  Value* x = g.op("DequantizeLinear",
                  {g.input<std::int8_t>({1, 2, 600}), g.scalar(0.25F), g.constant(Tensor::scalar<std::int8_t>(-3))});
  g.output(g.op("GlobalAveragePool", {x}));
  std::vector<std::int8_t> bytes(600, 127);
  bytes.resize(900, -128);
  bytes.resize(1200, 1);
  const Tensor planes = Tensor::of(bytes, {1, 2, 600});
  EXPECT_THAT(steps_of(g, {planes}), ElementsAre("DequantizeLinear", "GlobalAveragePool"));
  for (const Isa isa : supported_isas()) {
    std::vector<ProfileEntry> profile;
    EXPECT_THAT(
        Session(g.model(), {.level = Level::relaxed, .isa = isa}).run({{"x0", planes}}, {.profile = &profile})[0],
        Is(floats({32.5, -15.125}, {1, 2, 1})));
    EXPECT_EQ(profile[0].op_type, "QuantizedGlobalAveragePool");
  }
}

}  // namespace
}  // namespace isonnx::test
