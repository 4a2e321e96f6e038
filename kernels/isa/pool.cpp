#include "kernels/conv/pool.hpp"

#include "kernels/simd/code_order.hpp"
#include "kernels/simd/lane_picks.hpp"
#include "kernels/simd/register_epilogue.hpp"
#include "kernels/simd/row_reductions.hpp"
#include "kernels/simd/shuffles.hpp"
#include "kernels/simd/vector.hpp"

namespace isonnx::kernels {
namespace simd {
namespace {

// The counterpart of RunningMax.
struct RunningSum {
  ISONNX_INLINE void add(Floats x) { sum = sum + x; }
  ISONNX_INLINE void add(Floats a, Floats b) { sum = sum + a + b; }

  Floats sum = 0.0F;
};

// One vector of a tile's columns, whole or partial, from one row on.
template <bool is_whole>
struct Strip {
  ISONNX_INLINE int count() const { return is_whole ? width : static_cast<int>(tile.columns - column); }
  ISONNX_INLINE const float* input() const { return tile.x + row * tile.x_stride + column; }
  ISONNX_INLINE int64_t offset(int r) const { return r * tile.x_stride; }
  ISONNX_INLINE Floats read(const float* source) const { return is_whole ? load(source) : load_first(source, count()); }

  ISONNX_INLINE void write(int r, Floats result) const {
    float* target = tile.y + (row + r) * tile.y_stride + column;
    is_whole ? store(target, result) : store_first(target, result, count());
  }
  ISONNX_INLINE void write(int r, const RunningMax& window) const { write(r, window.per_lane()); }
  ISONNX_INLINE void write(int r, const RunningSum& window) const {
    Floats divisor = tile.divisor;
    if (tile.row_divisors) divisor = divisor * read(tile.column_divisors + column) * tile.row_divisors[row + r];
    write(r, window.sum / divisor);
  }

  const PoolTile& tile;
  int64_t row;
  int64_t column;
};

// Some vectors of a few rows, one row's after the other's. Each stands in for a row. Those that would pass a row's end
// start early, and spare ones repeat the last row's first.
template <int count>
struct Vectors {
  ISONNX_INLINE Vectors(const PoolTile& tile, int64_t& row, int64_t& column) : tile(tile) {
    ISONNX_UNROLLED for (int i = 0; i < count; ++i) {
      rows[i] = lesser(row, tile.rows - 1);
      columns[i] = row < tile.rows ? lesser(column, tile.columns - width) : 0;
      column += width;
      if (column >= tile.columns) ++row, column = 0;
    }
  }

  ISONNX_INLINE const float* input() const { return tile.x; }
  ISONNX_INLINE int64_t offset(int i) const { return rows[i] * tile.x_stride + columns[i]; }
  ISONNX_INLINE static Floats read(const float* source) { return load(source); }
  template <class Window>
  ISONNX_INLINE void write(int i, const Window& window) const {
    Strip<true>{tile, rows[i], columns[i]}.write(0, window);
  }

