#include "kernels/conv/integer_winograd.hpp"

#include <algorithm>
#include <utility>

#include "kernels/conv/integer_winograd_kernels.hpp"
#include "kernels/memory/scratch.hpp"
#include "kernels/product/format_quads.hpp"

namespace isonnx::kernels {
namespace {

using std::int32_t;
using std::uint8_t;
using Transforms = IntegerWinogradKernels;

void pack_points(const StoredWeights& source, const WeightShape& shape, const PanelPlace& panel, void* target) {
  constexpr int span = Transforms::span;
  const int64_t pairs = shape.depth / shape.taps / 2;
  const int64_t count = 2 * panel.stride;
  int32_t* const sums = static_cast<int32_t*>(target) + Transforms::points * pairs * panel.stride;
  std::fill_n(sums, panel.stride, 0);
  // [tap, column, channel of the pair], and then the same with the taps' rows transformed.
  const Scratch<std::int16_t> taps((9 + 3) * count);
  std::int16_t* const line = taps.data() + 9 * count;
  std::fill_n(taps.data(), 9 * count, 0);
  const auto transform = [count](int point, const std::int16_t* from, int64_t step, std::int16_t* __restrict to) {
    const auto [a, b, c] = Transforms::filter_transform[point];
    for (int64_t i = 0; i < count; ++i)
      to[i] = static_cast<std::int16_t>(a * from[i] + b * from[step + i] + c * from[2 * step + i]);
  };
  for (int64_t pair = 0; pair < pairs; ++pair) {
    const int64_t channel = pair % (pairs / 2) * 4 + pair / (pairs / 2);
    for (int64_t column = 0; column < panel.columns; ++column) {
      const ColumnDifferences filter(source, panel.first_column + column);
      for (int64_t half = 0; half < 2; ++half)
        for (int64_t tap = 0; tap < 9; ++tap)
          sums[column] += taps[tap * count + 2 * column + half] = filter[(channel + 2 * half) * 9 + tap];
    }
    for (int i = 0; i < span; ++i) {
      for (int64_t tap = 0; tap < 3; ++tap) transform(i, taps.data() + tap * count, 3 * count, line + tap * count);
      for (int j = 0; j < span; ++j)
        transform(j, line, count, static_cast<std::int16_t*>(target) + ((i * span + j) * pairs + pair) * count);
    }
  }
}

// A task is a block of tiles and a panel.
class IntegerWinograd {
 public:
  IntegerWinograd(const Device& device, const ByteImage& a, const PackedWeights& b, const int32_t* bias, SumSink sink)
      : transforms_(device.kernels<Transforms>()),
        multiply_(device.kernels<IntegerProductKernels>().multiply_shorts),
        a_(a),
        b_(b),
        bias_(bias),
        sink_(sink),
        channels_(a.image.shape().back()),
        tile_rows_(divide_up(a.window.output[0], tile)),
        tile_columns_(divide_up(a.window.output[1], tile)),
        tiles_(a.image.shape()[0] * tile_rows_ * tile_columns_),
        units_(divide_up(tiles_, unit)),
        blocks_(std::min(units_, divide_up(tiles_, most_tiles * device.threads()) * device.threads())),
        block_(divide_up(units_, blocks_) * unit),
        padding_(channels_) {
    std::fill_n(padding_.data(), channels_, a.zero_points ? *a.zero_points->data<uint8_t>() : 0);
    for (int64_t i = 0; i < most_tiles; ++i) offsets_[i] = 2 * i * channels_;
  }

  int64_t task_count() const { return blocks_ * b_.panel_count(); }
  int64_t task_cost() const { return block_ * b_.column_bytes() / 2; }

  void run(Tasks& tasks) const {
    const int64_t stride = b_.format().panel_columns;
    const Scratch<int32_t> inputs(points * input_stride());
    const Scratch<int32_t> products(points * product_stride());
    const Scratch<int32_t> sums((tile * tile * block_ + 1) * stride);
    for (int64_t transformed = -1; tasks.remain(); ++tasks.begin) {
      const int64_t block = tasks.begin / b_.panel_count();
      const int64_t first = block * units_ / blocks_ * unit;
      const int64_t count = std::min(tiles_, (block + 1) * units_ / blocks_ * unit) - first;
      const Panel panel = b_.panel(tasks.begin % b_.panel_count());
      if (std::exchange(transformed, first) != first)
        for (int64_t i = 0; i < count; ++i) transform_input(first + i, inputs.data() + i * channels_ / 2);
      std::fill_n(sums.data(), stride, 0);
      multiply(inputs.data(), panel, sums.data(), {products.data(), stride, count, panel.columns});
      finish(first, count, panel, products.data(), sums.data());
    }
  }

 private:
  static constexpr int64_t tile = Transforms::tile;
  static constexpr int64_t span = Transforms::span;
  static constexpr int64_t points = Transforms::points;
  // The points of so many stay in the second-level cache.
  static constexpr int64_t most_tiles = 20;
  // The product takes so many at a time.
  static constexpr int64_t unit = 4;

  // From one point to the next. A further cache line spreads them over the cache's sets.
  int64_t input_stride() const { return block_ * channels_ / 2 + 16; }
  int64_t product_stride() const { return block_ * b_.format().panel_columns + 16; }

