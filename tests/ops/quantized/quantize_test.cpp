#include <cmath>

#include "kernels/quantized/half.hpp"
#include "tests/ops/quantized/bytes.hpp"

namespace isonnx::test {
namespace {

using enum DataType;

TEST(QuantizeLinear, RoundsTiesToEvenBeforeAddingTheZeroPoint) {
  EXPECT_THAT(run_op("QuantizeLinear", {floats({1, 3, 5, -1, -3}), Tensor::scalar(2.0F), bytes(int8, {1}, {})}),
              Is(bytes(int8, {1, 3, 3, 1, -1}, {5})));
}

TEST(QuantizeLinear, SaturatesEachTypeAndGivesZeroForNan) {
  const Tensor x = floats({-infinity, 1e30F, not_a_number});
  const Tensor one = Tensor::scalar(1.0F);
  EXPECT_THAT(run_op("QuantizeLinear", {x, one, bytes(uint8, {9}, {})}), Is(bytes(uint8, {0, 255, 0}, {3})));
  EXPECT_THAT(run_op("QuantizeLinear", {x, one}, {{"output_dtype", int4}}), Is(bytes(int4, {-8, 7, 0}, {3})));
  EXPECT_THAT(run_op("QuantizeLinear", {x, one}, {{"output_dtype", uint2}}), Is(bytes(uint2, {0, 3, 0}, {3})));
  EXPECT_THAT(run_op("QuantizeLinear", {x, one, Tensor::scalar<std::int16_t>(9)}),
              Is(Tensor::of<std::int16_t>({-32768, 32767, 0})));
  EXPECT_THAT(run_op("QuantizeLinear", {floats({1e30F, 1}), one}, {{"output_dtype", float8e4m3fn}}),
              Is(bytes(float8e4m3fn, {0x7e, 0x38}, {2})));
}

TEST(QuantizeLinear, DividesInThePrecisionAskedFor) {
  const std::vector<Tensor> inputs = {floats({100.51F}), Tensor::scalar(1.0F)};
  EXPECT_THAT(run_op("QuantizeLinear", inputs), Is(bytes(uint8, {101}, {1})));
  EXPECT_THAT(run_op("QuantizeLinear", inputs, {{"precision", float16}}), Is(bytes(uint8, {100}, {1})));
}

TEST(Quantization, EqualsANaiveLoopAtEveryGranularity) {
  const Shape shape = {5, 7, 37};
  const struct {
    int axis;
    int block_size;
    Shape parameters;
    int64_t (*index)(int64_t i);
  } cases[] = {{1, 0, {}, [](int64_t) { return int64_t{0}; }},
               {1, 0, {7}, [](int64_t i) { return i / 37 % 7; }},
               {-1, 0, {37}, [](int64_t i) { return i % 37; }},
               {1, 3, {5, 3, 37}, [](int64_t i) { return (i / 37 / 7 * 3 + i / 37 % 7 / 3) * 37 + i % 37; }},
               {2, 20, {5, 7, 2}, [](int64_t i) { return i / 37 * 2 + i % 37 / 20; }}};
  for (const auto& each : cases) {
    const DataType type = each.axis == 1 ? int8 : uint8;
    const int low = type == int8 ? -128 : 0;
    const Tensor x = noise(shape);
    const Tensor scale = run_op("Mul", {noise(each.parameters, 2), Tensor::scalar(0.03F)});
    const Tensor zero_point = byte_noise(type, each.parameters, 3);
    std::vector<int> levels;
    std::vector<float> restored;
    for (int64_t i = 0; i < x.count(); ++i) {
      const float step = scale.data<float>()[each.index(i)];
      const int zero = level(zero_point, each.index(i));
      levels.push_back(std::clamp(static_cast<int>(std::nearbyint(x.data<float>()[i] / step)) + zero, low, low + 255));
      restored.push_back(static_cast<float>(levels.back() - zero) * step);
    }
    const Attributes attributes = {{"axis", each.axis}, {"block_size", each.block_size}};
    const Tensor y = bytes(type, levels, shape);
    EXPECT_THAT(run_op("QuantizeLinear", {x, scale, zero_point}, attributes), Is(y));
    EXPECT_THAT(run_op("DequantizeLinear", {y, scale, zero_point}, attributes), Is(floats(restored, shape)));
  }
}

TEST(Quantization, RejectsScalesThatDoNotFitTheAxis) {
  EXPECT_THAT(error_of([] { run_op("QuantizeLinear", {ramp({2, 3}), floats({1, 2})}); }), HasSubstr("have shape [3]"));
  EXPECT_THAT(error_of([] { run_op("QuantizeLinear", {ramp({1, 2}), floats({1, 2}), bytes(int8, {0}, {1})}); }),
              HasSubstr("the zero point must have"));
}

TEST(DequantizeLinear, TakesInt32AndGivesTheTypeAskedFor) {
  const Tensor x = Tensor::of<std::int32_t>({-70000, 3});
  EXPECT_THAT(run_op("DequantizeLinear", {x, floats({0.5, 2})}, {{"axis", 0}}), Is(floats({-35000, 6})));
  const Tensor half =
      run_op("DequantizeLinear", {bytes(int4, {-3}, {}), Tensor::scalar(0.5F)}, {{"output_dtype", float16}});
  ASSERT_EQ(half.type(), float16);
  EXPECT_EQ(kernels::float16_to_float(*half.data<std::uint16_t>()), -1.5F);
}

TEST(DynamicQuantizeLinear, FindsTheRangeOfALongInputAndIgnoresNan) {
  Tensor x = noise({70'001});
  x.mutable_data<float>()[5] = not_a_number;
  x.mutable_data<float>()[41'234] = -10;
  x.mutable_data<float>()[70'000] = 41;
  const Tensor scale = Tensor::scalar(0.2F);
  const Tensor zero_point = bytes(uint8, {50}, {});
  EXPECT_THAT(run_node("DynamicQuantizeLinear", {x}, {}, 3),
              ElementsAre(Is(run_op("QuantizeLinear", {x, scale, zero_point})), Is(scale), Is(zero_point)));
}

TEST(DynamicQuantizeLinear, GivesZerosAScaleOfOne) {
  EXPECT_THAT(run_node("DynamicQuantizeLinear", {floats({0, -0.0F})}, {}, 3),
              ElementsAre(Is(bytes(uint8, {0, 0}, {2})), Is(Tensor::scalar(1.0F)), Is(bytes(uint8, {0}, {}))));
}

}  // namespace
}  // namespace isonnx::test
