#pragma once

// The loops that all formats of float weights share. A format brings its `Reader`, which has:
//   column_bytes(shape)      as in `WeightFormat`
//   row_bits                 what a row of a panel takes for each column, apart from scales
//   Reader(panel, shape, k)  stands at row k
//   read(vector), advance()  that row's floats; on to the next row
//   address()                where the row lies

#include "kernels/product/weight_format.hpp"
#include "kernels/simd/register_epilogue.hpp"

namespace isonnx::kernels::simd {
namespace {

// A tile's sums, one row of B and one element of A must fit the vector registers.
constexpr int panel_vectors = isa == Isa::avx512 || isa == Isa::neon ? 4 : 2;

/// For panels that are [depth][stride] of `Type::Element`.
template <class Type>
class DenseReader {
 public:
  using Element = typename Type::Element;
  static constexpr int row_bits = 8 * sizeof(Element);
  static int64_t column_bytes(const WeightShape& shape) { return shape.depth * int64_t{sizeof(Element)}; }

  DenseReader() = default;
  ISONNX_INLINE DenseReader(const Panel& panel, const WeightShape& /*shape*/, int64_t k)
      : row_(static_cast<const Element*>(panel.data) + k * panel.stride), stride_(panel.stride) {}

  ISONNX_INLINE Floats read(int vector) const { return Type::load_wide(row_ + vector * width); }
  ISONNX_INLINE void advance() { row_ += stride_; }
  ISONNX_INLINE const void* address() const { return row_; }

 private:
  const Element* row_;
  int64_t stride_;
};

template <class Reader>
void widen_rows(const Panel& panel, const WeightShape& shape, int64_t first, int64_t count, float* target) {
  const auto vectors = static_cast<int>(panel.stride / width);
  Reader reader(panel, shape, first);
  for (int64_t k = 0; k < count; ++k, reader.advance(), target += vectors * width) {
    ISONNX_UNROLLED for (int v = 0; v < panel_vectors; ++v) {
      if (v < vectors) store(target + v * width, reader.read(v));
    }
  }
}

// One row has too few sums to hide the latency of `fma`, so it runs the chains of several chunks side by side. Those
// are several streams from memory. With four, the CPU fetches ahead a third faster by itself than if it is told to.
template <class Reader, int chunks>
ISONNX_INLINE void add_chunks(const Panel& panel, const WeightShape& shape, const float* row, int64_t first,
                              int64_t length, Floats (&totals)[panel_vectors]) {
  constexpr int64_t step = chunks * panel_vectors * width * Reader::row_bits / 8;
  Reader readers[chunks];
  Floats sums[chunks][panel_vectors];
  ISONNX_UNROLLED for (int c = 0; c < chunks; ++c) {
    readers[c] = Reader(panel, shape, first + c * product_chunk);
    ISONNX_UNROLLED for (int v = 0; v < panel_vectors; ++v) sums[c][v] = 0.0F;
  }
  constexpr int64_t lead = 8 * product_chunk * width * Reader::row_bits / 8;
  std::uintptr_t ahead = reinterpret_cast<std::uintptr_t>(readers[0].address()) + lead;
  for (int64_t k = first; k < first + length; ++k, ahead += step) {
    ISONNX_UNROLLED for (int64_t line = 0; line < step && panel_vectors > 2; line += 64) {
      __builtin_prefetch(reinterpret_cast<const void*>(ahead + line), 0, 2);
    }
    ISONNX_UNROLLED for (int c = 0; c < chunks; ++c) {
      const Floats a = row[k + c * product_chunk];
      ISONNX_UNROLLED for (int v = 0; v < panel_vectors; ++v) sums[c][v] = fma(a, readers[c].read(v), sums[c][v]);
      readers[c].advance();
    }
  }
  ISONNX_UNROLLED for (int c = 0; c < chunks; ++c) {
    ISONNX_UNROLLED for (int v = 0; v < panel_vectors; ++v) totals[v] = totals[v] + sums[c][v];
  }
}

// Adds the terms from `k` on, chunk by chunk, and stores the result.
template <class Reader>
ISONNX_INLINE void finish_row(const Panel& panel, const WeightShape& shape, const float* row, int64_t k,
                              Floats (&totals)[1][panel_vectors], const RegisterEpilogue& epilogue, float* result) {
  for (; k < shape.depth; k += product_chunk)
    add_chunks<Reader, 1>(panel, shape, row, k, lesser(product_chunk, shape.depth - k), totals[0]);
  apply_epilogue(epilogue, totals, RowAccess<panel_vectors>{width}, 0, 0);
  ISONNX_UNROLLED for (int v = 0; v < panel_vectors; ++v) store(result + v * width, totals[0][v]);
}

template <class Reader>
void multiply_row(const Panel& whole, const WeightShape& shape, const float* row, const RegisterEpilogue& epilogue,
                  float* result) {
  Panel panel = whole;
  panel.stride = panel_vectors * width;  // as it is, but now known to the compiler
  Floats totals[1][panel_vectors];
  ISONNX_UNROLLED for (Floats& total : totals[0]) total = 0.0F;
  int64_t k = 0;
  if constexpr (panel_vectors == 2) {
    for (; k + 4 * product_chunk <= shape.depth; k += 4 * product_chunk)
      add_chunks<Reader, 4>(panel, shape, row, k, product_chunk, totals[0]);
  }
  for (; k + 2 * product_chunk <= shape.depth; k += 2 * product_chunk)
    add_chunks<Reader, 2>(panel, shape, row, k, product_chunk, totals[0]);
  finish_row<Reader>(panel, shape, row, k, totals, epilogue, result);
}

template <class Reader>
constexpr WeightFormat format_read_by(decltype(WeightFormat::pack) pack,
                                      decltype(WeightFormat::multiply_row) row = multiply_row<Reader>,
                                      decltype(WeightFormat::widen) widen = widen_rows<Reader>) {
  return {width, int64_t{panel_vectors} * width, Reader::column_bytes, pack, widen, row};
}

}  // namespace
}  // namespace isonnx::kernels::simd