  void transform_input(int64_t index, int32_t* target) const {
    const Window& window = a_.window;
    const int64_t image = index / tile_columns_ / tile_rows_;
    const int64_t top = index / tile_columns_ % tile_rows_ * tile - window.pads_begin[0];
    const int64_t left = index % tile_columns_ * tile - window.pads_begin[1];
    const auto [height, width] = std::pair(window.input[0], window.input[1]);
    const auto* const bytes = a_.image.data<uint8_t>();
    const uint8_t* pixels[points];
    const uint8_t** pixel = pixels;
    for (int64_t y = top; y < top + span; ++y)
      for (int64_t x = left; x < left + span; ++x)
        *pixel++ = y >= 0 && y < height && x >= 0 && x < width ? bytes + ((image * height + y) * width + x) * channels_
                                                               : padding_.data();
    transforms_.transform_input(pixels, channels_ / 4, unsigned_flip(a_.image.type()), target, input_stride());
  }

  void multiply(const int32_t* inputs, const Panel& panel, const int32_t* zeros, SumTile products) const {
    const int64_t start = 0;
    const int64_t size = 2 * channels_ * panel.stride;
    const auto* weights = static_cast<const std::byte*>(panel.data);
    for (int64_t point = 0; point < points; ++point, weights += size, products.data += product_stride()) {
      const ByteRows rows = {reinterpret_cast<const uint8_t*>(inputs + point * input_stride()), offsets_, &start, 1,
                             2 * channels_};
      multiply_(rows, {weights, zeros, weights + size, size}, products);
    }
  }

  // The sink takes a line of each run of tiles that lie side by side. `starts` has room for those lines after it.
  void finish(int64_t first, int64_t count, const Panel& panel, const int32_t* products, int32_t* starts) const {
    const int64_t stride = b_.format().panel_columns;
    const int32_t* const column_sums = static_cast<const int32_t*>(panel.data) + points * channels_ / 2 * panel.stride;
    const std::uint32_t zero_point = padding_[0] ^ unsigned_flip(a_.image.type());
    for (int64_t i = 0; i < panel.columns; ++i)
      starts[i] = static_cast<int32_t>((bias_ ? bias_[panel.first_column + i] : 0) - zero_point * column_sums[i]);
    const auto [height, width] = std::pair(a_.window.output[0], a_.window.output[1]);
    int32_t* const lines = starts + stride;
    for (int64_t done = 0, run = 0; done < count; done += run) {
      const int64_t row = (first + done) / tile_columns_;
      const int64_t column = (first + done) % tile_columns_;
      run = std::min(count - done, tile_columns_ - column);
      for (int64_t i = 0; i < run; ++i)
        transforms_.transform_output(products + (done + i) * stride, product_stride(), starts,
                                     {lines + i * tile * stride, stride, tile, panel.columns}, run * tile * stride);
      const int64_t top = row % tile_rows_ * tile;
      for (int64_t y = 0; y < std::min(tile, height - top); ++y)
        sink_((row / tile_rows_ * height + top + y) * width + column * tile, panel.first_column,
              {lines + y * run * tile * stride, stride, std::min(run * tile, width - column * tile), panel.columns});
    }
  }

  const Transforms& transforms_;
  IntegerProductKernels::Multiply multiply_;
  const ByteImage& a_;
  const PackedWeights& b_;
  const int32_t* bias_;
  SumSink sink_;
  int64_t channels_;
  int64_t tile_rows_;
  int64_t tile_columns_;
  int64_t tiles_;
  int64_t units_;
  int64_t blocks_;
  // The most tiles of one.
  int64_t block_;
  /// A pixel of zero points.
  Scratch<uint8_t> padding_;
  int64_t offsets_[most_tiles];
};

}  // namespace

bool suits_integer_winograd(const Device& device, const StoredWeights& source, const WeightShape& shape) {
  if (device.isa() != Isa::avx2 && device.isa() != Isa::avx512) return false;
  // The weights take eight times the memory, and larger ones would wait on it. With VNNI, the products leave less time
  // for that and for the transforms.
  const bool has_vnni = !device.kernels<IntegerProductKernels>().prefers_pairs;
  const int64_t fewest = has_vnni ? 64 : 16;
  const int64_t most = has_vnni ? 128 : 256;
  const int64_t channels = shape.depth / shape.taps;
  if (channels % 4 != 0 || std::min(channels, shape.columns) < fewest || channels * shape.columns > most * most)
    return false;
  for (int64_t column = 0; column < shape.columns; ++column) {
    const ColumnDifferences filter(source, column);
    int32_t sum = 0;
    int32_t sizes = 0;
    for (int64_t k = 0; k < shape.depth; ++k) sum += filter[k], sizes += std::abs(filter[k]);
    if (int64_t{255} * (sizes + std::abs(sum)) / 2 >= Transforms::sum_limit) return false;
  }
  return true;
}

WeightFormat integer_winograd_format(const Device& device) {
  WeightFormat format = quad_format(device);
  format.column_bytes = [](const WeightShape& shape) { return shape.depth / shape.taps * 2 * Transforms::points + 4; };
  format.pack = pack_points;
  return format;
}

void convolve_by_integer_winograd(const Device& device, const ByteImage& a, const PackedWeights& b, const int32_t* bias,
                                  SumSink sink) {
  const IntegerWinograd product(device, a, b, bias, sink);
  device.share_out(product.task_count(), product.task_cost(), [&](Tasks& tasks) { product.run(tasks); });
}

}  // namespace isonnx::kernels
