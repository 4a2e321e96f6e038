// Weights in the layout of block_layout.hpp, each of which is multiplied by its scale.

#include "kernels/simd/block_layout.hpp"
#include "kernels/simd/code_order.hpp"
#include "kernels/simd/panel_reading.hpp"

namespace isonnx::kernels {
namespace simd {
namespace {

template <int bits>
class BlockReader {
 public:
  static constexpr int row_bits = bits;
  using Row = BlockRow<bits>;
  static constexpr int rows_per_byte = Row::rows_per_byte;
  static constexpr int rows_per_word = Row::rows_per_word;
  static constexpr int code_mask = Row::code_mask;
  static int64_t column_bytes(const WeightShape& shape) {
    return Row::code_bytes(shape) + (5 * block_count(shape) + 3) / 4 * 4;
  }

  BlockReader() = default;
  ISONNX_INLINE BlockReader(const Panel& panel, const WeightShape& shape, int64_t k)
      : stride_(panel.stride),
        block_(shape.block),
        left_in_block_(shape.block - k % shape.block),
        shift_(static_cast<int>(k % rows_per_word) * bits),
        at_(Row::of(panel, shape, k)) {}

  ISONNX_INLINE Ints codes(int vector) const {
    return load_quads(at_.words + 4 * vector * width) >> shift_ & code_mask;
  }
  ISONNX_INLINE Floats scales(int vector) const { return load(at_.scales + vector * width); }
  ISONNX_INLINE Ints zero_points(int vector) const { return load_bytes(at_.zero_points + vector * width); }
  ISONNX_INLINE Floats read(int vector) const {
    return to_floats(codes(vector) - zero_points(vector)) * scales(vector);
  }
  ISONNX_INLINE void advance() {
    shift_ = (shift_ + bits) % 32;
    if (shift_ == 0) at_.words += 4 * stride_;
    if (--left_in_block_ > 0) return;
    left_in_block_ = block_;
    at_.scales += stride_;
    at_.zero_points += stride_;
  }
  ISONNX_INLINE const void* address() const { return at_.words; }

  /// The rows at a time that `visit_run` takes from a chunk's start; 0 unless blocks, words and chunks line up.
  ISONNX_INLINE static int64_t run_length(const WeightShape& shape) {
    if (shape.block >= shape.depth || shape.block % product_chunk == 0) return product_chunk;
    return product_chunk % shape.block == 0 && shape.block % rows_per_word == 0 ? shape.block : 0;
  }

  /// Calls `visit(reader's number, row, vector, weights)` for whole words of a full panel that lie in one block. With
  /// `is_centered`, a zero may have the other sign. A code stays where it lies in its byte, and the scale makes up for
  /// that.
  template <bool is_centered, int count, class Visit>
  ISONNX_INLINE static void visit_run(const BlockReader (&readers)[count], int64_t length, Visit visit) {
    Floats scales[count][panel_vectors][rows_per_byte];
    Ints offsets[count][panel_vectors];
    ISONNX_UNROLLED for (int i = 0; i < count * panel_vectors; ++i) {
      const int c = i / panel_vectors;
      const int v = i % panel_vectors;
      ISONNX_UNROLLED for (int r = 0; r < rows_per_byte; ++r) scales[c][v][r] =
          readers[c].scales(v) * (1.0F / static_cast<float>(1 << r * bits));
      offsets[c][v] = is_centered ? to_bits(scales[c][v][0] * -Row::middle) : readers[c].zero_points(v);
    }
    ISONNX_UNROLLED for (const BlockReader& reader : readers)
        __builtin_prefetch(reader.at_.scales + 2 * panel_vectors * width, 0, 3);
    for (int64_t row = 0, at = 0; row < length; row += rows_per_word, at += int64_t{4} * panel_vectors * width) {
      ISONNX_UNROLLED for (int i = 0; i < rows_per_word * count; ++i) {
        const int c = i % count;
        const int r = i / count;
        const int shift = r % rows_per_byte * bits;
        const std::uint8_t* const words = readers[c].at_.words + at;
        if (r * 16 < panel_vectors * width) __builtin_prefetch(words + 2048 + 64 * r, 0, 3);
        ISONNX_UNROLLED for (int v = 0; v < panel_vectors; ++v) {
          const std::uint8_t* const quads = words + 4 * v * width;
          if constexpr (!is_centered) {
            visit(c, row + r, v, to_floats(bits_of(quads, r / rows_per_byte, shift) - offsets[c][v]) * scales[c][v][0]);
          } else if constexpr (can_look_up<bits>) {
            visit(c, row + r, v, level_of(load_quads(quads) >> r * bits) * scales[c][v][0]);
          } else {
            visit(c, row + r, v,
                  fma(to_floats(bits_in_place(quads, r / rows_per_byte, shift)), scales[c][v][r % rows_per_byte],
                      from_bits(offsets[c][v])));
          }
        }
      }
    }
  }
  ISONNX_INLINE void skip_block() {
    at_.words += block_ / rows_per_byte * stride_;
    at_.scales += stride_;
    at_.zero_points += stride_;
  }

