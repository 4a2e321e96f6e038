#include "kernels/movement/transposition.hpp"

#include "kernels/simd/lane_picks.hpp"
#include "kernels/simd/register_tile.hpp"
#include "kernels/simd/shuffles.hpp"

namespace isonnx::kernels {
namespace simd {
namespace {

// At most `width` rows and columns.
ISONNX_INLINE void transpose_tile(const float* source, int64_t source_stride, float* target, int64_t target_stride,
                                  int64_t rows, int64_t columns) {
  Floats tile[width];
  if (rows >= width && columns >= width) {
    load_transposed(source, source_stride, tile);
  } else {
#pragma GCC unroll 16
    for (int i = 0; i < width; ++i) tile[i] = i < columns ? load_up_to(source + i * source_stride, rows) : Floats(0.0F);
    transpose(tile);
  }
#pragma GCC unroll 16
  for (int i = 0; i < width; ++i)
    if (i < rows) store_up_to(target + i * target_stride, tile[i], columns);
}

void transpose_tiles(const float* source, int64_t source_stride, float* target, int64_t target_stride, int64_t rows,
                     int64_t columns) {
  const auto move = [=](int64_t row, int64_t column) ISONNX_LAMBDA {
    const float* from = source + column * source_stride + row;
    float* to = target + row * target_stride + column;
    if (row + width <= rows && column + width <= columns) {
      transpose_tile(from, source_stride, to, target_stride, width, width);
    } else {
      transpose_tile(from, source_stride, to, target_stride, rows - row, columns - column);
    }
  };
  // Lines that lie a multiple of a large power of two apart meet in the cache, so they are gone through in one pass.
  if (source_stride % 128 == 0 && target_stride % 128 != 0) {
    for (int64_t column = 0; column < columns; column += width)
      for (int64_t row = 0; row < rows; row += width) move(row, column);
    return;
  }
  for (int64_t row = 0; row < rows; row += width)
    for (int64_t column = 0; column < columns; column += width) move(row, column);
}

// Where each lane of `channels` vectors comes from, when planes become interleaved pixels or the reverse.
template <int channels, bool interleaves>
struct Routes {
  constexpr Routes() {
    for (int to = 0; to < channels * width; ++to) {
      const int from = interleaves ? to % channels * width + to / channels : to % width * channels + to / width;
      const int holder = from / width;
      vector[to] = static_cast<float>(holder);
      lane[to] = from % width;
    }
  }

  float vector[channels * width] = {};
  std::int32_t lane[channels * width] = {};
};

template <bool interleaves>
constexpr int quad_source(int lane) {
  constexpr int quads = (width + 3) / 4;
  return interleaves ? lane % 4 * quads + lane / 4 : lane % quads * 4 + lane / quads;
}

// Four channels are a transposition inside each quad of lanes, and one shuffle of each plane's vector.
template <bool interleaves, class Vector>
ISONNX_INLINE void regroup_quads(Vector (&x)[4]) {
  if (!interleaves) transpose_quads(x);
  ISONNX_UNROLLED for (Vector& plane : x) plane = pick_lanes<quad_source<interleaves>>(plane, plane);
  if (interleaves) transpose_quads(x);
}

// A tile would be mostly empty with so few channels. Returns false if the pixels fill no vector. The last one starts
// early.
template <int channels, bool interleaves>
bool regroup(const float* source, float* target, int64_t plane_stride, int64_t pixels) {
  static constexpr Routes<channels, interleaves> routes;
  if (pixels < width) return false;
  for (int64_t start = 0; start < pixels; start += width) {
    const int64_t pixel = lesser(start, pixels - width);
    Floats in[channels];
#pragma GCC unroll 4
    for (int i = 0; i < channels; ++i)
      in[i] = load(source + (interleaves ? i * plane_stride + pixel : pixel * channels + i * width));
    if constexpr (channels == 4 && width >= 4) {
      regroup_quads<interleaves>(in);
      ISONNX_UNROLLED for (int i = 0; i < channels; ++i)
          store(target + (interleaves ? pixel * channels + i * width : i * plane_stride + pixel), in[i]);
      continue;
    }
#pragma GCC unroll 4
    for (int i = 0; i < channels; ++i) {
      const Ints lanes = load(routes.lane + i * width);
      Floats out = permute(in[0], lanes);
#pragma GCC unroll 4
      for (int j = 1; j < channels; ++j)
        out = select(is_equal(load(routes.vector + i * width), static_cast<float>(j)), permute(in[j], lanes), out);
      store(target + (interleaves ? pixel * channels + i * width : i * plane_stride + pixel), out);
    }
  }
  return true;
}

template <bool interleaves>
bool regroup_few(const float* source, float* target, int64_t plane_stride, int64_t pixels, int64_t channels) {
  switch (channels) {
    case 2: return regroup<2, interleaves>(source, target, plane_stride, pixels);
    case 3: return regroup<3, interleaves>(source, target, plane_stride, pixels);
    case 4: return regroup<4, interleaves>(source, target, plane_stride, pixels);
    default: return false;
  }
}

void transpose_block(const float* source, int64_t source_stride, float* target, int64_t target_stride, int64_t rows,
                     int64_t columns) {
  if (columns < width && target_stride == columns && regroup_few<true>(source, target, source_stride, rows, columns))
    return;
  if (rows < width && source_stride == rows && regroup_few<false>(source, target, target_stride, columns, rows)) return;
  transpose_tiles(source, source_stride, target, target_stride, rows, columns);
}

}  // namespace
}  // namespace simd

template <>
const TranspositionKernels& kernel_table<TranspositionKernels, simd::isa>() {
  static constexpr TranspositionKernels table = {simd::transpose_block};
  return table;
}

}  // namespace isonnx::kernels
