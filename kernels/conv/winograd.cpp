#include "kernels/conv/winograd.hpp"

#include <array>

#include "kernels/conv/winograd_kernels.hpp"
#include "kernels/memory/scratch.hpp"

namespace isonnx::kernels {
namespace {

// Larger filters come with small images, where four times the weights would cost more than their products.
constexpr int64_t most_pairs_for_large_tiles = int64_t{256} * 256;

// What each of three taps adds to each point.
using TapShares = std::array<std::array<double, 3>, 6>;

TapShares tap_shares(int64_t tile) {
  if (tile == 2) return {{{-1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}}};
  const auto at = [](double point, double other) {
    const double scale = 1 / (2 * point * point * (point * point - other * other));
    return std::array{scale, scale * point, scale * point * point};
  };
  constexpr double a = winograd_near;
  constexpr double b = winograd_far;
  return {{{1 / (a * a * b * b), 0, 0}, at(a, b), at(-a, b), at(b, a), at(-b, a), {0, 0, 1}}};
}

// The tiles of a batch, counted in row-major order, and their way through a product.
class TileRun {
 public:
  TileRun(const Device& device, const PackedWeights& points, int64_t tile, const Window& window, const float* input,
          float* output, int64_t output_stride, const Epilogue& epilogue)
      : device_(device),
        points_(points),
        transforms_(tile == 2 ? device.kernels<WinogradKernels>().two : device.kernels<WinogradKernels>().four),
        tile_(tile),
        window_(window),
        down_(divide_up(window.output[0], tile)),
        across_(divide_up(window.output[1], tile)),
        input_(input),
        output_(output),
        output_stride_(output_stride),
        epilogue_(epilogue) {}

  int64_t tiles_per_image() const { return down_ * across_; }
  // Each is a cache line longer than it needs, so that the rows of a product do not crowd one set of the cache.
  int64_t input_floats() const { return points_.shape().groups * points_.shape().depth + 16; }
  int64_t sum_floats() const { return points_.columns() + 16; }

  void run(int64_t first, int64_t count) const {
    const Scratch<float> inputs(count * input_floats());
    const Scratch<float> sums(count * sum_floats());
    device_.parallel_for(count, input_floats(), [&](int64_t begin, int64_t end) {
      transform_inputs(first + begin, first + end, inputs.data() + begin * input_floats());
    });
    gemm(device_, count, {inputs.data(), input_floats()}, points_, sums.data(), sum_floats());
    device_.parallel_for(count, sum_floats(), [&](int64_t begin, int64_t end) {
      transform_outputs(first + begin, first + end, sums.data() + begin * sum_floats());
    });
  }

 private:
  void transform_inputs(int64_t begin, int64_t end, float* target) const {
    const int64_t channels = points_.shape().depth;
    const int64_t height = window_.input[0];
    const int64_t width = window_.input[1];
    const Scratch<float> zeros(channels);
    std::fill_n(zeros.data(), channels, 0.0F);
    for (int64_t index = begin; index < end; ++index, target += input_floats()) {
      const float* const image = input_ + index / tiles_per_image() * height * width * channels;
      const int64_t top = index / across_ % down_ * tile_ - window_.pads_begin[0];
      const int64_t left = index % across_ * tile_ - window_.pads_begin[1];
      std::array<const float*, 36> pixels;
      const float** pixel = pixels.data();
      for (int64_t y = top; y < top + tile_ + 2; ++y)
        for (int64_t x = left; x < left + tile_ + 2; ++x)
          *pixel++ = y >= 0 && y < height && x >= 0 && x < width ? image + (y * width + x) * channels : zeros.data();
      transforms_.input(pixels.data(), channels, target);
    }
  }

