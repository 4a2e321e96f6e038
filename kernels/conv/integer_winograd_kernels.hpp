#pragma once

// The transforms of Winograd's F(4x4, 3x3) in integers, at the points 0, 1, -1, 2, -2 and infinity. Nothing is rounded.

#include "kernels/quantized/quantization.hpp"

namespace isonnx::kernels {

struct IntegerWinogradKernels {
  static constexpr int tile = 4;
  static constexpr int span = tile + 2;
  static constexpr int points = span * span;

  /// Rows are points, and columns taps. What their usual fractions leave is made up for in the output's transform.
  static constexpr int filter_transform[span][3] = {{6, 0, 0}, {-2, -2, -2}, {-2, 2, -2},
                                                    {1, 2, 4}, {1, -2, 4},   {0, 0, 6}};
  /// The transforms give 9 * 64 times each sum, so only one below this size comes through 32 bits.
  static constexpr std::int64_t sum_limit = 1 << 25;

  /// Reads `quads` of channels from each pixel of a span, and XORs each byte with `flip`. Point p goes to `target + p *
  /// point_stride` as pairs of int16: bytes 0 and 2 of each quad, and then bytes 1 and 3 of each.
  void (*transform_input)(const std::uint8_t* const* pixels, int64_t quads, std::uint8_t flip, std::int32_t* target,
                          int64_t point_stride);
  /// From one tile's products to its sums plus `starts`, by whole vectors. `sums` is its first line, and the others lie
  /// `line_stride` apart.
  void (*transform_output)(const std::int32_t* products, int64_t point_stride, const std::int32_t* starts,
                           const SumTile& sums, int64_t line_stride);
};

ISONNX_DECLARE_KERNEL_TABLE(IntegerWinogradKernels);

}  // namespace isonnx::kernels
