// Integer weights of 2, 4 or 8 bits that stand for floats. A panel is three arrays:
//   [block][stride] of float32    the scales
//   [block][stride] of uint8      the zero points
//   [line][stride] of uint8       the codes of as many rows as fit a byte, the first row lowest
// Signed codes and zero points are both moved up by half their range, which keeps their differences.

#include "kernels/simd/bytes.hpp"
#include "kernels/simd/panel_reading.hpp"
#include "kernels/simd/shuffles.hpp"

namespace isonnx::kernels {
namespace simd {
namespace {

ISONNX_INLINE int64_t block_count(const WeightShape& shape) { return (shape.depth + shape.block - 1) / shape.block; }

template <int bits>
class BlockReader {
 public:
  static constexpr int row_bits = bits;
  static constexpr int rows_per_line = 8 / bits;
  static int64_t column_bytes(const WeightShape& shape) {
    return (5 * block_count(shape) + (shape.depth + rows_per_line - 1) / rows_per_line + 3) / 4 * 4;
  }

  BlockReader() = default;
  ISONNX_INLINE BlockReader(const Panel& panel, const WeightShape& shape, int64_t k)
      : stride_(panel.stride),
        block_(shape.block),
        left_in_block_(shape.block - k % shape.block),
        shift_(static_cast<int>(k % rows_per_line) * bits) {
    const auto* bytes = static_cast<const std::uint8_t*>(panel.data);
    scales_ = static_cast<const float*>(panel.data) + k / block_ * stride_;
    zero_points_ = bytes + (4 * block_count(shape) + k / block_) * stride_;
    codes_ = bytes + (5 * block_count(shape) + k / rows_per_line) * stride_;
  }

  ISONNX_INLINE Ints codes(int vector) const {
    const Ints bytes = load_bytes(codes_ + vector * width);
    return bits == 8 ? bytes : bytes >> shift_ & ((1 << bits) - 1);
  }
  ISONNX_INLINE Floats scales(int vector) const { return load(scales_ + vector * width); }
  ISONNX_INLINE Floats read(int vector) const {
    return to_floats(codes(vector) - load_bytes(zero_points_ + vector * width)) * scales(vector);
  }
  ISONNX_INLINE void advance() {
    shift_ = (shift_ + bits) % 8;
    if (bits == 8 || shift_ == 0) codes_ += stride_;
    if (--left_in_block_ > 0) return;
    left_in_block_ = block_;
    scales_ += stride_;
    zero_points_ += stride_;
  }
  ISONNX_INLINE const void* address() const { return codes_; }

  // Adds `length` rows to the sums of each of several readers, which stand at the starts of lines and stay in their
  // blocks. The scales and the zero points stay in registers.
  template <int chunks>
  ISONNX_INLINE static void add_run(const BlockReader (&readers)[chunks], const float* row, int64_t length,
                                    Floats (&sums)[chunks][panel_vectors]) {
    constexpr int stride = panel_vectors * width;
    Floats scales[chunks][panel_vectors];
    Ints zeros[chunks][panel_vectors];
    ISONNX_UNROLLED for (int i = 0; i < chunks * panel_vectors; ++i) {
      const BlockReader& reader = readers[i / panel_vectors];
      scales[i / panel_vectors][i % panel_vectors] = load(reader.scales_ + i % panel_vectors * width);
      zeros[i / panel_vectors][i % panel_vectors] = load_bytes(reader.zero_points_ + i % panel_vectors * width);
    }
    for (int64_t line = 0; line < length / rows_per_line; ++line, row += rows_per_line) {
      ISONNX_UNROLLED for (int c = 0; c < chunks; ++c) {
        const std::uint8_t* const codes = readers[c].codes_ + line * stride;
        __builtin_prefetch(codes + 4 * product_chunk * stride / rows_per_line, 0, 2);
        ISONNX_UNROLLED for (int v = 0; v < panel_vectors; ++v) {
          const Ints bytes = load_bytes(codes + v * width);
          ISONNX_UNROLLED for (int r = 0; r < rows_per_line; ++r) {
            const Ints shifted = r == 0 ? bytes : bytes >> (r * bits);
            const Ints code = r + 1 == rows_per_line ? shifted : shifted & ((1 << bits) - 1);
            sums[c][v] = fma(row[c * product_chunk + r], to_floats(code - zeros[c][v]) * scales[c][v], sums[c][v]);
          }
        }
      }
    }
  }
  ISONNX_INLINE void skip_block() {
    codes_ += block_ / rows_per_line * stride_;
    scales_ += stride_;
    zero_points_ += stride_;
  }

