#include "kernels/pool.hpp"

#include "kernels/simd/lane_picks.hpp"
#include "kernels/simd/row_reductions.hpp"
#include "kernels/simd/vector.hpp"

namespace isonnx::kernels {
namespace simd {
namespace {

// Pools one vector of columns, whole or partial, in each of `rows` rows at once, whose chains then overlap.
template <bool is_max, int rows, bool is_whole>
ISONNX_INLINE void pool_vectors(const PoolTile& tile, int64_t row, int64_t column) {
  const int count = is_whole ? width : static_cast<int>(tile.columns - column);
  const auto read = [&](const float* source) { return is_whole ? load(source) : load_first(source, count); };
  const float* x = tile.x + row * tile.x_stride + column;
  Floats results[rows];
  if constexpr (is_max) {
    RunningMax best[rows];
    int64_t tap = tile.taps % 2;
    if (tap == 1) {
#pragma GCC unroll 4
      for (int r = 0; r < rows; ++r) best[r].add(read(x + tile.offsets[0] + r * tile.x_stride));
    }
    for (; tap < tile.taps; tap += 2) {
      const float* a = x + tile.offsets[tap];
      const float* b = x + tile.offsets[tap + 1];
#pragma GCC unroll 4
      for (int r = 0; r < rows; ++r) best[r].add(read(a + r * tile.x_stride), read(b + r * tile.x_stride));
    }
#pragma GCC unroll 4
    for (int r = 0; r < rows; ++r) results[r] = best[r].per_lane();
  } else {
#pragma GCC unroll 4
    for (int r = 0; r < rows; ++r) results[r] = 0.0F;
    for (int64_t tap = 0; tap < tile.taps; ++tap) {
      const float* source = x + tile.offsets[tap];
#pragma GCC unroll 4
      for (int r = 0; r < rows; ++r) results[r] = results[r] + read(source + r * tile.x_stride);
    }
    const Floats divisor = tile.column_divisors ? read(tile.column_divisors + column) * tile.divisor : tile.divisor;
#pragma GCC unroll 4
    for (int r = 0; r < rows; ++r)
      results[r] = results[r] / (tile.row_divisors ? divisor * tile.row_divisors[row + r] : divisor);
  }
#pragma GCC unroll 4
  for (int r = 0; r < rows; ++r) store_up_to(tile.y + (row + r) * tile.y_stride + column, results[r], count);
}

template <bool is_max, int rows>
ISONNX_INLINE void pool_rows(const PoolTile& tile, int64_t row) {
  int64_t column = 0;
  for (; column + width <= tile.columns; column += width) pool_vectors<is_max, rows, true>(tile, row, column);
  if (width > 1 && column < tile.columns) pool_vectors<is_max, rows, false>(tile, row, column);
}

template <bool is_max>
void pool_tile(const PoolTile& given) {
  const PoolTile tile = given;  // no store can change a copy, so its fields stay in registers
  int64_t row = 0;
  for (; row + 4 <= tile.rows; row += 4) pool_rows<is_max, 4>(tile, row);
  for (; row < tile.rows; ++row) pool_rows<is_max, 1>(tile, row);
}

void sample_rows(const float* x, int64_t x_stride, int64_t step, float* y, int64_t y_stride, int64_t rows,
                 int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    const float* source = x + row * x_stride;
    float* target = y + row * y_stride;
    int64_t i = 0;
    if (step == 1) {
      for (; i + width < columns; i += width) store(target + i, load(source + i));
      store_first(target + i, load_first(source + i, static_cast<int>(columns - i)), static_cast<int>(columns - i));
    } else if (step == 2 && width > 1) {
      for (; i + width < columns; i += width)
        store(target + i, even_lanes(load(source + 2 * i), load(source + 2 * i + width)));
      const int64_t left = 2 * (columns - i) - 1;
      const Floats high = left > width ? load_up_to(source + 2 * i + width, left - width) : 0.0F;
      store_first(target + i, even_lanes(load_up_to(source + 2 * i, left), high), static_cast<int>(columns - i));
    } else {
      for (; i < columns; ++i) target[i] = source[i * step];
    }
  }
}

}  // namespace
}  // namespace simd

template <>
const PoolKernels& kernel_table<PoolKernels, simd::isa>() {
  static constexpr PoolKernels table = {simd::pool_tile<true>, simd::pool_tile<false>, simd::sample_rows};
  return table;
}

}  // namespace isonnx::kernels
