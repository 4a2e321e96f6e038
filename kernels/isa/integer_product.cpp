#include "kernels/product/integer_kernels.hpp"
#include "kernels/simd/bytes.hpp"

namespace isonnx::kernels {
namespace simd {
namespace {

constexpr int panel_vectors = isa == Isa::avx2 ? 2 : 4;
constexpr int64_t cache_line = 64;

// The ways to multiply quads. Widened operands take twice the registers, which leaves room for fewer rows.
struct ByDot {
  [[maybe_unused]] static constexpr int tile_rows = 6;
  [[maybe_unused]] static constexpr bool has_spills = false;
  [[maybe_unused]] static constexpr bool moves_left = false;
  using Operand = Ints;
  ISONNX_INLINE static Ints left(Ints quads) { return quads; }
  ISONNX_INLINE static Ints right(Ints quads) { return quads; }
  ISONNX_INLINE static Ints add(Ints sum, Ints a, Ints b) { return add_dot(sum, a, b); }
};

struct ByPairs : ByDot {
  [[maybe_unused]] static constexpr int tile_rows = isa == Isa::avx2 ? 4 : 6;
  [[maybe_unused]] static constexpr bool has_spills = true;
  ISONNX_INLINE static Ints add(Ints sum, Ints a, Ints b) { return add_pairs(sum, a, b); }
};

// For a dot product of signed bytes. The left operand is moved down by 128, and a further row of zeros tells by how
// much that has moved each sum.
struct BySignedDot : ByDot {
  [[maybe_unused]] static constexpr int tile_rows = 4;
  [[maybe_unused]] static constexpr bool moves_left = true;
  ISONNX_INLINE static Ints left(Ints quads) { return quads ^ static_cast<std::int32_t>(0x80808080); }
};

struct ByWidening {
  static constexpr bool moves_left = false;
  static constexpr int tile_rows = 4;
  static constexpr bool has_spills = false;
  using Operand = WideQuads;
  ISONNX_INLINE static WideQuads left(Ints quads) { return widen_unsigned(quads); }
  ISONNX_INLINE static WideQuads right(Ints quads) { return widen_signed(quads); }
  ISONNX_INLINE static Ints add(Ints sum, const WideQuads& a, const WideQuads& b) { return add_products(sum, a, b); }
};

// Spreads the prefetching of the upcoming weights over a panel's work.
struct Lookahead {
  const char* next;
  int64_t step;
};

template <class Way, int rows, int vectors>
void multiply_tile(const ByteRows& left, int64_t first_row, const IntegerPanel& panel, const SumTile& sums,
                   Lookahead& lookahead) {
  Ints totals[rows][vectors];
  const std::uint8_t* starts[rows];
#pragma GCC unroll 6
  for (int r = 0; r < rows; ++r) {
    starts[r] = left.data + left.row_offsets[first_row + r];
#pragma GCC unroll 4
    for (int v = 0; v < vectors; ++v) totals[r][v] = load(panel.starts + v * width);
  }
  const auto* weights = static_cast<const std::uint8_t*>(panel.weights);
  [[maybe_unused]] Ints moves[vectors];
#pragma GCC unroll 4
  for (int v = 0; v < vectors; ++v) moves[v] = 0;
  auto [upcoming, step] = lookahead;
  int64_t segment = 0;
  do {
    int64_t k = left.segment_offsets[segment];
    const int64_t end = k + left.segment_size;
    do {
      __builtin_prefetch(upcoming, 0, 2);
      upcoming += step;
      typename Way::Operand right[vectors];
#pragma GCC unroll 4
      for (int v = 0; v < vectors; ++v, weights += 4 * width) right[v] = Way::right(load_quads(weights));
#pragma GCC unroll 6
      for (int r = 0; r < rows; ++r) {
        const typename Way::Operand quad = Way::left(repeat_quad(starts[r] + k));
#pragma GCC unroll 4
        for (int v = 0; v < vectors; ++v) totals[r][v] = Way::add(totals[r][v], quad, right[v]);
      }
      if constexpr (Way::moves_left) {
#pragma GCC unroll 4
        for (int v = 0; v < vectors; ++v) moves[v] = Way::add(moves[v], Way::left(0), right[v]);
      }
    } while ((k += 4) < end);
  } while (++segment < left.segments);
  lookahead.next = upcoming;
  if constexpr (Way::has_spills) {
    const Spills& spills = panel.spills;
#pragma GCC unroll 4
    for (int v = 0; v < vectors; ++v) {
      for (int64_t i = spills.bounds[v]; i < spills.bounds[v + 1]; ++i) {
        const int64_t k = left.segment_offsets[spills.places[i].segment] + spills.places[i].byte;
        const Ints right = load(spills.quads + i * width);
#pragma GCC unroll 6
        for (int r = 0; r < rows; ++r) totals[r][v] = Way::add(totals[r][v], repeat_quad(starts[r] + k), right);
      }
    }
  }
  std::int32_t* target = sums.data + first_row * sums.row_stride;
  const int64_t stride = sums.row_stride;
#pragma GCC unroll 6
  for (int r = 0; r < rows; ++r) {
#pragma GCC unroll 4
    for (int v = 0; v < vectors; ++v) store(target + r * stride + v * width, totals[r][v] - moves[v]);
  }
}

template <class Way, int vectors = panel_vectors>
void multiply(const ByteRows& left, const IntegerPanel& panel, const SumTile& sums) {
  if constexpr (vectors > 1)
    if (sums.columns <= (vectors - 1) * width) return multiply<Way, vectors - 1>(left, panel, sums);
  const int64_t tiles = sums.rows / Way::tile_rows + (sums.rows % Way::tile_rows + 1) / 2;
  const int64_t quads = left.segments * ((left.segment_size + 3) / 4);
  Lookahead lookahead = {static_cast<const char*>(panel.upcoming),
                         lesser(cache_line, panel.upcoming_bytes / (tiles * quads))};
  int64_t row = 0;
  for (; row + Way::tile_rows <= sums.rows; row += Way::tile_rows)
    multiply_tile<Way, Way::tile_rows, vectors>(left, row, panel, sums, lookahead);
  for (; row + 2 <= sums.rows; row += 2) multiply_tile<Way, 2, vectors>(left, row, panel, sums, lookahead);
  if (row < sums.rows) multiply_tile<Way, 1, vectors>(left, row, panel, sums, lookahead);
}

template <int rows>
ISONNX_INLINE void multiply_depthwise_tile(const ByteRows& left, int64_t first_row, int64_t column,
                                           const IntegerPanel& panel, const SumTile& sums) {
  const int64_t panel_width = (sums.columns + width - 1) / width * width;
  const auto* weights = static_cast<const std::int32_t*>(panel.weights) + column;
  Ints totals[rows];
#pragma GCC unroll 6
  for (int r = 0; r < rows; ++r) totals[r] = load(panel.starts + column);
  for (int64_t segment = 0; segment < left.segments; ++segment) {
    const Ints weight = load(weights + segment * panel_width);
    const std::uint8_t* bytes = left.data + left.segment_offsets[segment] + column;
#pragma GCC unroll 6
    for (int r = 0; r < rows; ++r) totals[r] = totals[r] + load_bytes(bytes + left.row_offsets[first_row + r]) * weight;
  }
#pragma GCC unroll 6
  for (int r = 0; r < rows; ++r) store(sums.data + (first_row + r) * sums.row_stride + column, totals[r]);
}

void multiply_depthwise(const ByteRows& rows, const IntegerPanel& panel, const SumTile& tile) {
  const ByteRows left = rows;
  const SumTile sums = tile;
  for (int64_t column = 0; column < sums.columns; column += width) {
    int64_t row = 0;
    for (; row + 6 <= sums.rows; row += 6) multiply_depthwise_tile<6>(left, row, column, panel, sums);
    for (; row < sums.rows; ++row) multiply_depthwise_tile<1>(left, row, column, panel, sums);
  }
}

void subtract_outer_product(const std::int32_t* row_factors, const std::int32_t* column_factors, const SumTile& tile) {
  const SumTile sums = tile;
  for (int64_t column = 0; column < sums.columns; column += width) {
    const Ints factors = load(column_factors + column);
    for (int64_t row = 0; row < sums.rows; ++row) {
      std::int32_t* place = sums.data + row * sums.row_stride + column;
      store(place, load(place) - factors * row_factors[row]);
    }
  }
}

void sum_rows(const ByteRows& rows, int64_t count, std::int32_t* sums) {
  const WideQuads ones = widen_signed(0x01010101);
  for (int64_t row = 0; row < count; ++row) {
    Ints partial = 0;
    int64_t total = 0;
    for (int64_t segment = 0; segment < rows.segments; ++segment) {
      const std::uint8_t* bytes = rows.data + rows.row_offsets[row] + rows.segment_offsets[segment];
      int64_t k = 0;
      for (; k + 4 * width <= rows.segment_size; k += 4 * width)
        partial = add_products(partial, widen_unsigned(load_quads(bytes + k)), ones);
      for (; k < rows.segment_size; ++k) total += bytes[k];
    }
    std::int32_t lanes[width];
    store(lanes, partial);
    for (const std::int32_t lane : lanes) total += lane;
    sums[row] = static_cast<std::int32_t>(total);
  }
}

void max_of_segments(const ByteRows& left, int64_t count, std::uint8_t flip, std::uint8_t* y) {
  const ByteRows rows = left;
  const Ints flips = Ints(flip) * 0x01010101;
  for (int64_t row = 0; row < count; ++row, y += rows.segment_size) {
    const std::uint8_t* bytes = rows.data + rows.row_offsets[row];
    int64_t k = 0;
    for (; k + 4 * width <= rows.segment_size; k += 4 * width) {
      Ints best = 0;
      for (int64_t s = 0; s < rows.segments; ++s)
        best = greater_bytes(best, load_quads(bytes + rows.segment_offsets[s] + k));
      store_quads(y + k, best ^ flips);
    }
    for (; k < rows.segment_size; k += width) {
      Ints best = 0;
      for (int64_t s = 0; s < rows.segments; ++s)
        best = greater_bytes(best, load_bytes_up_to(bytes + rows.segment_offsets[s] + k, rows.segment_size - k));
      store_bytes_up_to(y + k, best ^ flips, rows.segment_size - k);
    }
  }
}

constexpr bool is_x86_vector = isa == Isa::avx512 || isa == Isa::avx2;

IntegerProductKernels::Multiply fastest_multiply() {
  if constexpr (is_x86_vector)
    if (has_dot()) return multiply<ByDot>;
  if constexpr (isa == Isa::neon)
    if (has_dot()) return multiply<BySignedDot>;
  return multiply<ByWidening>;
}

IntegerProductKernels::Multiply multiply_by_pairs() {
  if constexpr (is_x86_vector) return multiply<ByPairs>;
  return nullptr;
}

}  // namespace
}  // namespace simd

template <>
const IntegerProductKernels& kernel_table<IntegerProductKernels, simd::isa>() {
  static const IntegerProductKernels table = {simd::width,
                                              simd::panel_vectors * simd::width,
                                              simd::fastest_multiply(),
                                              simd::multiply<simd::ByWidening>,
                                              simd::multiply_by_pairs(),
                                              simd::is_x86_vector && !simd::has_dot(),
                                              simd::multiply_depthwise,
                                              simd::subtract_outer_product,
                                              simd::sum_rows,
                                              simd::max_of_segments};
  return table;
}

}  // namespace isonnx::kernels
