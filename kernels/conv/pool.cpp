#include "kernels/conv/pool.hpp"

#include <algorithm>
#include <limits>

#include "kernels/conv/padded_bands.hpp"
#include "kernels/formula/reduction.hpp"
#include "kernels/memory/scratch.hpp"
#include "kernels/movement/transposition.hpp"
#include "kernels/threads/pace.hpp"

namespace isonnx::kernels {
namespace {

// Working copies of about this many floats stay in the first-level cache beside their source.
constexpr int64_t cached_floats = 4096;
// A row whose windows read more floats than this goes in pieces, between which a run can be stopped.
constexpr int64_t most_reads = 1 << 24;

// A spatial axis, with the reach of each of its windows.
class PooledAxis : public WindowAxis {
 public:
  PooledAxis(Pooling pooling, const Window& window, std::size_t from_last)
      : WindowAxis(window, from_last), reaches_(output) {
    for (int64_t o = 0; o < output; ++o)
      reaches_[o] =
          from_last < window.rank() ? reach_of(pooling, window, window.rank() - 1 - from_last, o) : Reach{.taps = 1};
  }

  const Reach& operator[](int64_t position) const { return reaches_[position]; }
  /// The most taps of one window that read the input.
  int64_t most_taps() const { return std::min(kernel, input); }

 private:
  Scratch<Reach> reaches_;
};

struct Pool {
  Pool(const Device& device, Pooling pooling, const Window& window)
      : kernels(device.kernels<PoolKernels>()),
        run(pooling == Pooling::max ? kernels.max : kernels.mean),
        sums(pooling != Pooling::max),
        padding(pooling == Pooling::max ? -std::numeric_limits<float>::infinity() : 0.0F),
        depth(pooling, window, 2),
        height(pooling, window, 1),
        width(pooling, window, 0) {}

  int64_t inputs() const { return depth.input * height.input * width.input; }
  int64_t outputs() const { return depth.output * height.output * width.output; }
  int64_t most_taps() const { return depth.most_taps() * height.most_taps() * width.most_taps(); }
  /// Roughly, for `count` outputs.
  int64_t cycles(int64_t count) const { return 50 + divide_up(count, 8) * std::min(most_taps() + 2, most_reads); }

