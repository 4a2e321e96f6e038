#include "kernels/formula/reduction.hpp"

#include "kernels/movement/transposition.hpp"
#include "kernels/simd/row_reductions.hpp"
#include "kernels/simd/vector.hpp"

namespace isonnx::kernels {
namespace simd {
namespace {

void fold_long_rows(Fold fold, const float* x, int64_t rows, int64_t length, float* y) {
  if (fold == Fold::sum) {
    row_sums(x, length, rows, length, y, 1);
  } else if (fold == Fold::max) {
    for (int64_t row = 0; row < rows; ++row) y[row] = row_max(x + row * length, length);
  } else {
    for (int64_t row = 0; row < rows; ++row) y[row] = -row_max<true>(x + row * length, length);
  }
}

// Adds `depth` rows that lie `step` apart to the columns of one lane.
template <int depth>
ISONNX_INLINE void add_rows(const float* x, int64_t step, int64_t columns, bool is_first, float* lane) {
  for (int64_t column = 0; column < columns; column += width) {
    Floats sum = is_first ? Floats(-0.0F) : load(lane + column);
#pragma GCC unroll 4
    for (int row = 0; row < depth; ++row) sum = sum + load_up_to(x + row * step + column, columns - column);
    store(lane + column, sum);
  }
}

// Each lane of the sum order is a row of partial sums here, so that the input is read nearly in its own order.
void sum_columns(const float* x, int64_t length, int64_t stride, int64_t columns, float* y) {
  alignas(64) float lanes[sum_lanes][widest_strip];
  const int64_t step = sum_lanes * stride;
  for (int64_t first = 0; first < length; first += 4 * sum_lanes) {
    for (int64_t lane = 0; lane < lesser(sum_lanes, length - first); ++lane) {
      const float* rows = x + (first + lane) * stride;
      switch ((length - 1 - first - lane) / sum_lanes) {
        case 0: add_rows<1>(rows, step, columns, first == 0, lanes[lane]); break;
        case 1: add_rows<2>(rows, step, columns, first == 0, lanes[lane]); break;
        case 2: add_rows<3>(rows, step, columns, first == 0, lanes[lane]); break;
        default: add_rows<4>(rows, step, columns, first == 0, lanes[lane]);
      }
    }
  }
  // A lane that got no element is -0, which changes no sum.
  for (int half = sum_lanes / 2; half > 0; half /= 2)
    for (int lane = 0; lane < half && lane + half < length; ++lane)
      for (int64_t column = 0; column < columns; column += width)
        store(lanes[lane] + column, load(lanes[lane] + column) + load(lanes[lane + half] + column));
  for (int64_t column = 0; column < columns; column += width)
    store_up_to(y + column, load(lanes[0] + column), columns - column);
}

// The least of some values is the negated largest of their negations.
ISONNX_INLINE Floats negate_if(bool condition, Floats x) {
  return from_bits(to_bits(x) ^ Ints(condition ? INT32_MIN : 0));
}

void extreme_of_columns(bool smallest, const float* x, int64_t length, int64_t stride, int64_t columns, float* y) {
  constexpr int64_t band = 16;  // few enough rows for the prefetcher to follow
  for (int64_t first = 0; first < length; first += band) {
    const int64_t last = lesser(first + band, length) - 1;
    for (int64_t column = 0; column < columns; column += width) {
      const auto read = [&](const float* row) {
        return negate_if(smallest, load_up_to(row + column, columns - column));
      };
      RunningMax best;
      if (first > 0) best.add(read(y));
      for (int64_t row = first; row <= last; row += 2)
        best.add(read(x + row * stride), read(x + lesser(row + 1, last) * stride));
      store_up_to(y + column, negate_if(smallest, best.per_lane()), columns - column);
    }
  }
}

void fold_columns(Fold fold, const float* x, int64_t length, int64_t stride, int64_t columns, float* y) {
  if (fold == Fold::sum) return sum_columns(x, length, stride, columns, y);
  extreme_of_columns(fold == Fold::min, x, length, stride, columns, y);
}

// Rows that would leave most of a vector empty go side by side, as the columns of a transposed tile.
constexpr int64_t short_rows_at_once = 8 * width;

ISONNX_INLINE bool are_short(int64_t rows, int64_t length) { return length > 0 && length < width && rows >= width; }

template <class Visit>
ISONNX_INLINE void for_columns_of_short_rows(const float* x, int64_t rows, int64_t length, Visit visit) {
  alignas(64) float columns[short_rows_at_once * width];
  const auto transpose = kernel_table<TranspositionKernels, isa>().transpose;
  for (int64_t row = 0; row < rows; row += short_rows_at_once) {
    const int64_t count = lesser(short_rows_at_once, rows - row);
    transpose(x + row * length, length, columns, short_rows_at_once, length, count);
    visit(columns, row, count);
  }
}

void fold_rows(Fold fold, const float* x, int64_t rows, int64_t length, float* y) {
  if (!are_short(rows, length)) return fold_long_rows(fold, x, rows, length, y);
  for_columns_of_short_rows(x, rows, length, [&](const float* columns, int64_t row, int64_t count) {
    fold_columns(fold, columns, length, short_rows_at_once, count, y + row);
  });
}

// Where `value` first or last stands in a row whose winner it is. So a NaN in the row is that winner.
ISONNX_INLINE int64_t locate(float value, const float* x, int64_t length, bool last) {
  const int64_t step = last ? -width : width;
  for (int64_t i = last ? (length - 1) / width * width : 0;; i += step) {
    const Floats part = load_up_to(x + i, length - i);
    unsigned hits = lane_bits(is_equal(part, value) | is_nan(part));
    if (length - i < width) hits &= (1U << (length - i)) - 1;
    if (hits != 0) return i + (last ? 31 - __builtin_clz(hits) : __builtin_ctz(hits));
  }
}

// Tracking indices would cost more than the comparisons. So this finds the winning piece, and reads that again.
template <bool smallest>
ISONNX_INLINE int64_t search_row(const float* x, int64_t length, bool last) {
  constexpr int64_t piece = 64 * width;
  int64_t leader = 0;
  float best = row_max<smallest>(x, lesser(piece, length));
  for (int64_t first = piece; first < length; first += piece) {
    const float top = row_max<smallest>(x + first, lesser(piece, length - first));
    if (last ? top >= best || top != top : !(top <= best) && best == best) {
      best = top;
      leader = first;
    }
  }
  return leader + locate(smallest ? -best : best, x + leader, lesser(piece, length - leader), last);
}

// Searches `vectors` vectors of columns, of which only a single one may be partial.
template <int vectors>
ISONNX_INLINE void search_strip(Contest contest, const float* x, int64_t length, int64_t stride, int64_t columns,
                                int64_t* y) {
  // Going backward turns "the last wins" into "the first wins".
  const int64_t step = contest.last_wins_ties ? -1 : 1;
  int64_t row = contest.last_wins_ties ? length - 1 : 0;
  const auto read = [&](int v) {
    const float* source = x + row * stride + v * width;
    return negate_if(contest.smallest_wins, vectors > 1 ? load(source) : load_up_to(source, columns));
  };
  const auto row_bits = [&] { return from_bits(Ints(static_cast<std::int32_t>(row))); };
  Floats best[vectors];
  Floats best_row[vectors];
#pragma GCC unroll 4
  for (int v = 0; v < vectors; ++v) {
    best[v] = read(v);
    best_row[v] = row_bits();
  }
  for (int64_t left = length - 1; left > 0; --left) {
    row += step;
#pragma GCC unroll 4
    for (int v = 0; v < vectors; ++v) {
      const Floats value = read(v);
      const Mask stays = (value <= best[v]) | is_nan(best[v]);
      best[v] = select(stays, best[v], value);
      best_row[v] = select(stays, best_row[v], row_bits());
    }
  }
  std::int32_t found[vectors * width];
#pragma GCC unroll 4
  for (int v = 0; v < vectors; ++v) store(found + v * width, to_bits(best_row[v]));
  for (int64_t column = 0; column < lesser(columns, vectors * width); ++column) y[column] = found[column];
}

void search_columns(Contest contest, const float* x, int64_t length, int64_t stride, int64_t columns, int64_t* y) {
  int64_t done = 0;
  for (; done + 4 * width <= columns; done += 4 * width)
    search_strip<4>(contest, x + done, length, stride, 4 * width, y + done);
  for (; done < columns; done += width) search_strip<1>(contest, x + done, length, stride, columns - done, y + done);
}

void search_rows(Contest contest, const float* x, int64_t rows, int64_t length, int64_t* y) {
  if (are_short(rows, length)) {
    return for_columns_of_short_rows(x, rows, length, [&](const float* columns, int64_t row, int64_t count) {
      search_columns(contest, columns, length, short_rows_at_once, count, y + row);
    });
  }
  const bool last = contest.last_wins_ties;
  for (int64_t row = 0; row < rows; ++row, x += length)
    y[row] = contest.smallest_wins ? search_row<true>(x, length, last) : search_row<false>(x, length, last);
}

}  // namespace
}  // namespace simd

template <>
const ReductionKernels& kernel_table<ReductionKernels, simd::isa>() {
  static constexpr ReductionKernels table = {simd::fold_rows, simd::fold_columns, simd::search_rows,
                                             simd::search_columns};
  return table;
}

}  // namespace isonnx::kernels
