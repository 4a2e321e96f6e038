// float32 weights: a panel is [depth][stride] of float32.

#include "kernels/simd/panel_reading.hpp"
#include "kernels/simd/shuffles.hpp"

namespace isonnx::kernels {
namespace simd {
namespace {

// For a source whose columns are contiguous: turns squares of one vector by one vector.
void pack_transposed(const float* source, int64_t column_stride, int64_t depth, int64_t columns, float* target,
                     int64_t target_stride) {
  for (int64_t column = 0; column < columns; column += width) {
    for (int64_t k = 0; k < depth; k += width) {
      Floats square[width];
      const auto count = static_cast<int>(lesser(width, depth - k));
      if (count == width && column + width <= columns) {
        load_transposed(source + column * column_stride + k, column_stride, square);
      } else {
        ISONNX_UNROLLED for (int j = 0; j < width; ++j) {
          square[j] = column + j < columns ? load_first(source + (column + j) * column_stride + k, count) : 0.0F;
        }
        transpose(square);
      }
      ISONNX_UNROLLED for (int i = 0; i < width; ++i) {
        if (i < count) store(target + (k + i) * target_stride + column, square[i]);
      }
    }
  }
}

void pack_rows(const float* source, int64_t row_stride, int64_t column_stride, int64_t depth, int64_t columns,
               float* target, int64_t target_stride) {
  if (row_stride == 1 && column_stride != 1)
    return pack_transposed(source, column_stride, depth, columns, target, target_stride);
  for (int64_t k = 0; k < depth; ++k, source += row_stride, target += target_stride) {
    for (int64_t column = 0; column < columns; column += width) {
      if (column_stride == 1) {
        store(target + column, load_up_to(source + column, columns - column));
        continue;
      }
      store(target + column, Floats(0.0F));
      for (int64_t j = column; j < lesser(columns, column + width); ++j) target[j] = source[j * column_stride];
    }
  }
}

void pack(const StoredWeights& source, const WeightShape& shape, const PanelPlace& panel, void* target) {
  const int64_t channels = shape.depth / shape.taps;
  for (int64_t tap = 0; tap < shape.taps; ++tap) {
    const int64_t first = panel.first_column * source.column_stride + tap * source.row_stride;
    pack_rows(static_cast<const float*>(source.data) + first, shape.taps * source.row_stride, source.column_stride,
              channels, panel.columns, static_cast<float*>(target) + tap * channels * panel.stride, panel.stride);
  }
}

struct Float32 {
  using Element = float;
  ISONNX_INLINE static Floats load_wide(const float* source) { return load(source); }
};

}  // namespace
}  // namespace simd

template <>
const Float32Format& kernel_table<Float32Format, simd::isa>() {
  static constexpr Float32Format table = {simd::format_read_by<simd::DenseReader<simd::Float32>>(simd::pack)};
  return table;
}

}  // namespace isonnx::kernels
