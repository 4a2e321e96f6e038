#include <unistd.h>

#include "kernels/product/sparse_kernels.hpp"
#include "kernels/simd/code_order.hpp"
#include "kernels/simd/panel_reading.hpp"

namespace isonnx::kernels {
namespace simd {
namespace {

constexpr int panel_columns = panel_vectors * width;

ISONNX_INLINE std::uint64_t zeros_of(Floats x) { return lane_bits(is_equal(x, 0.0F)); }

template <int piece_terms>
void find_terms(const float* const* rows, int64_t count, int64_t shift, int64_t terms, std::uint64_t* masks) {
  const std::uint64_t all = ~std::uint64_t{0} >> (64 - terms);
  for (int64_t r = 0; r < count; ++r) {
    const float* const a = rows[r] + shift;
    std::uint64_t zeros = 0;
    if (terms == piece_terms) {
      _Pragma("GCC unroll 16") for (int k = 0; k < piece_terms; k += width) zeros |= zeros_of(load(a + k)) << k;
    } else {
      for (int64_t k = 0; k < terms; k += width) zeros |= zeros_of(load_up_to(a + k, terms - k)) << k;
    }
    masks[r] = ~zeros & all;
  }
}

// The sums of one row, which stay in registers for a piece.
template <int panels>
class RowSums {
 public:
  static constexpr int vectors = panels * panel_vectors;

  ISONNX_INLINE RowSums(const SparsePiece& piece, int64_t row)
      : mask_(piece.masks[row]),
        a_(settled(piece.rows[row] + piece.shift)),
        partial_(piece.partial + row * vectors * width) {
    if (piece.starts_chunk) {
      map_registers(sums_, [](Floats) ISONNX_LAMBDA { return Floats(0.0F); });
    } else {
      ISONNX_UNROLLED for (int v = 0; v < vectors; ++v) sums_[0][v] = load(partial_ + v * width);
    }
  }

  ISONNX_INLINE bool has_terms() const { return mask_ != 0; }

  ISONNX_INLINE void add_term(const float* const (&b)[panels]) {
    const std::uint64_t k = settled(static_cast<unsigned>(__builtin_ctzll(mask_)));
    const std::uint64_t offset = settled(k * panel_columns);
    mask_ &= mask_ - 1;
    const Floats a = a_[k];
    ISONNX_UNROLLED for (int v = 0; v < vectors; ++v) {
      sums_[0][v] = fma(a, load(b[v / panel_vectors] + offset + v % panel_vectors * width), sums_[0][v]);
    }
  }

  ISONNX_INLINE void finish(const SparsePiece& piece, int64_t row, const float* const (&b)[panels]) {
    while (has_terms()) add_term(b);
    if (!piece.ends_chunk) {
      ISONNX_UNROLLED for (int v = 0; v < vectors; ++v) store(partial_ + v * width, sums_[0][v]);
      return;
    }
    float* const c = piece.c + row * piece.c_stride;
    if (piece.accumulates) {
      ISONNX_UNROLLED for (int v = 0; v < vectors; ++v) sums_[0][v] = load(c + v * width) + sums_[0][v];
    } else {
      map_registers(sums_, [](Floats x) ISONNX_LAMBDA { return Floats(0.0F) + x; });
    }
    if (piece.epilogue) apply_epilogue(*piece.epilogue, sums_, RowAccess<vectors>{width}, row, 0);
    ISONNX_UNROLLED for (int v = 0; v < vectors; ++v) store(c + v * width, sums_[0][v]);
  }

 private:
  std::uint64_t mask_;
  const float* a_;
  float* partial_;
  Floats sums_[1][vectors] = {};
};

template <int panels>
[[gnu::noinline]] void multiply_panels(const SparsePiece& given) {
  const SparsePiece piece = given;  // a copy, which no store can change
  const float* b[panels];
  ISONNX_UNROLLED for (int p = 0; p < panels; ++p) b[p] = piece.b + p * piece.panel_gap;
  const int64_t share = (piece.upcoming_size + 64 * piece.row_count - 1) / (64 * piece.row_count) * 64;
  int64_t fetched = 0;
  const auto fetch_for = [&](int64_t rows) ISONNX_LAMBDA {
    for (const int64_t end = lesser(piece.upcoming_size, fetched + rows * share); fetched < end; fetched += 64) {
      ISONNX_UNROLLED for (int p = 0; p < panels; ++p) {
        __builtin_prefetch(static_cast<const char*>(piece.upcoming) + p * piece.upcoming_gap + fetched, 0, 2);
      }
    }
  };
  int64_t row = 0;
  if constexpr (RowSums<panels>::vectors < 8) {  // too few sums to hide the latency of `fma`
    for (; row + 2 <= piece.row_count; row += 2) {
      fetch_for(2);
      RowSums<panels> first(piece, row);
      RowSums<panels> second(piece, row + 1);
      while (first.has_terms() && second.has_terms()) {
        first.add_term(b);
        second.add_term(b);
      }
      first.finish(piece, row, b);
      second.finish(piece, row + 1, b);
    }
  }
  for (; row < piece.row_count; ++row) {
    fetch_for(1);
    RowSums<panels>(piece, row).finish(piece, row, b);
  }
}

template <int panels>
void multiply(const SparsePiece& piece) {
  if constexpr (panels > 1) {
    if (piece.panels < panels) return multiply<panels - 1>(piece);
  }
  multiply_panels<panels>(piece);
}

// Each `fma` here loads its weights, which costs more on CPUs that have fewer loads to spare.
SparseKernels sparse_kernels() {
  constexpr int panels = 12 / panel_vectors;
  if constexpr (isa != Isa::avx512) return {64, panels, isa == Isa::avx2 ? 100 : 50, find_terms<64>, multiply<panels>};
#if defined(ISONNX_ISA_AVX512) && defined(_SC_LEVEL1_DCACHE_SIZE)
  // Longer pieces carry their sums through memory half as often, but their weights take 32 KiB.
  if (sysconf(_SC_LEVEL1_DCACHE_SIZE) >= 48 << 10) return {64, 2, 100, find_terms<64>, multiply<2>};
#endif
  return {32, panels, 80, find_terms<32>, multiply<panels>};
}

}  // namespace
}  // namespace simd

template <>
const SparseKernels& kernel_table<SparseKernels, simd::isa>() {
  static const SparseKernels table = simd::sparse_kernels();
  return table;
}

}  // namespace isonnx::kernels