  const PoolKernels& kernels;
  void (*run)(const PoolTile&);
  bool sums;
  float padding;
  PooledAxis depth;
  PooledAxis height;
  PooledAxis width;
};

float divisor_of(const Reach& deep, const Reach& high, const Reach& wide) {
  return static_cast<float>(static_cast<double>(deep.weight) * static_cast<double>(high.weight) *
                            static_cast<double>(wide.weight));
}

// Computes the output pixels from `first` up to `last` in one row of a channels-last image. Neighbours whose windows
// are alike make one tile.
void pool_pixels(const Pool& pool, const float* image, int64_t channels, int64_t row, int64_t first, int64_t last,
                 int64_t* offsets, float* y, int64_t y_stride) {
  const Reach& deep = pool.depth[row / pool.height.output];
  const Reach& high = pool.height[row % pool.height.output];
  const int64_t row_size = pool.width.input * channels;
  const int64_t step = std::min(pool.width.dilation, pool.width.input) * channels;
  for (int64_t begin = first, end = 0; begin < last; begin = end) {
    const Reach wide = pool.width[begin];
    for (end = begin + 1; end < last; ++end) {
      const Reach& next = pool.width[end];
      if (next.taps != wide.taps || next.weight != wide.weight) break;
      if (next.first != wide.first + (end - begin) * pool.width.stride) break;
    }
    // A wide window at the edge goes with its mirror image, if that is as wide.
    const bool is_mirrored = pool.most_taps() > 16 && end == begin + 1 && end < last &&
                             pool.width[last - 1].taps == wide.taps && pool.width[last - 1].weight == wide.weight;
    last -= is_mirrored;
    int64_t taps = 0;
    for (int64_t d = 0; d < deep.taps; ++d) {
      const int64_t top = (deep.first + d * pool.depth.dilation) * pool.height.input + high.first;
      for (int64_t h = 0; h < high.taps; ++h, taps += wide.taps) {
        const int64_t start = (top + h * pool.height.dilation) * row_size;
        _Pragma("GCC unroll 4") for (int64_t w = 0; w < wide.taps; ++w) offsets[taps + w] = start + w * step;
      }
    }
    pool.run({.x = image + wide.first * channels,
              .x_stride =
                  (is_mirrored ? pool.width[last].first - wide.first : std::min(pool.width.stride, pool.width.input)) *
                  channels,
              .offsets = offsets,
              .taps = taps,
              .y = y + begin * y_stride,
              .y_stride = (is_mirrored ? last - begin : 1) * y_stride,
              .rows = end - begin + is_mirrored,
              .columns = channels,
              .divisor = divisor_of(deep, high, wide)});
  }
}

// Whether the sums of neighbouring rows share so many lines that they are better made together.
bool gains_from_stacks(const Pool& pool) {
  const PooledAxis& height = pool.height;
  return pool.sums && pool.depth.input == 1 && pool.depth.output == 1 && pool.depth[0].taps == 1 &&
         height.most_taps() >= 7 && pool.width.most_taps() >= 5 && height.stride == 1 && height.dilation == 1 &&
         height.output >= WindowStack::starts && height.pad < height.output && height[0].taps > 0 &&
         height[height.output - 1].taps > 0;
}

// The same as `pool_pixels` for a stack of rows. The first also has those whose windows start in the padding. `y` is
// the image's first pixel.
void pool_stack(const Pool& pool, const float* image, int64_t channels, int64_t number, int64_t first, int64_t last,
                float* y, int64_t y_stride) {
  const int64_t first_line = number * WindowStack::starts;
  const int64_t top = number == 0 ? 0 : first_line + pool.height.pad;
  const int64_t rows = std::min(first_line + pool.height.pad + WindowStack::starts, pool.height.output) - top;
  const Scratch<WindowStack::Mean> means(rows);
  for (int64_t column = first; column < last; ++column) {
    const Reach& wide = pool.width[column];
    for (int64_t i = 0; i < rows; ++i) {
      const Reach& high = pool.height[top + i];
      means[i] = {high.first - first_line, high.first - first_line + high.taps, divisor_of(pool.depth[0], high, wide),
                  y + ((top + i) * pool.width.output + column) * y_stride};
    }
    pool.kernels.mean_of_stack({.x = image + (first_line * pool.width.input + wide.first) * channels,
                                .line_stride = pool.width.input * channels,
                                .taps = wide.taps,
                                .tap_stride = std::min(pool.width.dilation, pool.width.input) * channels,
                                .channels = channels,
                                .means = means.data(),
                                .count = rows});
  }
}

void pool_images(const Device& device, const Pool& pool, int64_t batch, int64_t channels, const float* x, float* y,
                 int64_t y_stride) {
  const int64_t height = gains_from_stacks(pool) ? WindowStack::starts : 1;
  const int64_t rows =
      height > 1 ? divide_up(pool.height.output - pool.height.pad, height) : pool.depth.output * pool.height.output;
  const int64_t width = pool.width.output;
  const int64_t lanes = std::max<int64_t>(channels, 8) * height;
  const int64_t piece = std::max<int64_t>(1, std::min(width, most_reads / lanes / (pool.most_taps() + 1)));
  const int64_t pieces = divide_up(width, piece);
  device.parallel_for(batch * rows * pieces, pool.cycles(piece * lanes), [&](int64_t begin, int64_t end) {
    const Scratch<int64_t> offsets(pool.most_taps());
    for (int64_t task = begin; task < end; ++task) {
      const int64_t row = task / pieces;
      const int64_t first = task % pieces * piece;
      const int64_t last = std::min(first + piece, width);
      const float* const image = x + row / rows * pool.inputs() * channels;
      if (height > 1) {
        pool_stack(pool, image, channels, row % rows, first, last, y + row / rows * pool.outputs() * y_stride,
                   y_stride);
      } else {
        pool_pixels(pool, image, channels, row % rows, first, last, offsets.data(), y + row * width * y_stride,
                    y_stride);
      }
    }
  });
}

// Vectorizes over planes, by turning a group of them channels-last and the result back. It takes any window.
void pool_transposed(const Device& device, const Pool& pool, int64_t planes, const float* x, float* y) {
  const auto transpose = device.kernels<TranspositionKernels>().transpose;
  const int64_t inputs = pool.inputs();
  const int64_t outputs = pool.outputs();
  // A wide window's long chains need more vectors beside each other, but the lines that it reads should stay cached.
  const int64_t floats = pool.most_taps() > 16 ? 4 * cached_floats : cached_floats / 2;
  const int64_t read = pool.depth.most_taps() * pool.height.most_taps() * pool.width.input;
  const int64_t group =
      std::min(planes, 16 * std::clamp<int64_t>(floats / inputs, 1, read > cached_floats / 18 ? 2 : 4));
  const auto padded = [](int64_t count) { return count > 8 ? divide_up(count, 16) * 16 : count; };
  const int64_t cost = group * inputs / 4 + pool.cycles(group * outputs);
  device.parallel_for(divide_up(planes, group), cost, [&](int64_t begin, int64_t end) {
    const Scratch<float> image(inputs * padded(group));
    const Scratch<float> result(outputs * padded(group));
    for (int64_t plane = begin * group; plane < std::min(planes, end * group); plane += group) {
      const int64_t count = std::min(group, planes - plane);
      const int64_t channels = padded(count);
      if (count < channels) std::fill_n(image.data(), inputs * channels, 0.0F);
      transpose(x + plane * inputs, inputs, image.data(), channels, inputs, count);
      pool_images(device, pool, 1, channels, image.data(), result.data(), channels);
      transpose(result.data(), channels, y + plane * outputs, outputs, count, outputs);
    }
  });
}

// For a window that holds its whole plane.
void average_planes(const Device& device, const Pool& pool, int64_t planes, const float* x, float* y) {
  constexpr int64_t group = 16;
  const int64_t size = pool.inputs();
  const float divisor = divisor_of(pool.depth[0], pool.height[0], pool.width[0]);
  device.parallel_for(divide_up(planes, group), 4 * size + 40, [&](int64_t begin, int64_t end) {
    const int64_t first = begin * group;
    pool.kernels.mean_of_planes(x + first * size, std::min(planes, end * group) - first, size, divisor, y + first);
  });
}

// Vectorizes along output rows.
class BandedPool {
 public:
  /// Whether the padded copy is about the size of the input, and float32 holds each divisor's factors exactly.
  static bool suits(const Pool& pool) {
    const auto is_modest = [](const PooledAxis& axis) { return axis.is_modest() && axis.kernel <= 256; };
    if (!is_modest(pool.depth) || !is_modest(pool.height) || !is_modest(pool.width)) return false;
    const int64_t rows = pool.depth.most_taps() * pool.height.span(pool.height.output);
    return rows * PaddedBands::row_size_for(pool.width) <= 8 * pool.inputs() + 16 * cached_floats;
  }

