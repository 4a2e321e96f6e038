#pragma once

// Pooling of float32 over one to three spatial axes, in either layout.

#include <cstdint>

#include "kernels/kernel_table.hpp"

namespace isonnx::kernels {

class Device;
struct Window;

inline constexpr int most_pooled_axes = 3;

/// A sum takes the window in row-major order, from +0. A mean divides that by the taps that read the input; a padded
/// mean, by those that read the input or its padding.
enum class Pooling : std::uint8_t { max, sum, mean, padded_mean };

/// The taps of one window along one axis that read the input.
struct Reach {
  /// The input position of the first; 0 if there is none.
  int64_t first = 0;
  int64_t taps = 0;
  /// This axis' factor of the divisor.
  int64_t weight = 1;
};

Reach reach_of(Pooling pooling, const Window& window, std::size_t axis, int64_t output);

/// `y[row * y_stride + column]` pools `x[row * x_stride + column + offset]` over the offsets, in their order.
struct PoolTile {
  const float* x = nullptr;
  int64_t x_stride = 0;
  const int64_t* offsets = nullptr;
  int64_t taps = 0;
  float* y = nullptr;
  int64_t y_stride = 0;
  int64_t rows = 0;
  int64_t columns = 0;
  /// A sum is divided by the product of these. The lists are both given or both null.
  float divisor = 1;
  const float* row_divisors = nullptr;
  const float* column_divisors = nullptr;
  /// 1 or 2 promises that the taps are three lines of three, and that the next row's lie this many lines further on.
  int lines_per_row = 0;
};

/// The windows of output pixels that lie above each other in a channels-last image. They share most of their lines.
struct WindowStack {
  /// The windows start on at most so many lines.
  static constexpr int starts = 4;

  /// It sums the lines from `first` up to `stop`, at least one.
  struct Mean {
    int64_t first;
    int64_t stop;
    float divisor;
    float* y;
  };

  /// The first tap of line 0.
  const float* x = nullptr;
  int64_t line_stride = 0;
  int64_t taps = 0;
  int64_t tap_stride = 0;
  int64_t channels = 0;
  /// In the order of their stops.
  const Mean* means = nullptr;
  int64_t count = 0;
};

/// Input rows on their way into a padded copy, where column c lies at `c % phases * pitch + c / phases` of its row.
struct PhasedRows {
  /// Null to write rows of padding.
  const float* x = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t phases = 1;
  /// A multiple of 16.
  int64_t pitch = 0;
  /// It may also be written wherever no column goes.
  float padding = 0;
};

struct PoolKernels {
  void (*max)(const PoolTile& tile);
  void (*mean)(const PoolTile& tile);
  void (*mean_of_stack)(const WindowStack& stack);
  void (*copy_rows)(const PhasedRows& rows, float* y);
  /// Sums each of `planes` runs of `size` floats in order, from +0, and divides by `divisor`.
  void (*mean_of_planes)(const float* x, int64_t planes, int64_t size, float divisor, float* y);
};

ISONNX_DECLARE_KERNEL_TABLE(PoolKernels);

/// Pools [planes, spatial axes...]. Neither the input nor the output may be empty.
void pool_channels_first(const Device& device, Pooling pooling, const Window& window, int64_t planes, const float* x,
                         float* y);

/// The same for [batch, spatial axes..., channels]. The pixels of `y` are `y_stride` apart.
void pool_channels_last(const Device& device, Pooling pooling, const Window& window, int64_t batch, int64_t channels,
                        const float* x, float* y, int64_t y_stride);

}  // namespace isonnx::kernels