 private:
  int64_t stride_;
  int64_t block_;
  int64_t left_in_block_;
  int shift_;
  const float* scales_;
  const std::uint8_t* zero_points_;
  const std::uint8_t* codes_;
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

// For blocks that line up with the chunks, as nearly all do: two chunks side by side, a block at a time.
template <int bits>
void multiply_row_by_blocks(const Panel& panel, const WeightShape& shape, const float* row,
                            const RegisterEpilogue& epilogue, float* result) {
  using Reader = BlockReader<bits>;
  const bool spans_chunks = shape.block >= shape.depth || shape.block % product_chunk == 0;
  if (!spans_chunks && (product_chunk % shape.block != 0 || shape.block % Reader::rows_per_line != 0))
    return multiply_row<Reader>(panel, shape, row, epilogue, result);
  const int64_t run = spans_chunks ? product_chunk : shape.block;
  Floats totals[1][panel_vectors];
  ISONNX_UNROLLED for (Floats& total : totals[0]) total = 0.0F;
  int64_t k = 0;
  for (; k + 2 * product_chunk <= shape.depth; k += 2 * product_chunk) {
    Reader readers[2] = {{panel, shape, k}, {panel, shape, k + product_chunk}};
    Floats sums[2][panel_vectors];
    ISONNX_UNROLLED for (int v = 0; v < panel_vectors; ++v) sums[0][v] = sums[1][v] = 0.0F;
    for (int64_t done = 0;; readers[0].skip_block(), readers[1].skip_block()) {
      Reader::add_run(readers, row + k + done, run, sums);
      if ((done += run) == product_chunk) break;
    }
    ISONNX_UNROLLED for (int v = 0; v < panel_vectors; ++v) totals[0][v] = totals[0][v] + sums[0][v] + sums[1][v];
  }
  finish_row<Reader>(panel, shape, row, k, totals, epilogue, result);
}

template <int bits>
void pack(const StoredWeights& source, const WeightShape& shape, const PanelPlace& panel, void* target) {
  constexpr int rows_per_line = 8 / bits;
  const bool is_signed =
      source.type == DataType::int8 || source.type == DataType::int4 || source.type == DataType::int2;
  const auto code = [offset = is_signed ? 1 << (bits - 1) : 0](int stored) {
    return static_cast<std::uint8_t>((stored + offset) & ((1 << bits) - 1));
  };
  __builtin_memset(target, 0, BlockReader<bits>::column_bytes(shape) * panel.stride);
  auto* const scales = static_cast<float*>(target);
  auto* const zero_points = static_cast<std::uint8_t*>(target) + 4 * block_count(shape) * panel.stride;
  for (int64_t block = 0; block < block_count(shape); ++block) {
    for (int64_t column = 0; column < panel.columns; ++column) {
      const int64_t at =
          block * source.parameters.row_stride + (panel.first_column + column) * source.parameters.column_stride;
      scales[block * panel.stride + column] = source.scales[at];
      zero_points[block * panel.stride + column] =
          code(source.zero_points ? source.zero_points[at] : source.shares_bytes << (bits - 1));
    }
  }
  std::uint8_t* const lines = zero_points + block_count(shape) * panel.stride;
  const int64_t column_stride = source.column_stride / (source.shares_bytes ? rows_per_line : 1);
  const auto* first = static_cast<const std::uint8_t*>(source.data) + panel.first_column * column_stride;
  if (source.shares_bytes) {
    for (int64_t line = 0; line * rows_per_line < shape.depth; ++line)
      for (int64_t column = 0; column < panel.columns; ++column)
        lines[line * panel.stride + column] = first[column * column_stride + line];
    return;
  }
  for (int64_t k = 0; k < shape.depth; ++k) {
    std::uint8_t* const line = lines + k / rows_per_line * panel.stride;
    const std::uint8_t* const row = first + k * source.row_stride;
    const auto shift = static_cast<int>(k % rows_per_line) * bits;
    for (int64_t column = 0; column < panel.columns; ++column)
      line[column] |= code(row[column * column_stride]) << shift;
  }
}

template <int bits>
constexpr WeightFormat block_format = format_read_by<BlockReader<bits>>(pack<bits>, multiply_row_by_blocks<bits>);

}  // namespace
}  // namespace simd

template <>
const BlockFormats& kernel_table<BlockFormats, simd::isa>() {
  static constexpr BlockFormats table = {simd::block_format<2>, simd::block_format<4>, simd::block_format<8>,
                                         simd::format_read_by<simd::CodeBookReader>(simd::pack<4>)};
  return table;
}

}  // namespace isonnx::kernels