  /// Whether the output rows fill enough of their vectors. A 3 by 3 window has a faster kernel here, and needs less.
  static bool beats_transposing(const Pool& pool) {
    const int64_t percent = 100 * pool.width.output / (16 * divide_up(pool.width.output, 16));
    const bool is_three_by_three = pool.height.kernel == 3 && pool.width.kernel == 3;
    // A wide sum would spend too much on the padding, and on loads that straddle cache lines.
    if (gains_from_stacks(pool) && pool.inputs() <= cached_floats) return false;
    return pool.width.stride <= 2 && (percent >= (is_three_by_three ? 50 : 80) || pool.inputs() > cached_floats);
  }

  BandedPool(const Device& device, const Pool& pool)
      : pool_(pool),
        bands_(device, pool.height, pool.width, pool.padding, cached_floats),
        offsets_(pool.depth.most_taps() * pool.height.kernel * pool.width.kernel),
        row_divisors_(pool.height.output),
        column_divisors_(pool.width.output) {
    int64_t* offset = offsets_.data();
    for (int64_t d = 0; d < pool.depth.most_taps(); ++d)
      for (int64_t h = 0; h < pool.height.kernel; ++h)
        for (int64_t w = 0; w < pool.width.kernel; ++w) *offset++ = d * bands_.slab_size() + bands_.offset_of(h, w);
    for (int64_t o = 0; o < pool.height.output; ++o) row_divisors_[o] = static_cast<float>(pool.height[o].weight);
    for (int64_t o = 0; o < pool.width.output; ++o) column_divisors_[o] = static_cast<float>(pool.width[o].weight);
  }

  void run(const Device& device, int64_t planes, const float* x, float* y) const {
    const int64_t bands = bands_.count();
    const int64_t cost = bands_.slab_size() / 8 + pool_.cycles(bands_.rows(0) * pool_.width.output);
    device.parallel_for(planes * pool_.depth.output * bands, cost, [&](int64_t begin, int64_t end) {
      const Scratch<float> storage(bands_.storage_size(pool_.depth.most_taps()));
      float* const slabs = bands_.clear(storage.data(), pool_.depth.most_taps());
      Pace pace(device);
      for (int64_t task = begin, slice = begin / bands, band = begin % bands; task < end; ++task) {
        const int64_t depth = pool_.depth.output;
        pool_band(x + slice / depth * pool_.inputs(), pool_.depth[slice % depth], band, slabs,
                  y + (slice * pool_.height.output + bands_.top(band)) * pool_.width.output, pace);
        band = band + 1 == bands ? 0 : band + 1;
        slice += band == 0;
      }
    });
  }