 private:
  // Brings one byte of each quad to the low end. With AVX2 a load does that, as the scales follow the last code.
  ISONNX_INLINE static Ints byte_of_quads(const std::uint8_t* quads, int byte) {
    return isa == Isa::avx2 ? load_quads(quads + byte) : load_quads(quads) >> 8 * byte;
  }

  ISONNX_INLINE static Ints bits_in_place(const std::uint8_t* quads, int byte, int shift) {
    if (bits == 8 && isa != Isa::avx2) return byte_at(load_quads(quads), byte);
    return byte_of_quads(quads, byte) & code_mask << shift;
  }
  ISONNX_INLINE static Ints bits_of(const std::uint8_t* quads, int byte, int shift) {
    return bits == 8 ? bits_in_place(quads, byte, 0) : byte_of_quads(quads, byte) >> shift & code_mask;
  }

  ISONNX_INLINE static Floats level_of(Ints codes) {
    return permute(to_floats((lane_numbers() & code_mask) - Row::middle), codes);
  }

  int64_t stride_;
  int64_t block_;
  int64_t left_in_block_;
  int shift_;
  Row at_;
};

// Codes of 4 bits that pick from a table. They have no zero points.
class CodeBookReader : public BlockReader<4> {
 public:
  CodeBookReader() = default;
  ISONNX_INLINE CodeBookReader(const Panel& panel, const WeightShape& shape, int64_t k)
      : BlockReader(panel, shape, k), table_(shape.code_book) {}

  ISONNX_INLINE Floats read(int vector) const {
    const Ints picks = codes(vector);
    Floats levels = permute(load(table_), picks & (width - 1));
    ISONNX_UNROLLED for (int first = width; first < 16; first += width) {
      levels = select(to_floats(picks) >= static_cast<float>(first), permute(load(table_ + first), picks & (width - 1)),
                      levels);
    }
    return levels * scales(vector);
  }

