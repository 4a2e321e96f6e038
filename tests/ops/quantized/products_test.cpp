#include <cmath>

#include "tests/ops/quantized/bytes.hpp"

namespace isonnx::test {
namespace {

using enum DataType;
using std::int32_t;

// For a [batch, rows, depth] by [batch, depth, columns] product, where either batch may be 1.
Tensor naive_product(const Tensor& a, const Tensor& b, const Tensor& a_zero, const Tensor& b_zero) {
  const int64_t batch = std::max(a.shape()[0], b.shape()[0]);
  const int64_t rows = a.shape()[1];
  const int64_t depth = a.shape()[2];
  const int64_t columns = b.shape()[2];
  std::vector<int32_t> sums;
  for (int64_t row = 0; row < batch * rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      int32_t& sum = sums.emplace_back();
      for (int64_t k = 0; k < depth; ++k)
        sum += (level(a, row * depth + k) - level(a_zero, row)) *
               (level(b, (row / rows * depth + k) * columns + column) - level(b_zero, row / rows * columns + column));
    }
  }
  return Tensor::of(sums, {batch, rows, columns});
}

TEST(MatMulInteger, EqualsANaiveLoopForEveryPairOfTypes) {
  int seed = 0;
  for (const Shape& sizes : {Shape{1, 1, 1}, {9, 64, 40}, {67, 70, 83}, {130, 5, 17}, {3, 0, 2}}) {
    ++seed;
    const DataType a_type = seed % 2 == 0 ? uint8 : int8;
    const DataType b_type = seed / 2 % 2 == 0 ? uint8 : int8;
    const Tensor a = byte_noise(a_type, {1, sizes[0], sizes[1]}, seed);
    const Tensor b = byte_noise(b_type, {1, sizes[1], sizes[2]}, seed + 10);
    const Tensor matrix = b.reshaped({sizes[1], sizes[2]});
    const Tensor a_zero = byte_noise(a_type, {}, seed);
    const Tensor b_zero = byte_noise(b_type, {sizes[2]}, seed);
    EXPECT_THAT(run_op("MatMulInteger", {a, matrix, a_zero, b_zero}), Is(naive_product(a, b, a_zero, b_zero)));
    EXPECT_THAT(run_op("MatMulInteger", {a, matrix}),
                Is(naive_product(a, b, bytes(a_type, {0}, {}), bytes(b_type, {0}, {}))));
  }
}

TEST(MatMulInteger, BroadcastsBatchesWithZeroPointsForEachRowAndColumn) {
  for (const int64_t a_batch : {1, 3}) {
    const Tensor a = byte_noise(uint8, {a_batch, 5, 6}, 1);
    const Tensor b = byte_noise(int8, {3, 6, 7}, 2);
    const Tensor a_zero = byte_noise(uint8, {a_batch, 5, 1}, 3);
    const Tensor b_zero = byte_noise(int8, {3, 1, 7}, 4);
    EXPECT_THAT(run_op("MatMulInteger", {a, b, a_zero, b_zero}), Is(naive_product(a, b, a_zero, b_zero)));
  }
}

TEST(MatMulInteger, TakesVectors) {
  const Tensor vector = bytes(uint8, {1, 2}, {2});
  const Tensor matrices = bytes(int8, {1, 2, 3, 4, 5, 6, 7, -8}, {2, 2, 2});
  EXPECT_THAT(run_op("MatMulInteger", {vector, matrices}), Is(Tensor::of<int32_t>({7, 10, 19, -10}, {2, 2})));
  EXPECT_THAT(run_op("MatMulInteger", {matrices, vector}), Is(Tensor::of<int32_t>({5, 11, 17, -9}, {2, 2})));
}

TEST(MatMulInteger, NeverSaturatesAndWrapsRoundInInt32) {
  const int64_t depth = 70'000;
  EXPECT_THAT(run_op("MatMulInteger",
                     {bytes(uint8, std::vector(depth, 255), {depth}), bytes(int8, std::vector(depth, -128), {depth})}),
              Is(Tensor::scalar(static_cast<int32_t>(depth * 255 * -128))));
}

// Without VNNI, another kernel runs if few activations lie far from their zero point.
TEST(MatMulInteger, NeverSaturatesOnAFewLargeActivations) {
  const Tensor b = byte_noise(int8, {1, 150, 70}, 2);
  const Tensor b_zero = byte_noise(int8, {70}, 3);
  for (const DataType type : {uint8, int8}) {
    const int lowest = type == int8 ? -128 : 0;
    for (const int zero : {0, 100, 255}) {
      std::vector<int> levels(std::size_t{67} * 150);
      for (int i = 0; int& each : levels) {
        each = lowest + std::clamp(i % 46 > 1 ? zero + i % 61 - 30 : i % 4 < 2 ? 255 : 0, 0, 255);
        ++i;
      }
      const Tensor a = bytes(type, levels, {1, 67, 150});
      const Tensor a_zero = bytes(type, {lowest + zero}, {});
      EXPECT_THAT(run_op("MatMulInteger", {a, b.reshaped({150, 70}), a_zero, b_zero}),
                  Is(naive_product(a, b, a_zero, b_zero)));
    }
  }
}

TEST(MatMulInteger, StopsAtADeadlineBetweenSmallBatches) {
  EXPECT_TRUE(stops_at_deadline("MatMulInteger", {Tensor::zeros(DataType::uint8, {1024, 1, 1, 1024}),
                                                  Tensor::zeros(DataType::uint8, {1, 1024, 1024, 1})}));
}

TEST(MatMulInteger, RejectsZeroPointsOfAnotherLength) {
  const Tensor matrix = byte_noise(uint8, {3, 3}, 1);
  EXPECT_THAT(error_of([&] { run_op("MatMulInteger", {matrix, matrix, {}, byte_noise(uint8, {2}, 1)}); }),
              HasSubstr("input 3 must have one element or"));
}

Tensor as_floats(const Tensor& levels, const Tensor& zero_points) {
  std::vector<float> values;
  for (int64_t i = 0; i < levels.count(); ++i)
    values.push_back(
        static_cast<float>(level(levels, i) - level(zero_points, i * zero_points.count() / levels.count())));
  return floats(values, levels.shape());
}

// These sums are small enough for the float32 convolution to be exact.
TEST(ConvInteger, EqualsTheConvolutionOfTheDifferences) {
  const struct {
    Shape input;
    Shape filters;
    Attributes attributes;
  } cases[] = {
      {{2, 3, 11, 12}, {20, 3, 5, 5}, {{"pads", {2, 1, 0, 3}}, {"strides", {2, 1}}}},
      {{1, 8, 9, 9}, {70, 8, 1, 1}, {{"strides", {2, 2}}}},
      {{1, 6, 7, 8}, {10, 3, 2, 3}, {{"group", 2}, {"dilations", {2, 2}}, {"auto_pad", "SAME_LOWER"}}},
      {{2, 70, 6, 5}, {70, 1, 3, 3}, {{"group", 70}, {"pads", {1, 1, 1, 1}}}},
      {{1, 16, 9}, {16, 1, 3}, {{"group", 16}}},
      {{2, 19, 5, 17}, {19, 1, 5, 5}, {{"group", 19}, {"pads", {2, 2, 2, 2}}}},
      {{1, 32, 9, 23}, {32, 1, 3, 3}, {{"group", 32}, {"pads", {0, 1, 1, 0}}, {"strides", {2, 2}}}},
      {{3, 9, 37}, {9, 1, 5}, {{"group", 9}, {"strides", Attribute::Ints{2}}}},
      {{1, 21, 12, 11}, {21, 1, 7, 7}, {{"group", 21}, {"pads", {3, 3, 3, 3}}}},
      {{1, 8, 3, 4, 75}, {8, 1, 2, 2, 7}, {{"group", 8}, {"strides", {1, 1, 2}}, {"dilations", {1, 2, 1}}}},
      {{3, 8, 9, 5}, {50, 8, 1, 1}, {}},
      {{1, 64, 7, 9}, {66, 64, 3, 3}, {}},
      {{1, 8, 4, 19}, {8, 1, 2, 3}, {{"group", 8}, {"dilations", {1, 2}}}},
      {{2, 20, 9, 14}, {35, 20, 3, 3}, {{"pads", {1, 0, 2, 1}}}},
      {{1, 4, 3, 4, 5}, {3, 4, 2, 2, 2}, {{"pads", {1, 0, 0, 0, 1, 0}}, {"dilations", {1, 1, 3}}}},
  };
  int seed = 0;
  for (const auto& each : cases) {
    ++seed;
    const Tensor x = byte_noise(seed % 2 == 0 ? uint8 : int8, each.input, seed);
    const Tensor w = byte_noise(seed % 3 == 0 ? uint8 : int8, each.filters, seed + 10);
    const Tensor x_zero = byte_noise(x.type(), {}, seed + 20);
    // With a zero point in the middle, the differences are bytes, and dot products take them.
    for (const Tensor& w_zero :
         {byte_noise(w.type(), {each.filters[0]}, seed + 30), bytes(w.type(), {w.type() == uint8 ? 128 : 0}, {})}) {
      const Tensor exact = run_op("Conv", {as_floats(x, x_zero), as_floats(w, w_zero)}, each.attributes);
      const std::span<const float> sums = exact.values<float>();
      EXPECT_THAT(run_op("ConvInteger", {x, w, x_zero, w_zero}, each.attributes),
                  Is(Tensor::of(std::vector<int32_t>(sums.begin(), sums.end()), exact.shape())))
          << seed;
    }
  }
}

TEST(ConvInteger, TakesAnyNumberOfTapsWithoutChannels) {
  const Tensor empty = Tensor::zeros(DataType::int8, {1, 0, int64_t{1} << 60});
  EXPECT_THAT(run_op("ConvInteger", {empty, empty}), Is(Tensor::zeros(DataType::int32, {1, 1, 1})));
}

TEST(QLinearMatMul, ScalesEachSumByItsRowAndColumn) {
  const Tensor a = byte_noise(int8, {1, 5, 9}, 1);
  const Tensor b = byte_noise(uint8, {1, 9, 21}, 2);
  const Tensor a_zero = bytes(int8, {-3}, {});
  const Tensor b_zero = bytes(uint8, {120}, {});
  const Tensor a_scale = noise({5}, 3);
  const Tensor b_scale = noise({21}, 4);
  const Tensor sums = naive_product(a, b, a_zero, b_zero);
  std::vector<int> expected;
  for (int64_t i = 0; i < sums.count(); ++i) {
    const float factor = a_scale.data<float>()[i / 21] * b_scale.data<float>()[i % 21] / 190.0F;
    const float scaled = static_cast<float>(sums.data<int32_t>()[i]) * factor;
    expected.push_back(std::clamp(static_cast<int>(std::nearbyint(scaled)) + 7, -128, 127));
  }
  EXPECT_THAT(
      run_op("QLinearMatMul", {a, a_scale, a_zero, b, b_scale, b_zero, Tensor::scalar(190.0F), bytes(int8, {7}, {})}),
      Is(bytes(int8, expected, sums.shape())));
}

TEST(QLinearConv, AddsTheBiasAndRoundsTiesToEven) {
  const Tensor zero = bytes(uint8, {0}, {});
  std::vector<Tensor> inputs = {bytes(uint8, {0, 1, 2, 255}, {1, 1, 4}),
                                Tensor::scalar(1.0F),
                                zero,
                                bytes(uint8, {1, 3}, {2, 1, 1}),
                                floats({1, 2}),
                                zero,
                                Tensor::scalar(2.0F),
                                bytes(uint8, {1}, {}),
                                Tensor::of<int32_t>({1, -5})};
  EXPECT_THAT(run_op("QLinearConv", inputs), Is(bytes(uint8, {1, 2, 3, 129, 0, 0, 2, 255}, {1, 2, 4})));
  inputs.back() = Tensor::of<int32_t>({1});
  EXPECT_THAT(error_of([&] { run_op("QLinearConv", inputs); }), HasSubstr("biases and filters"));
}

}  // namespace
}  // namespace isonnx::test