 private:
  int lines_per_row(const Reach& deep) const {
    const PooledAxis& height = pool_.height;
    const bool is_three_by_three = deep.taps == 1 && height.kernel == 3 && pool_.width.kernel == 3;
    return is_three_by_three && height.dilation == 1 && height.stride <= 2 ? static_cast<int>(height.stride) : 0;
  }

  void pool_band(const float* plane, const Reach& deep, int64_t band, float* slabs, float* y, Pace& pace) const {
    const int64_t rows = bands_.rows(band);
    for (int64_t d = 0; d < deep.taps; ++d)
      bands_.fill(plane + (deep.first + d * pool_.depth.dilation) * pool_.height.input * pool_.width.input, band,
                  slabs + d * bands_.slab_size());
    const PoolTile tile = {.x = slabs,
                           .x_stride = bands_.row_stride(),
                           .offsets = offsets_.data(),
                           .taps = deep.taps * pool_.height.kernel * pool_.width.kernel,
                           .y = y,
                           .y_stride = pool_.width.output,
                           .rows = rows,
                           .columns = pool_.width.output,
                           .divisor = static_cast<float>(deep.weight),
                           .row_divisors = &row_divisors_[bands_.top(band)],
                           .column_divisors = column_divisors_.data(),
                           .lines_per_row = lines_per_row(deep)};
    rows* tile.columns > most_reads * 8 / (tile.taps + 1) ? run_in_pieces(tile, pace) : pool_.run(tile);
  }

  void run_in_pieces(const PoolTile& tile, Pace& pace) const {
    const int64_t width = 64 * divide_up(most_reads / 64, tile.taps + 1);
    for (int64_t row = 0; row < tile.rows; ++row) {
      for (int64_t column = 0; column < tile.columns; column += width) {
        PoolTile piece = tile;
        piece.x += row * tile.x_stride + column;
        piece.y += row * tile.y_stride + column;
        piece.row_divisors += row;
        piece.column_divisors += column;
        piece.rows = 1;
        piece.columns = std::min(width, tile.columns - column);
        pace.spend(pool_.cycles(piece.columns));
        pool_.run(piece);
      }
    }
  }

  const Pool& pool_;
  PaddedBands bands_;
  Scratch<int64_t> offsets_;
  Scratch<float> row_divisors_;
  Scratch<float> column_divisors_;
};

}  // namespace

Reach reach_of(Pooling pooling, const Window& window, std::size_t axis, int64_t output) {
  const int64_t dilation = window.dilations[axis];
  const int64_t start = output * window.strides[axis] - window.pads_begin[axis];
  const auto taps_before = [&](int64_t position) {
    const int64_t distance = std::max<int64_t>(0, position - start);
    return std::min(window.kernel[axis], dilation == 1 ? distance : divide_up(distance, dilation));
  };
  const int64_t skipped = taps_before(0);
  Reach reach = {.taps = taps_before(window.input[axis]) - skipped};
  if (reach.taps > 0) reach.first = start + skipped * dilation;
  if (pooling == Pooling::mean) reach.weight = reach.taps;
  if (pooling == Pooling::padded_mean) reach.weight = taps_before(window.input[axis] + window.pads_end[axis]);
  return reach;
}

void pool_channels_first(const Device& device, Pooling pooling, const Window& window, int64_t planes, const float* x,
                         float* y) {
  const Pool pool(device, pooling, window);
  const bool is_global =
      pool.outputs() == 1 && pool.depth[0].taps * pool.height[0].taps * pool.width[0].taps == pool.inputs();
  if (pooling == Pooling::max && is_global) return fold_lines(device, Fold::max, x, {planes, pool.inputs(), 1}, y);
  if (is_global) return average_planes(device, pool, planes, x, y);
  if (BandedPool::suits(pool) && (planes < 8 || BandedPool::beats_transposing(pool)))
    return BandedPool(device, pool).run(device, planes, x, y);
  pool_transposed(device, pool, planes, x, y);
}

void pool_channels_last(const Device& device, Pooling pooling, const Window& window, int64_t batch, int64_t channels,
                        const float* x, float* y, int64_t y_stride) {
  pool_images(device, Pool(device, pooling, window), batch, channels, x, y, y_stride);
}

}  // namespace isonnx::kernels
