#include "kernels/conv/integer_winograd_kernels.hpp"
#include "kernels/simd/bytes.hpp"
#include "kernels/simd/register_tile.hpp"

namespace isonnx::kernels {
namespace simd {
namespace {

constexpr int tile = IntegerWinogradKernels::tile;
constexpr int span = IntegerWinogradKernels::span;

ISONNX_INLINE void to_points(Ints (&x)[span]) {
  const Ints near[] = {x[4] - (x[2] << 2), x[3] - (x[1] << 2)};
  const Ints far[] = {x[4] - x[2], x[3] - x[1]};
  x[0] = ((x[0] - x[2]) << 2) + far[0];
  x[5] = x[5] - x[3] - (far[1] << 2);
  x[1] = near[0] + near[1];
  x[2] = near[0] - near[1];
  x[3] = far[0] + (far[1] << 1);
  x[4] = far[0] - (far[1] << 1);
}

// The results take the first places.
ISONNX_INLINE void from_points(Ints (&m)[span]) {
  const Ints near[] = {(m[1] + m[2]) << 1, (m[1] - m[2]) << 1};
  const Ints far[] = {m[3] + m[4], (m[3] - m[4]) << 1};
  m[0] = m[0] + near[0] + far[0];
  m[1] = near[1] + far[1];
  m[2] = near[0] + (far[0] << 2);
  m[3] = near[1] + ((far[1] + m[5]) << 2);
}

// A lane is transformed as one number, `low + 2^16 high`, in which a negative low half borrows from the high one.
ISONNX_INLINE Ints as_halves(Ints x) { return (x + 0x8000) ^ 0x8000; }

ISONNX_INLINE void transform_quads(const std::uint8_t* const* pixels, int64_t first, int64_t count, int64_t quads,
                                   Ints flips, std::int32_t* target, int64_t point_stride) {
  for (int half = 0; half < 2; ++half) {
    Ints lines[span][span];
    for (int column = 0; column < span; ++column) {
      Ints x[span];
      ISONNX_UNROLLED for (int i = 0; i < span; ++i) {
        const std::uint8_t* const source = pixels[i * span + column] + 4 * first;
        x[i] = (load_quads_up_to(source, count) ^ flips) >> 8 * half & 0x00ff00ff;
      }
      to_points(x);
      ISONNX_UNROLLED for (int i = 0; i < span; ++i) lines[i][column] = x[i];
    }
    std::int32_t* point = target + half * quads + first;
    for (const Ints(&line)[span] : lines) {
      Ints x[span];
      ISONNX_UNROLLED for (int i = 0; i < span; ++i) x[i] = line[i];
      to_points(x);
      ISONNX_UNROLLED for (int i = 0; i < span; ++i, point += point_stride)
          store_up_to(reinterpret_cast<float*>(point), from_bits(as_halves(x[i])), count);
    }
  }
}

void transform_input(const std::uint8_t* const* pixels, int64_t quads, std::uint8_t flip, std::int32_t* target,
                     int64_t point_stride) {
  const Ints flips = Ints(flip) * 0x01010101;
  int64_t first = 0;
  for (; first + width <= quads; first += width)
    transform_quads(pixels, first, width, quads, flips, target, point_stride);
  if (first < quads) transform_quads(pixels, first, quads - first, quads, flips, target, point_stride);
}

void transform_output(const std::int32_t* products, int64_t point_stride, const std::int32_t* starts,
                      const SumTile& first_line, int64_t line_stride) {
  constexpr std::int32_t ninth = 0x38e38e39;  // modulo 2^32
  const SumTile sums = first_line;
  for (int64_t column = 0; column < sums.columns; column += width) {
    Ints lines[tile][span];
    for (int j = 0; j < span; ++j) {
      Ints m[span];
      ISONNX_UNROLLED for (int i = 0; i < span; ++i) m[i] = load(products + (i * span + j) * point_stride + column);
      from_points(m);
      ISONNX_UNROLLED for (int i = 0; i < tile; ++i) lines[i][j] = m[i];
    }
    const Ints start = load(starts + column);
    for (int i = 0; i < tile; ++i) {
      Ints m[span];
      ISONNX_UNROLLED for (int j = 0; j < span; ++j) m[j] = lines[i][j];
      from_points(m);
      ISONNX_UNROLLED for (int j = 0; j < tile; ++j)
          store(sums.data + i * line_stride + j * sums.row_stride + column, (m[j] * ninth >> 6) + start);
    }
  }
}

}  // namespace
}  // namespace simd

template <>
const IntegerWinogradKernels& kernel_table<IntegerWinogradKernels, simd::isa>() {
  static constexpr IntegerWinogradKernels table = {simd::transform_input, simd::transform_output};
  return table;
}

}  // namespace isonnx::kernels