  void transform_outputs(int64_t begin, int64_t end, const float* sums) const {
    const int64_t filters = points_.shape().columns;
    const int64_t line = window_.output[1];
    for (int64_t index = begin; index < end;) {
      const int64_t top = index / across_ % down_ * tile_;
      const int64_t height = std::min(tile_, window_.output[0] - top);
      const int64_t start = (index / tiles_per_image() * window_.output[0] + top) * line;
      const int64_t left = index % across_ * tile_;
      const int64_t right = std::min(line, left + (end - index) * tile_);
      for (int64_t x = left; x < right; x += tile_, ++index, sums += sum_floats()) {
        const RegisterEpilogue registers = epilogue_.registers_at(start + x, 0);
        transforms_.output({sums, filters, output_ + (start + x) * output_stride_, output_stride_, line, height,
                            std::min(tile_, line - x), &registers});
      }
      for (int64_t pixel = start + left; pixel < start + height * line; pixel += line)
        epilogue_.finish(pixel, 0, {output_ + pixel * output_stride_, output_stride_, right - left, filters});
    }
  }

  const Device& device_;
  const PackedWeights& points_;
  WinogradKernels::Transforms transforms_;
  int64_t tile_;
  const Window& window_;
  int64_t down_;
  int64_t across_;
  const float* input_;
  float* output_;
  int64_t output_stride_;
  const Epilogue& epilogue_;
};

}  // namespace

WinogradFilters::WinogradFilters(const Device& device, const float* weights, int64_t filters, int64_t channels)
    : tile_(filters * channels <= most_pairs_for_large_tiles ? 4 : 2) {
  const auto side = static_cast<std::size_t>(tile_ + 2);
  const int64_t points = (tile_ + 2) * (tile_ + 2);
  const int64_t pairs = filters * channels;
  const TapShares shares = tap_shares(tile_);
  Tensor values = Tensor::allocate(DataType::float32, {points, filters, channels});
  float* const target = values.mutable_data<float>();
  device.parallel_for(filters, 6 * points * channels, [&](int64_t begin, int64_t end) {
    const Scratch<double> row(3 * channels);
    for (int64_t first = begin * channels; first < end * channels; first += channels) {
      for (std::size_t y = 0; y < side; ++y) {
        for (int64_t c = 0; c < channels; ++c) {
          const float* const taps = weights + (first + c) * 9;
          for (int64_t x = 0; x < 3; ++x)
            row[x * channels + c] = shares[y][0] * taps[x] + shares[y][1] * taps[3 + x] + shares[y][2] * taps[6 + x];
        }
        for (std::size_t x = 0; x < side; ++x) {
          float* const point = target + static_cast<int64_t>(y * side + x) * pairs + first;
          const auto [a, b, c] = shares[x];
          for (int64_t i = 0; i < channels; ++i)
            point[i] = static_cast<float>(a * row[i] + b * row[channels + i] + c * row[2 * channels + i]);
        }
      }
    }
  });
  points_ = PackedWeights(device, {DataType::float32, target, 1, channels},
                          {.depth = channels, .columns = filters, .groups = points});
}

void WinogradFilters::convolve(const Device& device, const Window& window, int64_t batch, const float* input,
                               float* output, int64_t output_stride, const Epilogue& epilogue) const {
  const TileRun run(device, points_, tile_, window, input, output, output_stride, epilogue);
  const int64_t tiles = batch * run.tiles_per_image();
  // A block's points stay in the second-level cache, unless reading the weights for so few tiles would cost more.
  const int64_t bytes = points_.columns() * points_.column_bytes();
  const int64_t cached_tiles = (64 << 10) / (run.input_floats() + run.sum_floats());
  const int64_t most = std::max<int64_t>(cached_tiles / 6 * 6, bytes <= (1 << 20) ? 18 : 54);
  int64_t blocks = divide_up(tiles, most);
  const bool is_shared = blocks >= device.threads();
  if (is_shared) blocks = divide_up(blocks, device.threads()) * device.threads();
  const int64_t sixes = divide_up(tiles, 6);
  const auto run_blocks = [&](int64_t begin, int64_t end) {
    for (int64_t block = begin; block < end; ++block) {
      const int64_t first = block * sixes / blocks * 6;
      const int64_t last = std::min(tiles, (block + 1) * sixes / blocks * 6);
      if (first < last) run.run(first, last - first);
    }
  };
  is_shared ? device.parallel_for(blocks, most * bytes / 64, run_blocks) : run_blocks(0, blocks);
}

}  // namespace isonnx::kernels
