// A session uses this form only on x86, and with VNNI for few sizes, so here it is called by name.

#include "kernels/conv/integer_winograd.hpp"

#include "tests/ops/quantized/bytes.hpp"
#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

using std::int32_t;

struct ByteConvolution {
  int64_t channels() const { return image.shape()[3]; }
  int64_t filters() const { return weights.shape()[0]; }
  kernels::WeightShape shape() const {
    return {.depth = 9 * channels(), .columns = filters(), .taps = 9, .taps_per_segment = 3, .takes_winograd = true};
  }
  kernels::StoredWeights stored() const {
    return {weights.type(), weights.bytes(), 1, 9 * channels(), nullptr, weight_zero_points.data<std::uint8_t>(),
            {0, 1}};
  }
  kernels::Window window() const {
    const Shape input = image.shape().slice(1, 3);
    return {input, {input[0] + 1, input[1] - 1}, {3, 3}, {1, 1}, {1, 1}, {2, 0}, {1, 1}};
  }

  std::vector<int32_t> naive(const std::vector<int32_t>& bias) const {
    const kernels::Window geometry = window();
    std::vector<int32_t> sums;
    for (int64_t row = 0; row < image.shape()[0] * geometry.output.count(); ++row) {
      for (int64_t filter = 0; filter < filters(); ++filter) {
        int32_t& sum = sums.emplace_back(bias[filter]);
        for (int64_t tap = 0; tap < 9; ++tap) {
          const int64_t position = input_position(geometry, 2, row % geometry.output.count(), tap);
          const int64_t pixel = row / geometry.output.count() * geometry.input.count() + position;
          for (int64_t c = 0; position >= 0 && c < channels(); ++c)
            sum += (level(image, pixel * channels() + c) - level(zero_point, 0)) *
                   (level(weights, (filter * channels() + c) * 9 + tap) - level(weight_zero_points, filter));
        }
      }
    }
    return sums;
  }

  void check() const {
    std::vector<int32_t> bias;
    for (int32_t i = 0; i < filters(); ++i) bias.push_back(1'000'003 * (i - 9));
    const std::vector<int32_t> expected = naive(bias);
    for (const Isa isa : supported_isas()) {
      const kernels::Device device(isa);
      std::vector<int32_t> memory(kernels::PackedWeights::storage_bytes(device, stored(), shape()) / 4);
      const kernels::PackedWeights packed(device, stored(), shape(), memory.data());
      std::vector<int32_t> sums(expected.size());
      kernels::convolve_by_integer_winograd(device, {image, window(), &zero_point}, packed, bias.data(),
                                            [&](int64_t row, int64_t column, const kernels::SumTile& tile) {
                                              for (int64_t i = 0; i < tile.rows; ++i)
                                                std::copy_n(tile.data + i * tile.row_stride, tile.columns,
                                                            &sums[(row + i) * filters() + column]);
                                            });
      EXPECT_THAT(Tensor::of(sums), Is(Tensor::of(expected))) << join_text(image.shape(), " on ", isa);
    }
  }

  Tensor image;
  Tensor zero_point;
  Tensor weights;
  Tensor weight_zero_points;
};

TEST(IntegerWinograd, EqualsANaiveLoop) {
  int seed = 0;
  for (const Shape& image : {Shape{1, 1, 2, 4}, {2, 13, 18, 20}, {1, 7, 9, 72}, {3, 2, 40, 16}}) {
    const DataType type = ++seed % 2 == 0 ? DataType::uint8 : DataType::int8;
    const DataType weight_type = seed < 3 ? DataType::uint8 : DataType::int8;
    const int64_t filters = 23 * seed - 5;
    ByteConvolution{byte_noise(type, image, seed), byte_noise(type, {}, seed + 10),
                    byte_noise(weight_type, {filters, image[3], 3, 3}, seed + 20),
                    byte_noise(weight_type, {filters}, seed + 30)}
        .check();
  }
}

// Differences of 255 and -255, on bytes of 255 with stripes of zeros that drive each transform to its ends.
ByteConvolution extreme_convolution(int64_t channels) {
  std::vector<int> pixels;
  for (int64_t i = 0; i < 144 * channels; ++i)
    pixels.push_back(i / channels / 12 < 6 || (i / channels % 12 / 2 + i / channels / 24) % 2 == 0 ? 255 : 0);
  std::vector<int> weights(channels * 9 * 16, 0);
  std::fill_n(weights.begin(), weights.size() / 2, 255);
  std::vector<int> zero_points(16, 255);
  std::fill_n(zero_points.begin(), 8, 0);
  using enum DataType;
  return {bytes(uint8, pixels, {1, 12, 12, channels}), bytes(uint8, {0}, {}),
          bytes(uint8, weights, {16, channels, 3, 3}), bytes(uint8, zero_points, {16})};
}

TEST(IntegerWinograd, TakesTheLargestSumsThatItCanHoldAndNoLarger) {
  const ByteConvolution largest = extreme_convolution(56);
  const ByteConvolution larger = extreme_convolution(60);
  largest.check();
  for (const Isa isa : supported_isas()) {
    const kernels::Device device(isa);
    EXPECT_EQ(kernels::PackedWeights(device, largest.stored(), largest.shape()).shape().takes_winograd,
              device.kernels<kernels::IntegerProductKernels>().prefers_pairs);
    EXPECT_FALSE(kernels::PackedWeights(device, larger.stored(), larger.shape()).shape().takes_winograd);
  }
}

}  // namespace
}  // namespace isonnx::test
