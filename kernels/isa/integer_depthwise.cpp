#include "kernels/product/integer_kernels.hpp"
#include "kernels/simd/byte_products.hpp"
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
ISONNX_INLINE void slide_tile(const Depthwise& d, int64_t first_row) {
  const int64_t pixel = d.left.lines.pixel_bytes;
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

// Calls `visit(row, count)` for the rows of each line of the image. The first line has room for `first_count`.
template <class Visit>
ISONNX_INLINE void for_each_line(const Depthwise& d, int64_t first_count, Visit visit) {
  for (int64_t row = 0, count = first_count; row < d.sums.rows; row += count, count = d.left.lines.windows)
    visit(row, lesser(count, d.sums.rows - row));
}

template <int span, int step>
[[gnu::noinline]] void slide_in_floats(const Depthwise d, int64_t first_count) {
  for_each_line(d, first_count, [&](int64_t row, int64_t count) ISONNX_LAMBDA {
    for (; count >= 7; row += 7, count -= 7) slide_tile<7, span, step>(d, row);
    for (; count >= 2; row += 2, count -= 2) slide_tile<2, span, step>(d, row);
    if (count > 0) multiply_tile<1>(d, row);
  });
}

// Whether every weight is an int8, as a dot product needs.
bool are_bytes(const Depthwise& d) {
  Ints bits = 0;
  for (int64_t i = 0; i < d.left.segments * d.stride; i += width) bits = bits | (load(d.weights + i) + 128);
  return lane_bits(is_equal(to_floats(bits >> 8), 0.0F)) == (1U << width) - 1;
}

// Three lines of the window, for one vector of channels. A quad holds a channel's three pixels that lie below each
// other, and serves all the windows that hold them.
template <int span, int step>
class ThreeLines {
 public:
  ISONNX_INLINE ThreeLines(const Depthwise& d, int64_t first_tap, int64_t column) {
    ISONNX_UNROLLED for (Ints& weight : weights_) weight = 0;
    ISONNX_UNROLLED for (int line = 0; line < 3; ++line) {
      const int64_t tap = first_tap + line * span;
      const bool is_real = tap < d.left.segments;
      lines_[line] = d.left.data + d.left.segment_offsets[is_real ? tap : first_tap] + column;
      if (!is_real) continue;
      ISONNX_UNROLLED for (int i = 0; i < span; ++i) weights_[i] =
          weights_[i] | (load(d.weights + (tap + i) * d.stride + column) & 0xff) << 8 * line;
    }
    ISONNX_UNROLLED for (const Ints weight : weights_) move_ = add_dot(move_, flip, weight);
  }

  /// For `count` windows side by side, from the one at `offset`: `target = start(target) + products`.
  template <class Start>
  ISONNX_INLINE void add_to(std::int32_t* target, int64_t stride, int64_t count, int64_t offset, int64_t pixel,
                            Start start) const {
    Ints quads[span];
    const auto next = [&](int64_t at) ISONNX_LAMBDA {
      return interleave_bytes(lines_[0] + at, lines_[1] + at, lines_[2] + at) ^ flip;
    };
    ISONNX_UNROLLED for (int i = step; i < span; ++i, offset += pixel) quads[i] = next(offset);
    _Pragma("GCC unroll 2") for (; count > 0; --count, target += stride) {
      Ints sum = flip == 0 ? start(target) : start(target) - move_;
      ISONNX_UNROLLED for (int i = 0; i < span; ++i) {
        quads[i] = i + step < span ? quads[i + step] : next(offset);
        if (i + step >= span) offset += pixel;
        sum = add_dot(sum, quads[i], weights_[i]);
      }
      store(target, sum);
    }
  }

 private:
  // NEON's dot product takes signed bytes, so they are moved down by 128.
  static constexpr auto flip = static_cast<std::int32_t>(isa == Isa::neon ? 0x80808080 : 0);

  const std::uint8_t* lines_[3];
  Ints weights_[span];
  Ints move_ = 0;
};

template <int span, int step>
[[gnu::noinline]] void slide_by_dots(const Depthwise d, int64_t first_count) {
  for (int64_t column = 0; column < d.stride; column += width) {
    const Ints start = load(d.starts + column);
    for (int64_t tap = 0; tap < d.left.segments; tap += 3 * span) {
      const ThreeLines<span, step> lines(d, tap, column);
      for_each_line(d, first_count, [&](int64_t row, int64_t count) ISONNX_LAMBDA {
        std::int32_t* const target = d.sums.data + row * d.sums.row_stride + column;
        const auto add = [&](auto sum_so_far) ISONNX_LAMBDA {
          lines.add_to(target, d.sums.row_stride, count, d.left.row_offsets[row], d.left.lines.pixel_bytes, sum_so_far);
        };
        tap == 0 ? add([&](const std::int32_t*) ISONNX_LAMBDA { return start; })
                 : add([](const std::int32_t* sums) ISONNX_LAMBDA { return load(sums); });
      });
    }
  }
}

template <int span>
void slide(const Depthwise& d) {
  static const bool can_dot = has_dot();
  const ByteRows::Lines& lines = d.left.lines;
  const int64_t first_count = lines.windows - lines.windows_before % lines.windows;
  if (can_dot && are_bytes(d))
    return (lines.window_step == 1 ? slide_by_dots<span, 1> : slide_by_dots<span, 2>)(d, first_count);
  (lines.window_step == 1 ? slide_in_floats<span, 1> : slide_in_floats<span, 2>)(d, first_count);
}

void multiply_depthwise(const ByteRows& rows, const IntegerPanel& panel, const SumTile& sums) {
  const Depthwise d = {rows, static_cast<const std::int32_t*>(panel.weights), panel.starts, sums,
                       (sums.columns + width - 1) / width * width};
  const ByteRows::Lines lines = rows.lines;
  if (rows.segments <= most_float_taps && lines.window_step <= 2) {
    if (lines.taps == 3) return slide<3>(d);
    if (lines.taps == 5) return slide<5>(d);
    if (lines.taps == 7) return slide<7>(d);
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
