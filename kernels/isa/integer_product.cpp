#include <cstddef>

#include "kernels/product/integer_kernels.hpp"
#include "kernels/simd/byte_products.hpp"
#include "kernels/simd/byte_rounding.hpp"
#include "kernels/simd/register_tile.hpp"

namespace isonnx::kernels {
namespace simd {
namespace {

constexpr int panel_vectors = isa == Isa::avx2 ? 2 : 4;
constexpr int64_t cache_line = 64;
constexpr bool is_x86_vector = isa == Isa::avx512 || isa == Isa::avx2;
constexpr auto top_bits = static_cast<std::int32_t>(0x80808080);

// The ways to multiply quads. Widened operands take twice the registers, which leaves room for fewer rows.
struct OnQuads {
  [[maybe_unused]] static constexpr int tile_rows = 6;
  [[maybe_unused]] static constexpr bool moves_left = false;
  [[maybe_unused]] static constexpr bool requantizes = false;
  using Operand = Ints;
  ISONNX_INLINE static Ints left(Ints quads) { return quads; }
  ISONNX_INLINE static Ints right(Ints quads) { return quads; }
  ISONNX_INLINE static Ints add(Ints sum, Ints a, Ints b) { return add_dot(sum, a, b); }
};

// Its products leave some of the CPU's units idle, and those requantize the tile before. AVX2 lacks the registers.
struct ByDot : OnQuads {
  [[maybe_unused]] static constexpr bool requantizes = isa == Isa::avx512;
};

// The left operand is the signed one.
struct ByPairs : OnQuads {
  [[maybe_unused]] static constexpr int tile_rows = isa == Isa::avx2 ? 4 : 6;
  ISONNX_INLINE static Ints add(Ints sum, Ints a, Ints b) { return add_pairs(sum, b, a); }
};

struct ByShorts : ByPairs {
  ISONNX_INLINE static Ints add(Ints sum, Ints a, Ints b) { return add_shorts(sum, a, b); }
};

#if defined(ISONNX_ISA_AVX2) || defined(ISONNX_ISA_AVX512)
struct ByDotOfShorts : OnQuads {
  ISONNX_INLINE static Ints add(Ints sum, Ints a, Ints b) { return add_dot_of_shorts(sum, a, b); }
};
#else
using ByDotOfShorts = ByShorts;
#endif

// For a dot product of signed bytes. The left operand is moved down by 128, and a further row of zeros tells by how
// much that has moved each sum.
struct BySignedDot : OnQuads {
  [[maybe_unused]] static constexpr int tile_rows = 4;
  [[maybe_unused]] static constexpr bool moves_left = true;
  ISONNX_INLINE static Ints left(Ints quads) { return quads ^ top_bits; }
};

struct ByWidening {
  static constexpr bool moves_left = false;
  static constexpr bool requantizes = false;
  static constexpr int tile_rows = isa == Isa::avx2 ? 3 : 4;
  using Operand = WideQuads;
  ISONNX_INLINE static WideQuads left(Ints quads) { return widen_unsigned(quads); }
  ISONNX_INLINE static WideQuads right(Ints quads) { return widen_signed(is_x86_vector ? quads ^ top_bits : quads); }
  ISONNX_INLINE static Ints add(Ints sum, const WideQuads& a, const WideQuads& b) { return add_products(sum, a, b); }
};

template <class Way, int vectors>
ISONNX_INLINE void add_row(Way /*way*/, Ints (&sums)[vectors], const typename Way::Operand& left,
                           const typename Way::Operand (&right)[vectors]) {
  ISONNX_UNROLLED for (int v = 0; v < vectors; ++v) sums[v] = Way::add(sums[v], left, right[v]);
}

#if defined(ISONNX_ISA_AVX2) || defined(ISONNX_ISA_AVX512)
ISONNX_INLINE void add_row(ByPairs /*way*/, Ints (&sums)[2], const Ints& left, const Ints (&right)[2]) {
  add_pairs(sums, right, left);
}
#endif

// Spreads the prefetching of the upcoming weights over a panel's work.
struct Lookahead {
  const char* next;
  int64_t step;
};

// How the tiles find their left operand: in `ByteRows`, or in their centered copy.
struct InPlace : ByteRows {
  ISONNX_INLINE const std::uint8_t* start(int64_t row) const { return data + row_offsets[row]; }
  ISONNX_INLINE int64_t offset(int64_t segment) const { return segment_offsets[segment]; }
  ISONNX_INLINE static Ints first_sum(int64_t /*row*/) { return 0; }
};

struct InCopy {
  static constexpr int64_t segments = 1;
  ISONNX_INLINE const std::uint8_t* start(int64_t row) const { return data + row * segment_size; }
  ISONNX_INLINE static int64_t offset(int64_t /*segment*/) { return 0; }
  ISONNX_INLINE Ints first_sum(int64_t row) const { return starts[row]; }