 private:
  const float* table_;
};

// Adds `length` rows, whole words, of each of some chunks that lie side by side from row `k` on.
template <int bits, bool is_centered, int chunks>
[[gnu::noinline]] void add_chunks_by_runs(const Panel& panel, const WeightShape& shape, const float* row, int64_t k,
                                          int64_t length, int64_t run, Floats (&totals)[panel_vectors]) {
  using Reader = BlockReader<bits>;
  Reader readers[chunks];
  Floats sums[chunks][panel_vectors];
  ISONNX_UNROLLED for (int c = 0; c < chunks; ++c) {
    readers[c] = {panel, shape, k + c * product_chunk};
    ISONNX_UNROLLED for (Floats& sum : sums[c]) sum = 0.0F;
  }
  for (row += k;; row += run) {
    Reader::template visit_run<is_centered>(
        readers, lesser(run, length), [&](int c, int64_t r, int v, Floats weights) ISONNX_LAMBDA {
          sums[c][v] = in_order(fma(row[c * product_chunk + r], weights, sums[c][v]));
        });
    if ((length -= run) <= 0) break;
    ISONNX_UNROLLED for (Reader& reader : readers) reader.skip_block();
  }
  ISONNX_UNROLLED for (int c = 0; c < chunks; ++c) {
    ISONNX_UNROLLED for (int v = 0; v < panel_vectors; ++v) totals[v] = totals[v] + sums[c][v];
  }
}

template <int bits>
void multiply_row_by_runs(const Panel& panel, const WeightShape& shape, const float* row,
                          const RegisterEpilogue& epilogue, float* result) {
  using Reader = BlockReader<bits>;
  const int64_t run = Reader::run_length(shape);
  if (run == 0) return multiply_row<Reader>(panel, shape, row, epilogue, result);
  const auto add_two = shape.is_centered ? add_chunks_by_runs<bits, true, 2> : add_chunks_by_runs<bits, false, 2>;
  Floats totals[1][panel_vectors];
  ISONNX_UNROLLED for (Floats& total : totals[0]) total = 0.0F;
  int64_t k = 0;
  for (; k + 2 * product_chunk <= shape.depth; k += 2 * product_chunk)
    add_two(panel, shape, row, k, product_chunk, run, totals[0]);
  for (; k < shape.depth && lesser(product_chunk, shape.depth - k) % Reader::rows_per_word == 0; k += product_chunk)
    add_chunks_by_runs<bits, false, 1>(panel, shape, row, k, lesser(product_chunk, shape.depth - k), run, totals[0]);
  finish_row<Reader>(panel, shape, row, k, totals, epilogue, result);
}

template <int bits>
void widen_by_runs(const Panel& panel, const WeightShape& shape, int64_t first, int64_t count, float* target) {
  using Reader = BlockReader<bits>;
  constexpr int stride = panel_vectors * width;
  const int64_t run = panel.stride == stride && first % product_chunk == 0 ? Reader::run_length(shape) : 0;
  for (; run > 0 && count >= run; first += run, count -= run, target += run * stride) {
    const Reader readers[1] = {{panel, shape, first}};
    Reader::template visit_run<false>(readers, run, [&](int, int64_t r, int v, Floats weights) ISONNX_LAMBDA {
      store(target + r * stride + v * width, weights);
    });
  }
  widen_rows<Reader>(panel, shape, first, count, target);
}

template <int bits>
void pack(const StoredWeights& source, const WeightShape& shape, const PanelPlace& panel, void* target) {
  using Reader = BlockReader<bits>;
  const bool is_signed =
      source.type == DataType::int8 || source.type == DataType::int4 || source.type == DataType::int2;
  const auto code = [offset = is_signed ? 1 << (bits - 1) : 0](int stored) {
    return static_cast<std::uint8_t>((stored + offset) & ((1 << bits) - 1));
  };
  __builtin_memset(target, 0, Reader::column_bytes(shape) * panel.stride);
  auto* const words = static_cast<std::uint32_t*>(target);
  auto* const scales = static_cast<float*>(target) + BlockRow<bits>::code_bytes(shape) / 4 * panel.stride;
  auto* const zero_points = reinterpret_cast<std::uint8_t*>(scales + block_count(shape) * panel.stride);
  for (int64_t block = 0; block < block_count(shape); ++block) {
    for (int64_t column = 0; column < panel.columns; ++column) {
      const int64_t at =
          block * source.parameters.row_stride + (panel.first_column + column) * source.parameters.column_stride;
      scales[block * panel.stride + column] = source.scales[at];
      zero_points[block * panel.stride + column] =
          code(source.zero_points ? source.zero_points[at] : source.shares_bytes << (bits - 1));
    }
  }
  const int64_t column_stride = source.column_stride / (source.shares_bytes ? Reader::rows_per_byte : 1);
  const auto* first = static_cast<const std::uint8_t*>(source.data) + panel.first_column * column_stride;
  for (int64_t k = 0; k < shape.depth; k += source.shares_bytes ? Reader::rows_per_byte : 1) {
    std::uint32_t* const line = words + k / Reader::rows_per_word * panel.stride;
    const std::uint8_t* const row = first + (source.shares_bytes ? k / Reader::rows_per_byte : k * source.row_stride);
    const auto shift = static_cast<int>(k % Reader::rows_per_word) * bits;
    for (int64_t column = 0; column < panel.columns; ++column) {
      const std::uint8_t stored = row[column * column_stride];
      line[column] |= std::uint32_t{source.shares_bytes ? stored : code(stored)} << shift;
    }
  }
}

template <int bits>
constexpr WeightFormat block_format =
    format_read_by<BlockReader<bits>>(pack<bits>, multiply_row_by_runs<bits>, widen_by_runs<bits>);

}  // namespace
}  // namespace simd

template <>
const BlockFormats& kernel_table<BlockFormats, simd::isa>() {
  static constexpr BlockFormats table = {simd::block_format<2>, simd::block_format<4>, simd::block_format<8>,
                                         simd::format_read_by<simd::CodeBookReader>(simd::pack<4>)};
  return table;
}

}  // namespace isonnx::kernels
