#pragma once

// The inner loops of matrix products and convolutions. gemm.hpp and convolution.hpp drive them.

#include "kernels/kernel_table.hpp"

namespace isonnx::kernels {

/// The terms of a product are summed in `fma` chains of this length. Longer ones are hardly faster, and less accurate.
inline constexpr int64_t product_chunk = 128;

/// `x * factor + offset`, with two roundings. The defaults change nothing.
struct Affine {
  float factor = 1;
  float offset = -0.0F;
};

/// The forms in which exporters write a hard swish, and the numbers around it. In this order:
/// `x = before(x)`, `x = x * clamp(gate(x), low, high)`, `x = x / divisor`, `x = after(x)`.
struct HardGate {
  bool has_before = false;
  bool has_gate = false;
  bool has_after = false;
  Affine before;
  /// Its offset is not a zero, and the bounds are like those of `RegisterEpilogue`.
  Affine gate;
  float low = 0;
  float high = 0;
  float divisor = 1;
  Affine after;
};

/// What is done to finished sums while they are in registers, in this order. Null pointers are skipped.
struct RegisterEpilogue {
  /// One per column: x + bias.
  const float* bias = nullptr;
  /// One per column: fma(x, scale, shift).
  const float* scale = nullptr;
  const float* shift = nullptr;
  const HardGate* gate = nullptr;
  /// One per element: x + addend.
  const float* addend = nullptr;
  int64_t addend_stride = 0;
  /// Neither bound is NaN, `low` is not -0, and `high` is not a zero.
  bool clamps = false;
  float low = 0;
  float high = 0;
};

/// One chunk of the terms of a block of rows of A and one panel of B.
struct PanelProduct {
  /// A row of A is made of taps, each a run of `tap_length` floats that starts at `taps[tap * tap_stride + row]`.
  const float* const* taps;
  int64_t tap_stride;
  int64_t tap_length;
  /// Where in the first tap the chunk starts.
  int64_t first_offset;
  /// Added to every tap's start.
  int64_t shift;
  /// The terms in the chunk.
  int64_t depth;

  /// `depth` rows, each readable up to a whole number of vectors.
  const float* b;
  int64_t b_stride;
  /// Where `joins_last_vector`, the rows of a following panel of one vector, or null.
  const float* b_rest = nullptr;
  /// Unless this is 0, A has one tap, B has no gaps, and a row of scales follows each run of so many rows of B, and the
  /// last. For each run, the total becomes `fma(run, scale, total)`.
  int64_t scaled_run = 0;
  /// Bytes that the next call will want, to be fetched meanwhile.
  const void* upcoming;
  int64_t upcoming_size;

  float* c;
  int64_t c_stride;
  int64_t rows;
  int64_t columns;
  /// Whether C holds the total of earlier chunks.
  bool accumulates;
  /// For the last chunk, moved to this block; else null.
  const RegisterEpilogue* epilogue;
};

/// An output row, or a piece of one, of a channels-last depthwise convolution.
struct DepthwiseRow {
  /// For each row of the kernel, `pixel_stride` pointers to input pixels, or to zeros outside the input. They reach as
  /// far as `width` outputs would read if that were rounded up to a multiple of `depthwise_tile`.
  const float* const* pixels;
  int64_t pixel_stride;
  int64_t kernel_height;
  int64_t kernel_width;
  int64_t stride;
  int64_t dilation;
  /// [taps, group, channels]
  const float* weights;
  int64_t channels;
  /// Each output channel reads all of its group: 1, 2, 4 or 8 channels. Several may have one chunk of terms in all.
  int64_t group;
  float* output;
  int64_t output_stride;
  int64_t width;
  const RegisterEpilogue* epilogue;
};

/// The output pixels that the depthwise kernel computes at a time.
inline constexpr int64_t depthwise_tile = 8;

struct GemmKernels {
  /// Whether a last panel of one vector is better multiplied along with the panel before it.
  bool joins_last_vector;
  void (*multiply)(const PanelProduct& product);
};

struct DepthwiseKernels {
  void (*convolve_row)(const DepthwiseRow& row);
};

ISONNX_DECLARE_KERNEL_TABLE(GemmKernels);
ISONNX_DECLARE_KERNEL_TABLE(DepthwiseKernels);

}  // namespace isonnx::kernels