  const std::uint8_t* data;
  const std::int32_t* starts;
  int64_t segment_size;
};

template <int vectors>
struct RowStore {
  ISONNX_INLINE void operator()(int64_t row, const Ints (&line)[vectors]) const {
    ISONNX_UNROLLED for (int v = 0; v < vectors; ++v) store(sums.data + row * sums.row_stride + v * width, line[v]);
  }

  SumTile sums;
};

template <class Way, int rows, int vectors, class Left, class Write>
ISONNX_INLINE void multiply_tile(const Left& left, int64_t first_row, const IntegerPanel& panel, const Write& write,
                                 Lookahead& lookahead) {
  Ints totals[rows][vectors];
  const std::uint8_t* starts[rows];
#pragma GCC unroll 6
  for (int r = 0; r < rows; ++r) {
    starts[r] = left.start(first_row + r);
#pragma GCC unroll 4
    for (int v = 0; v < vectors; ++v) totals[r][v] = load(panel.starts + v * width) + left.first_sum(first_row + r);
  }
  const auto* weights = static_cast<const std::uint8_t*>(panel.weights);
  [[maybe_unused]] Ints moves[vectors];
#pragma GCC unroll 4
  for (int v = 0; v < vectors; ++v) moves[v] = 0;
  auto [upcoming, step] = lookahead;
  int64_t segment = 0;
  do {
    int64_t k = left.offset(segment);
    const int64_t end = k + left.segment_size;
    do {
      if constexpr (rows == 1) {  // it goes through the weights too fast to fetch a whole panel ahead
        __builtin_prefetch(weights + 2048, 0, 3);
      } else {
        __builtin_prefetch(upcoming, 0, 2);
        upcoming += step;
      }
      typename Way::Operand right[vectors];
#pragma GCC unroll 4
      for (int v = 0; v < vectors; ++v, weights += 4 * width) right[v] = Way::right(load_quads(weights));
#pragma GCC unroll 6
      for (int r = 0; r < rows; ++r) {
        const typename Way::Operand quad = Way::left(repeat_quad(starts[r] + k));
        add_row(Way(), totals[r], quad, right);
      }
      if constexpr (Way::moves_left) {
#pragma GCC unroll 4
        for (int v = 0; v < vectors; ++v) moves[v] = Way::add(moves[v], Way::left(0), right[v]);
      }
    } while ((k += 4) < end);
  } while (++segment < left.segments);
  lookahead.next = upcoming;
  ISONNX_UNROLLED for (int r = 0; r < rows; ++r) {
    ISONNX_UNROLLED for (int v = 0; v < vectors; ++v) totals[r][v] = totals[r][v] - moves[v];
    write(first_row + r, totals[r]);
  }
}

template <class Way, int vectors, class Left, class Write>
[[gnu::noinline]] void multiply_rows(const Left left, int64_t rows, const IntegerPanel panel, const Write& write) {
  const int64_t tiles = rows / Way::tile_rows + (rows % Way::tile_rows + 1) / 2;
  const int64_t quads = left.segments * ((left.segment_size + 3) / 4);
  Lookahead lookahead = {static_cast<const char*>(panel.upcoming),
                         lesser(cache_line, panel.upcoming_bytes / (tiles * quads))};
  const Write own = write;  // a copy, which no store can change
  int64_t row = 0;
  for (; row + Way::tile_rows <= rows; row += Way::tile_rows)
    multiply_tile<Way, Way::tile_rows, vectors>(left, row, panel, own, lookahead);
  for (; row + 2 <= rows; row += 2) multiply_tile<Way, 2, vectors>(left, row, panel, own, lookahead);
  if (row < rows) multiply_tile<Way, 1, vectors>(left, row, panel, own, lookahead);
}

template <class Way, int vectors = panel_vectors, class Left>
void multiply_tiles(const Left& left, const IntegerPanel& panel, const SumTile& sums) {
  if constexpr (vectors > 1)
    if (sums.columns <= (vectors - 1) * width) return multiply_tiles<Way, vectors - 1>(left, panel, sums);
  if constexpr (Way::requantizes)
    if (panel.target)
      return multiply_rows<Way, vectors>(left, sums.rows, panel,
                                         RowRequantizer<vectors>(*panel.target, 0, sums.columns));
  multiply_rows<Way, vectors>(left, sums.rows, panel, RowStore<vectors>{sums});
}

template <class Way>
void multiply(const ByteRows& left, const IntegerPanel& panel, const SumTile& sums) {
  multiply_tiles<Way>(InPlace{left}, panel, sums);
}

#if defined(ISONNX_ISA_AVX2) || defined(ISONNX_ISA_AVX512)

void multiply_pairs(const CenteredRows& rows, int64_t first_row, const IntegerPanel& panel, const SumTile& tile) {
  const SumTile sums = tile;
  const int64_t size = 4 * rows.row_quads;
  multiply_tiles<ByPairs>(InCopy{rows.bytes + first_row * size, rows.starts + first_row, size}, panel, sums);
  const int64_t stride = (sums.columns + width - 1) / width * width;
  const auto* const weights = static_cast<const std::int32_t*>(panel.weights);
  const CenteredRows::Outlier* const end = rows.outliers + rows.bounds[first_row + sums.rows];
  for (const CenteredRows::Outlier* outlier = rows.outliers + rows.bounds[first_row]; outlier != end; ++outlier) {
    const WideQuads left = {outlier->even, outlier->odd};
    const std::int32_t* const right = weights + outlier->quad * stride;
    std::int32_t* const target = sums.data + (outlier->row - first_row) * sums.row_stride;
    for (int64_t i = 0; i < stride; i += width)
      store(target + i, add_products(load(target + i), left, ByWidening::right(load(right + i))));
  }
}

// Copies rows as `CenteredRows`, a vector at a time.
class Centering {
 public:
  Centering(std::uint8_t center, const CenteredRows& target) : center_(center), target_(target) {}

