#include "kernels/product/integer_kernels.hpp"
#include "kernels/simd/bytes.hpp"
#include "kernels/simd/code_order.hpp"
#include "kernels/simd/register_tile.hpp"

namespace isonnx::kernels {
namespace simd {
namespace {

// So many products of a byte and a difference of two add up exactly in float32.
constexpr int64_t most_float_taps = 256;

struct Depthwise {
  ByteRows left;
  const std::int32_t* weights;
  const std::int32_t* starts;
  SumTile sums;
  /// From one tap's weights to the next's.
  int64_t stride;
};

template <int rows>
ISONNX_INLINE void multiply_tile(const Depthwise& d, int64_t first_row) {
  for (int64_t column = 0; column < d.stride; column += width) {
    Ints totals[rows];
    ISONNX_UNROLLED for (Ints& total : totals) total = load(d.starts + column);
    for (int64_t tap = 0; tap < d.left.segments; ++tap) {
      const Ints weight = load(d.weights + tap * d.stride + column);
      const std::uint8_t* bytes = d.left.data + d.left.segment_offsets[tap] + column;
      ISONNX_UNROLLED for (int r = 0; r < rows; ++r) totals[r] =
          totals[r] + load_bytes(bytes + d.left.row_offsets[first_row + r]) * weight;
    }
    ISONNX_UNROLLED for (int r = 0; r < rows; ++r)
        store(d.sums.data + (first_row + r) * d.sums.row_stride + column, totals[r]);
  }
}

// For windows that lie `step` pixels apart, and whose taps are lines of `span` pixels. Each pixel is converted once for
// all the windows that hold it.
template <int rows, int span, int step>
ISONNX_INLINE void slide_tile(const Depthwise& d, int64_t first_row, int64_t pixel) {
  for (int64_t column = 0; column < d.stride; column += width) {
    Floats totals[rows];
    ISONNX_UNROLLED for (Floats& total : totals) total = 0.0F;
    const std::int32_t* weights = d.weights + column;
    for (int64_t tap = 0; tap < d.left.segments; tap += span) {
      Floats line[span];
      ISONNX_UNROLLED for (int i = 0; i < span; ++i, weights += d.stride) line[i] = to_floats(load(weights));
      const std::uint8_t* bytes = d.left.data + d.left.row_offsets[first_row] + d.left.segment_offsets[tap] + column;
      ISONNX_UNROLLED for (int i = 0; i < (rows - 1) * step + span; ++i, bytes = settled(bytes + pixel)) {
        const Floats x = to_floats(load_bytes(bytes));
        ISONNX_UNROLLED for (int r = 0; r < rows; ++r) {
          if (i >= r * step && i < r * step + span) totals[r] = fma(x, line[i - r * step], totals[r]);
        }
      }
    }
    const Ints start = load(d.starts + column);
    std::int32_t* target = d.sums.data + first_row * d.sums.row_stride + column;
    ISONNX_UNROLLED for (int r = 0; r < rows; ++r, target = settled(target + d.sums.row_stride))
        store(target, to_ints(totals[r]) + start);
  }
}

template <int span, int step>
[[gnu::noinline]] void slide(const Depthwise d, int64_t pixel) {
  const auto are_in_line = [&](int64_t row, int64_t count) {
    return row + count <= d.sums.rows &&
           d.left.row_offsets[row + count - 1] - d.left.row_offsets[row] == (count - 1) * step * pixel;
  };
  for (int64_t row = 0; row < d.sums.rows;) {
    if (are_in_line(row, 7)) {
      slide_tile<7, span, step>(d, row, pixel);
      row += 7;
    } else if (are_in_line(row, 2)) {
      slide_tile<2, span, step>(d, row, pixel);
      row += 2;
    } else {
      multiply_tile<1>(d, row++);
    }
  }
}

void multiply_depthwise(const ByteRows& rows, const IntegerPanel& panel, const SumTile& sums) {
  const Depthwise d = {rows, static_cast<const std::int32_t*>(panel.weights), panel.starts, sums,
                       (sums.columns + width - 1) / width * width};
  const ByteRows::Lines lines = rows.lines;
  if (rows.segments <= most_float_taps && lines.window_step <= 2) {
    if (lines.taps == 3) return (lines.window_step == 1 ? slide<3, 1> : slide<3, 2>)(d, lines.pixel_bytes);
    if (lines.taps == 5) return (lines.window_step == 1 ? slide<5, 1> : slide<5, 2>)(d, lines.pixel_bytes);
  }
  int64_t row = 0;
  for (; row + 6 <= sums.rows; row += 6) multiply_tile<6>(d, row);
  for (; row < sums.rows; ++row) multiply_tile<1>(d, row);
}

}  // namespace
}  // namespace simd

template <>
const IntegerDepthwiseKernels& kernel_table<IntegerDepthwiseKernels, simd::isa>() {
  static constexpr IntegerDepthwiseKernels table = {simd::multiply_depthwise};
  return table;
}

}  // namespace isonnx::kernels
