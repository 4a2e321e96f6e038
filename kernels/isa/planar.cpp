#include "kernels/conv/planar.hpp"

#include "kernels/product/float_kernels.hpp"
#include "kernels/simd/code_order.hpp"
#include "kernels/simd/register_tile.hpp"
#include "kernels/simd/vector.hpp"

namespace isonnx::kernels {
namespace simd {
namespace {

// The next few vectors of a tile, each the top of a stack of `height`. One that would pass an edge starts early, and
// spare ones repeat the very last.
template <int count, int height>
struct Vectors {
  ISONNX_INLINE Vectors(const PlanarTile& tile, int64_t& row, int64_t& column) {
    ISONNX_UNROLLED for (int v = 0; v < count; ++v) {
      const int64_t top = lesser(row, tile.rows - height);
      const int64_t left = lesser(row < tile.rows ? column : tile.columns, tile.columns - width);
      starts[v] = settled(tile.x + top * tile.x_stride + left);
      places[v] = top * tile.columns + left;
      column += width;
      if (column >= tile.columns) row += height, column = 0;
    }
  }

  ISONNX_INLINE void read(int64_t offset, Floats (&inputs)[count]) const {
    ISONNX_UNROLLED for (int v = 0; v < count; ++v) inputs[v] = load(starts[v] + offset);
  }

  const float* starts[count];
  int64_t places[count];
};

template <int rows, int vectors, class Function>
ISONNX_INLINE void each_of(Floats (&sums)[rows][vectors], Function function) {
  ISONNX_UNROLLED for (int r = 0; r < rows; ++r) {
    ISONNX_UNROLLED for (int v = 0; v < vectors; ++v) function(sums[r][v], r, v);
  }
}

template <int filters, int vectors>
[[gnu::noinline]] void multiply_vectors(const PlanarTile& given, int64_t filter) {
  const PlanarTile tile = given;  // a copy, which no store can change
  for (int64_t row = 0, column = 0; row < tile.rows;) {
    const Vectors<vectors, 1> at(tile, row, column);
    alignas(64) float memory[filters * vectors * width];
    float* const totals = settled(+memory);
    Floats sums[filters][vectors];
    const float* weights = tile.weights + filter;
    for (int64_t k = 0;;) {
      const bool is_first = k == 0;
      each_of(sums, [](Floats& sum, int, int) ISONNX_LAMBDA { sum = 0.0F; });
      for (const int64_t end = lesser(tile.terms, k + product_chunk); k < end; ++k, weights += tile.weight_stride) {
        Floats inputs[vectors];
        at.read(tile.offsets[k], inputs);
        each_of(sums, [&](Floats& sum, int f, int v) ISONNX_LAMBDA { sum = fma(inputs[v], weights[f], sum); });
      }
      if (is_first) {
        each_of(sums, [](Floats& sum, int, int) ISONNX_LAMBDA { sum = Floats(0.0F) + sum; });
      } else {
        each_of(sums,
                [&](Floats& sum, int f, int v) ISONNX_LAMBDA { sum = load(totals + (f * vectors + v) * width) + sum; });
      }
      if (k == tile.terms) break;
      each_of(sums, [&](Floats& sum, int f, int v) ISONNX_LAMBDA { store(totals + (f * vectors + v) * width, sum); });
    }
    if (tile.bias) each_of(sums, [&](Floats& sum, int f, int) ISONNX_LAMBDA { sum = sum + tile.bias[filter + f]; });
    each_of(sums, [&](Floats& sum, int f, int v)
                      ISONNX_LAMBDA { store(tile.y + (filter + f) * tile.plane_size + at.places[v], sum); });
  }
}

// Most loads straddle two cache lines, and one filter would wait for them. So each serves a stack of output rows.
template <int vectors>
[[gnu::noinline]] void multiply_stacks(const PlanarTile& given, int64_t filter) {
  const PlanarTile tile = given;
  const int64_t taps = tile.terms / tile.lines;
  const int64_t line_stride = taps * tile.weight_stride;
  for (int64_t row = 0, column = 0; row < tile.rows;) {
    const Vectors<vectors, stacked_rows> at(tile, row, column);
    Floats sums[stacked_rows][vectors];
    each_of(sums, [](Floats& sum, int, int) ISONNX_LAMBDA { sum = 0.0F; });
    int64_t line = 0;
    const auto add_line = [&](int first_row, int last_row) ISONNX_LAMBDA {
      const float* weights = tile.weights + filter + (line - first_row) * line_stride;
      for (int64_t tap = 0; tap < taps; ++tap, weights += tile.weight_stride) {
        Floats inputs[vectors];
        at.read(tile.offsets[tap] + line * tile.x_stride, inputs);
        each_of(sums, [&](Floats& sum, int r, int v) ISONNX_LAMBDA {
          if (r >= first_row && r <= last_row) sum = fma(inputs[v], weights[(first_row - r) * line_stride], sum);
        });
      }
      ++line;
    };
    ISONNX_UNROLLED for (int r = 0; r < stacked_rows - 1; ++r) add_line(0, r);
    while (line < tile.lines) add_line(0, stacked_rows - 1);
    ISONNX_UNROLLED for (int r = 1; r < stacked_rows; ++r) add_line(r, stacked_rows - 1);
    const Floats bias = tile.bias ? tile.bias[filter] : 0.0F;
    each_of(sums, [&](Floats& sum, int r, int v) ISONNX_LAMBDA {
      store(tile.y + filter * tile.plane_size + r * tile.columns + at.places[v], Floats(0.0F) + sum + bias);
    });
  }
}

void multiply(const PlanarTile& tile) {
  constexpr int vectors = isa == Isa::avx2 ? 3 : 4;
  const bool stacks = tile.lines > 0 && tile.rows >= stacked_rows;
  int64_t filter = 0;
  for (; filter + 4 <= tile.filters; filter += 4) multiply_vectors<4, vectors>(tile, filter);
  for (; filter < tile.filters; ++filter) (stacks ? multiply_stacks<vectors> : multiply_vectors<1, 8>)(tile, filter);
}

}  // namespace
}  // namespace simd

template <>
const PlanarKernels& kernel_table<PlanarKernels, simd::isa>() {
  static constexpr PlanarKernels table = {simd::multiply};
  return table;
}

}  // namespace isonnx::kernels