  bool copy(const ByteRows rows, int64_t count) {
    const int64_t whole = rows.segment_size / (4 * width) * (4 * width);
    const auto last_quads = static_cast<int>((rows.segment_size - whole + 3) / 4);
    std::uint8_t flags[4 * width];
    for (int i = 0; i < 4 * width; ++i) flags[i] = whole + i < rows.segment_size ? 0xff : 0;
    const Ints is_real = load_quads(flags);
    const Ints padding = (is_real ^ -1) & Ints(center_) * 0x01010101;
    for (int64_t row = 0; row < count; ++row) {
      target_.bounds[row] = outliers_;
      Ints sums = 0;
      for (int64_t segment = 0, quad = 0; segment < rows.segments; ++segment, quad += last_quads) {
        const std::uint8_t* const source = rows.data + rows.row_offsets[row] + rows.segment_offsets[segment];
        for (int64_t k = 0; k < whole; k += 4 * width, quad += width)
          if (!put(load_quads(source + k), row, quad, sums)) return false;
        if (last_quads == 0) continue;
        const Ints last = load_quads_up_to(source + whole, last_quads);
        if (!put((last & is_real) | padding, row, quad, sums)) return false;
      }
      target_.starts[row] = xsimd::reduce_add((sums * -128).raw);
    }
    target_.bounds[count] = outliers_;
    return true;
  }