  const PoolTile& tile;
  int64_t rows[count];
  int64_t columns[count];
};

// Pools several rows at once, so that their chains of dependent steps overlap.
template <class Window, class Rows, int... row>
ISONNX_INLINE void pool_any(const Rows& strip, std::integer_sequence<int, row...> /*rows*/) {
  constexpr int rows = sizeof...(row);
  const PoolTile& tile = strip.tile;
  Window windows[] = {(static_cast<void>(row), Window())...};  // a loop of constructors would keep them in memory
  const float* const starts[] = {settled(strip.input() + strip.offset(row))...};
  int64_t tap = tile.taps % 2;
  if (tap == 1) (windows[row].add(strip.read(starts[row] + tile.offsets[0])), ...);
  for (; tap < tile.taps; tap += 2) {
    const int64_t a = tile.offsets[tap];
    const int64_t b = tile.offsets[tap + 1];
    (windows[row].add(strip.read(starts[row] + a), strip.read(starts[row] + b)), ...);
  }
#pragma GCC unroll 8
  for (int r = 0; r < rows; ++r) strip.write(r, windows[r]);
}

// Slides a 3 by 3 window down all rows. It loads each line once, and adds it to every window that holds it.
template <class Window, int step, bool is_whole>
ISONNX_INLINE void pool_three_by_three(const Strip<is_whole>& strip) {
  const PoolTile& tile = strip.tile;
  const int64_t left = tile.offsets[0];
  const int64_t middle = tile.offsets[1];
  const int64_t right = tile.offsets[2];
  const float* line = strip.input();
  const auto add_line = [&](auto&... windows) __attribute__((always_inline)) {
    const Floats a = strip.read(line + left);
    const Floats b = strip.read(line + middle);
    const Floats c = strip.read(line + right);
    ((windows.add(a, b), windows.add(c)), ...);
    line += tile.x_stride / step;
  };
  Window current;
  Window next;
  add_line(current);
  if constexpr (step == 1) add_line(current, next);
  for (int r = 0; r < tile.rows; ++r) {
    Window fresh;
    if constexpr (step == 1) {
      add_line(current, next, fresh);
    } else {
      add_line(current);
      add_line(current, fresh);
    }
    strip.write(r, current);
    current = step == 1 ? next : fresh;
    next = fresh;
  }
}

template <class Visit>
ISONNX_INLINE void for_each_strip(const PoolTile& tile, int64_t row, Visit visit) {
  int64_t column = 0;
  for (; column + width <= tile.columns; column += width) visit(Strip<true>{tile, row, column});
  if (width > 1 && column < tile.columns) visit(Strip<false>{tile, row, column});
}

// The chains of so few taps overlap from one window to the next.
constexpr int64_t most_short_taps = 16;

// As many as the registers hold.
template <class Window>
constexpr int most_windows = sizeof(Window) == sizeof(Floats) ? 8 : 4;

// Takes the last `left` vectors of the tile.
template <class Window, int count = most_windows<Window>>
ISONNX_INLINE void pool_vectors(const PoolTile& tile, int64_t left, int64_t row, int64_t column = 0) {
  for (; left > count / 2; left -= count)
    pool_any<Window>(Vectors<count>(tile, row, column), std::make_integer_sequence<int, count>());
  if constexpr (count > 1) pool_vectors<Window, count / 2>(tile, left, row, column);
}

// Takes the rows from `row` on.
template <class Window, int rows = most_windows<Window>>
ISONNX_INLINE void pool_rows(const PoolTile& tile, int64_t row = 0) {
  for (; row + rows <= tile.rows; row += rows)
    for_each_strip(tile, row, [](const auto& strip) ISONNX_LAMBDA {
      pool_any<Window>(strip, std::make_integer_sequence<int, rows>());
    });
  // So few rows would wait on their chains.
  if (rows == most_windows<Window> && tile.columns > width && tile.taps > most_short_taps)
    return pool_vectors<Window>(tile, (tile.rows - row) * ((tile.columns + width - 1) / width), row);
  if constexpr (rows > 1) pool_rows<Window, rows / 2>(tile, row);
}

template <class Window>
[[gnu::flatten]] void pool_tile(const PoolTile& given) {
  PoolTile tile = given;  // no store can change a copy, so its fields stay in registers
  if (tile.lines_per_row == 1)
    return for_each_strip(tile, 0, [](const auto& strip) { pool_three_by_three<Window, 1>(strip); });
  if (tile.lines_per_row == 2)
    return for_each_strip(tile, 0, [](const auto& strip) { pool_three_by_three<Window, 2>(strip); });
  if (tile.rows == 1 && tile.columns % width == 0 && !tile.row_divisors) {  // its vectors lie evenly, as rows do
    tile.rows = tile.columns / width;
    tile.x_stride = tile.y_stride = tile.columns = width;
  }
  pool_rows<Window>(tile);
}

// Every load is added to a sum for each start, which drops what came before its line. Windows with one start are
// stages of one sum. Half of the additions are written as `fma`, for which some CPUs have units of their own.
template <int vectors>
ISONNX_INLINE void mean_of_stacked_vectors(const WindowStack& stack, int64_t channel, RowAccess<vectors> access) {
  constexpr int starts = WindowStack::starts;
  Floats sums[starts][vectors];
  ISONNX_UNROLLED for (int i = 0; i < starts * vectors; ++i) sums[i / vectors][i % vectors] = 0.0F;
  const Floats one = in_order(Floats(1.0F));
  const auto add = [&](const float* x, int parity) ISONNX_LAMBDA {
    ISONNX_UNROLLED for (int v = 0; v < vectors; ++v) {
      const Floats value = access.read(x, v);
      ISONNX_UNROLLED for (int i = 0; i < starts; ++i) sums[i][v] =
          width > 1 && i % 2 == parity ? fma(value, one, sums[i][v]) : sums[i][v] + value;
    }
  };
  const WindowStack::Mean* mean = stack.means;
  const WindowStack::Mean* const end = mean + stack.count;
  for (int64_t line = 0; mean != end; ++line) {
    ISONNX_UNROLLED for (int i = 1; i < starts; ++i) {
      if (line == i) ISONNX_UNROLLED for (Floats& sum : sums[i]) sum = 0.0F;
    }
    const float* x = stack.x + line * stack.line_stride + channel;
    for (int64_t tap = 1; tap < stack.taps; tap += 2, x += 2 * stack.tap_stride) {
      add(x, 0);
      add(x + stack.tap_stride, 1);
    }
    if (stack.taps % 2 == 1) add(x, 0);
    for (; mean != end && mean->stop == line + 1; ++mean) {
      ISONNX_UNROLLED for (int i = 0; i < starts * vectors; ++i) {
        if (mean->first == i / vectors)
          access.write(mean->y + channel, i % vectors, sums[i / vectors][i % vectors] / Floats(mean->divisor));
      }
    }
  }
}

void mean_of_stack(const WindowStack& given) {
  const WindowStack stack = given;
  int64_t channel = 0;
  for (; channel + 2 * width <= stack.channels; channel += 2 * width)
    mean_of_stacked_vectors<2>(stack, channel, {width});
  for (; channel < stack.channels; channel += width)
    mean_of_stacked_vectors<1>(stack, channel, {static_cast<int>(lesser(width, stack.channels - channel))});
}

// Every store is of a whole, aligned vector.
template <int phases>
ISONNX_INLINE void copy_whole_vectors(const PhasedRows& rows, float* y) {
  const auto put = [&](float* target, Floats low, Floats high) {
    store(target, phases == 1 ? low : even_lanes(low, high));
    if (phases == 2) store(target + rows.pitch, odd_lanes(low, high));
  };
  const int64_t whole = rows.columns / (phases * width) * width;
  const int64_t low_count = lesser(width, rows.columns - phases * whole);
  const int64_t high_count = rows.columns - phases * whole - low_count;
  const auto read_end = [&](const float* source, int64_t count) {
    return select(first_lanes(count), load_first(source, static_cast<int>(count)), rows.padding);
  };
  const float* x = rows.x;
  for (int64_t row = 0; row < rows.rows; ++row, x += rows.columns, y += phases * rows.pitch) {
    for (int64_t i = 0; i < whole; i += width) put(y + i, load(x + phases * i), load(x + phases * (i + width) - width));
    const float* end = x + phases * whole;
    if (low_count > 0) put(y + whole, read_end(end, low_count), read_end(end + low_count, high_count));
  }
}

[[gnu::flatten]] void copy_rows(const PhasedRows& given, float* y) {
  const PhasedRows rows = given;
  if (!rows.x) {
    for (int64_t i = 0; i < rows.rows * rows.phases * rows.pitch; i += width) store(y + i, rows.padding);
  } else if (rows.phases == 1) {
    copy_whole_vectors<1>(rows, y);
  } else if (rows.phases == 2) {
    copy_whole_vectors<2>(rows, y);
  } else {
    for (int64_t row = 0; row < rows.rows; ++row)
      for (int64_t phase = 0; phase < rows.phases; ++phase, y += rows.pitch)
        for (int64_t i = 0; phase + i * rows.phases < rows.columns; ++i)
          y[i] = rows.x[row * rows.columns + phase + i * rows.phases];
  }
}

// A lane holds a plane. The zeros that fill up the last square change no sum that starts at +0.
[[gnu::flatten]] void mean_of_planes(const float* x, int64_t planes, int64_t size, float divisor, float* y) {
  for (int64_t plane = 0; plane < planes; plane += width) {
    const int64_t lanes = lesser(width, planes - plane);
    Floats sum = 0.0F;
    for (int64_t i = 0; i < size; i += width) {
      const auto count = static_cast<int>(lesser(width, size - i));
      Floats square[width];
      ISONNX_UNROLLED for (int lane = 0; lane < width; ++lane) {
        square[lane] = load_first(x + (plane + lesser(lane, lanes - 1)) * size + i, count);
      }
      transpose(square);
      ISONNX_UNROLLED for (const Floats column : square) sum = sum + column;
    }
    store_first(y + plane, sum / Floats(divisor), static_cast<int>(lanes));
  }
}

}  // namespace
}  // namespace simd

template <>
const PoolKernels& kernel_table<PoolKernels, simd::isa>() {
  static constexpr PoolKernels table = {simd::pool_tile<simd::RunningMax>, simd::pool_tile<simd::RunningSum>,
                                        simd::mean_of_stack, simd::copy_rows, simd::mean_of_planes};
  return table;
}

}  // namespace isonnx::kernels
