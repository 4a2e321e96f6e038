#pragma once

#include "kernels/product/float_kernels.hpp"
#include "kernels/simd/register_tile.hpp"
#include "kernels/simd/vector.hpp"

namespace isonnx::kernels::simd {
namespace {

/// Loads and stores for a row of `vectors` vectors, the last of which has `tail` lanes.
template <int vectors>
struct RowAccess {
  ISONNX_INLINE Floats read(const float* row, int vector) const {
    return vector + 1 < vectors || tail == width ? load(row + vector * width) : load_first(row + vector * width, tail);
  }
  ISONNX_INLINE void write(float* row, int vector, Floats value) const {
    if (vector + 1 < vectors || tail == width) {
      store(row + vector * width, value);
    } else {
      store_first(row + vector * width, value, tail);
    }
  }

  int tail;
};

template <int rows, int vectors, class Function>
ISONNX_INLINE void map_registers(Floats (&tile)[rows][vectors], Function function) {
  ISONNX_UNROLLED for (int r = 0; r < rows; ++r) {
    ISONNX_UNROLLED for (int v = 0; v < vectors; ++v) tile[r][v] = function(tile[r][v]);
  }
}

template <int rows, int vectors>
ISONNX_INLINE void apply_gate(const HardGate& g, Floats (&tile)[rows][vectors]) {
  if (g.has_before) map_registers(tile, [&](Floats x) ISONNX_LAMBDA { return x * g.before.factor + g.before.offset; });
  if (g.has_gate) {
    map_registers(tile, [&](Floats x) ISONNX_LAMBDA {
      return x * at_most(greater_or_second(g.low, x * g.gate.factor + g.gate.offset), g.high);
    });
  }
  if (g.divisor != 1) map_registers(tile, [&](Floats x) ISONNX_LAMBDA { return x / g.divisor; });
  if (g.has_after) map_registers(tile, [&](Floats x) ISONNX_LAMBDA { return x * g.after.factor + g.after.offset; });
}

/// Applies the epilogue to a tile at (`row`, `column`). Only the first `live_rows` rows of the addend are read.
template <int rows, int vectors>
ISONNX_INLINE void apply_epilogue(const RegisterEpilogue& epilogue, Floats (&tile)[rows][vectors],
                                  RowAccess<vectors> access, int64_t row, int64_t column, int64_t live_rows = rows) {
  if (epilogue.bias) {
    ISONNX_UNROLLED for (int v = 0; v < vectors; ++v) {
      const Floats bias = access.read(epilogue.bias + column, v);
      ISONNX_UNROLLED for (int r = 0; r < rows; ++r) tile[r][v] = tile[r][v] + bias;
    }
  }
  if (epilogue.scale) {
    ISONNX_UNROLLED for (int v = 0; v < vectors; ++v) {
      const Floats scale = access.read(epilogue.scale + column, v);
      const Floats shift = access.read(epilogue.shift + column, v);
      ISONNX_UNROLLED for (int r = 0; r < rows; ++r) tile[r][v] = fma(tile[r][v], scale, shift);
    }
  }
  if (epilogue.gate) apply_gate(*epilogue.gate, tile);
  if (epilogue.addend) {
    ISONNX_UNROLLED for (int r = 0; r < rows; ++r) {
      const float* addend = epilogue.addend + (row + lesser(r, live_rows - 1)) * epilogue.addend_stride + column;
      ISONNX_UNROLLED for (int v = 0; v < vectors; ++v) tile[r][v] = tile[r][v] + access.read(addend, v);
    }
  }
  if (epilogue.clamps) {
    const Floats low = epilogue.low;
    const Floats high = epilogue.high;
    // A plain maximum is wrong for -0 alone. A total starts at +0, so only a multiplication can make one.
    if ((epilogue.scale || epilogue.gate) && epilogue.low == 0)
      map_registers(tile, [](Floats x) ISONNX_LAMBDA { return x + 0.0F; });
    map_registers(tile, [&](Floats x) ISONNX_LAMBDA { return at_most(greater_or_second(low, x), high); });
  }
}

}  // namespace
}  // namespace isonnx::kernels::simd