 private:
  template <class Lane>
  ISONNX_INLINE static auto as(Ints x) {
    return xsimd::bitwise_cast<Lane>(x.raw);
  }
  template <class Batch>
  ISONNX_INLINE static Ints as_ints(Batch x) {
    return xsimd::bitwise_cast<std::int32_t>(x);
  }

  ISONNX_INLINE bool put(Ints quads, int64_t row, int64_t first, Ints& sums) {
    const WideQuads wide = widen_unsigned(quads);
    const auto even = as<std::int16_t>(wide.even) - center_;
    const auto odd = as<std::int16_t>(wide.odd) - center_;
    const Ints largest = as_ints(xsimd::max(xsimd::max(xsimd::abs(even), xsimd::abs(odd)), xsimd::abs(even + odd)));
    const auto fits = (largest & static_cast<std::int32_t>(0xff80ff80)).raw == 0;
    Ints differences = as_ints(as<std::uint8_t>(quads) - static_cast<std::uint8_t>(center_));
    Ints pairs = as_ints(even + odd);
    if (!xsimd::all(fits)) [[unlikely]] {
      std::int32_t halves[2][width];
      store(halves[0], as_ints(even));
      store(halves[1], as_ints(odd));
      for (std::uint64_t lanes = (~fits).mask(); lanes != 0; lanes &= lanes - 1) {
        if (outliers_ == target_.most_outliers) return false;
        const int lane = __builtin_ctzll(lanes);
        target_.outliers[outliers_++] = {static_cast<std::int32_t>(row), static_cast<std::int32_t>(first + lane),
                                         halves[0][lane], halves[1][lane]};
      }
      differences = xsimd::select(fits, differences.raw, IntBatch(0));
      pairs = xsimd::select(fits, pairs.raw, IntBatch(0));
    }
    store_quads(target_.bytes + 4 * (row * target_.row_quads + first), differences);
    sums = sums + widen_short_products(pairs);
    return true;
  }

  std::int16_t center_;
  CenteredRows target_;
  std::int32_t outliers_ = 0;
};

[[gnu::flatten]] bool center(const ByteRows& rows, int64_t count, std::uint8_t center, const CenteredRows& target) {
  return Centering(center, target).copy(rows, count);
}

#else

constexpr std::nullptr_t multiply_pairs = nullptr;
constexpr std::nullptr_t center = nullptr;

#endif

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

IntegerProductKernels::Multiply fastest_multiply() {
  if constexpr (is_x86_vector)
    if (has_dot()) return multiply<ByDot>;
  if constexpr (isa == Isa::neon)
    if (has_dot()) return multiply<BySignedDot>;
  return multiply<ByWidening>;
}

}  // namespace
}  // namespace simd

template <>
const IntegerProductKernels& kernel_table<IntegerProductKernels, simd::isa>() {
  static const IntegerProductKernels table = {
      simd::width,
      simd::panel_vectors * simd::width,
      simd::fastest_multiply(),
      simd::ByDot::requantizes && simd::has_dot(),
      simd::multiply<simd::ByWidening>,
      simd::center,
      simd::multiply_pairs,
      simd::is_x86_vector && !simd::has_dot(),
      simd::has_dot() ? simd::multiply<simd::ByDotOfShorts> : simd::multiply<simd::ByShorts>,
      simd::subtract_outer_product,
      simd::sum_rows,
      simd::max_of_segments};
  return table;
}

}  // namespace isonnx::kernels
