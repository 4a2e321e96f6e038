#pragma once

// Products of unsigned bytes and signed weights, summed exactly in int32 that wraps round.

#include <cstdint>

#include "kernels/quantized/quantization.hpp"

namespace isonnx::kernels {

/// The rows of a left operand. Each is made of segments of contiguous bytes: segment `s` of row `r` starts at
/// `data + row_offsets[r] + segment_offsets[s]`. A matrix has one segment; a convolution, one for each run of taps.
struct ByteRows {
  const std::uint8_t* data;
  const int64_t* row_offsets;
  const int64_t* segment_offsets;
  int64_t segments;
  int64_t segment_size;

  /// Where segments are pixels that lie side by side: how many make a line of the window, and how many the windows of a
  /// line of the image lie apart.
  struct Lines {
    int64_t taps = 0;
    int64_t window_step = 0;
    int64_t pixel_bytes = 0;
    /// The windows in a line of the image, and those that come before the first row in all lines.
    int64_t windows = 0;
    int64_t windows_before = 0;
  } lines{};
};

/// Without VNNI, x86's fastest product of bytes adds two neighbouring products in 16 bits, and saturates. That cannot
/// happen while the two signed factors add up to less than 128 either way, as nearly all activations do once their
/// centre is subtracted. So rows are copied as such differences, and the few other quads are multiplied apart.
struct CenteredRows {
  /// A quad that is zeros in the copy: its differences in 16 bits, bytes 0 and 2 and then bytes 1 and 3.
  struct Outlier {
    std::int32_t row;
    std::int32_t quad;
    std::int32_t even;
    std::int32_t odd;
  };

  /// Each row is its segments, padded with zeros to whole quads. There is room for a vector after the last.
  std::uint8_t* bytes;
  /// For each row, -128 times the sum of its copy, which makes up for the unsigned weights.
  std::int32_t* starts;
  /// By rows. Row r's start at `bounds[r]`, and there is one more bound than rows.
  Outlier* outliers;
  std::int32_t* bounds;
  int64_t row_quads;
  int64_t most_outliers;
};

/// Some columns of a right operand, padded with zeros to whole vectors.
struct IntegerPanel {
  /// As [segment][quad][column][4] of int8, each segment padded to whole quads. Depthwise, [segment][column] of int32.
  const void* weights;
  /// What each column's sum starts from.
  const std::int32_t* starts;
  /// Memory to draw into the cache meanwhile.
  const void* upcoming;
  int64_t upcoming_bytes;
  /// If set, the sums go there straight from the registers. Only `multiply` takes one, where it `requantizes`.
  const Requantization* target = nullptr;
};

struct IntegerProductKernels {
  /// Fills `sums`, up to whole vectors. It reads each segment up to a whole quad.
  using Multiply = void (*)(const ByteRows& rows, const IntegerPanel& panel, const SumTile& sums);

  int64_t vector_columns;
  /// The most columns in a panel.
  int64_t panel_columns;

  /// By VNNI or NEON's dot product where the CPU has it, else by widening to 16 bits. It takes unsigned weights where
  /// `prefers_pairs`.
  Multiply multiply;
  bool requantizes;
  /// By widening. On x86's vectors it takes unsigned weights: they are stored with 128 added.
  Multiply multiply_widening;
  /// Fills `target` with the rows less `center`. False, and unfinished, if it has no room for their outliers. This and
  /// `multiply_pairs` are null but on x86's vectors.
  bool (*center)(const ByteRows& rows, int64_t count, std::uint8_t center, const CenteredRows& target);
  /// Multiplies those differences, from `first_row` on, by unsigned weights.
  void (*multiply_pairs)(const CenteredRows& rows, int64_t first_row, const IntegerPanel& panel, const SumTile& sums);
  /// Whether those two are faster than `multiply`.
  bool prefers_pairs;
  /// Takes each quad of either operand for two int16.
  Multiply multiply_shorts;
  /// Subtracts `row_factors[row] * column_factors[column]`. The latter are read up to a whole vector.
  void (*subtract_outer_product)(const std::int32_t* row_factors, const std::int32_t* column_factors,
                                 const SumTile& sums);
  /// The sum of the bytes of each of `count` rows.
  void (*sum_rows)(const ByteRows& rows, int64_t count, std::int32_t* sums);
  /// For each of `count` rows, the bytewise maximum of its segments, XORed with `flip`.
  void (*max_of_segments)(const ByteRows& rows, int64_t count, std::uint8_t flip, std::uint8_t* y);
};

struct IntegerDepthwiseKernels {
  /// Column `c` takes byte `c` of each segment, which is read up to a whole vector.
  IntegerProductKernels::Multiply multiply;
};

ISONNX_DECLARE_KERNEL_TABLE(IntegerProductKernels);
ISONNX_DECLARE_KERNEL_TABLE(IntegerDepthwiseKernels);

}  // namespace isonnx::kernels
