// Integer weights of 2, 4 or 8 bits, in blocks, for rows that are quantized to bytes. A panel is two vectors of
// columns:
//   for each block    the scales: two vectors of float32, or one whose lanes hold a bfloat16 for either vector
//                     the codes: [word][vector], where a lane's byte i holds rows i, i + 4, ... of the word, lowest
//                     first
//   [block][column]   the zero points, a byte each, if there are any

#include "kernels/product/weight_format.hpp"
#include "kernels/simd/block_layout.hpp"
#include "kernels/simd/byte_products.hpp"
#include "kernels/simd/lane_picks.hpp"
#include "kernels/simd/register_epilogue.hpp"

namespace isonnx::kernels {
namespace simd {
namespace {

constexpr int panel_columns = 2 * width;
constexpr int vector_bytes = 4 * width;
// A block is a whole number of these runs of rows.
constexpr int run_length = 16;

template <int bits>
struct Layout {
  static constexpr int quads_per_word = 8 / bits;
  static constexpr std::int32_t low_codes = 0x01010101 * (bits == 8 ? 0 : (1 << bits) - 1) | -(bits == 8);

  static int64_t column_bytes(const WeightShape& shape) {
    const int64_t blocks = block_count(shape);
    return (blocks * (scale_bytes(shape) + shape.block * bits / 8 + shape.has_zero_points) + 3) / 4 * 4;
  }
  ISONNX_INLINE static int64_t scale_bytes(const WeightShape& shape) { return shape.has_short_scales ? 2 : 4; }
  ISONNX_INLINE static int64_t block_bytes(const WeightShape& shape) {
    return (scale_bytes(shape) + shape.block * bits / 8) * panel_columns;
  }

  ISONNX_INLINE static Floats scales(const std::uint8_t* block, bool are_short, int vector) {
    if (!are_short) return from_bits(load_quads(block + vector * vector_bytes));
    return from_bits(vector == 0 ? load_quads(block) << 16 : load_quads(block) & -0x10000);
  }
  /// The codes of four rows, a byte each.
  ISONNX_INLINE static Ints quad(const std::uint8_t* codes, int64_t number, int vector) {
    const Ints word = load_quads(codes + (number / quads_per_word * 2 + vector) * vector_bytes);
    return bits == 8 ? word : word >> static_cast<int>(number % quads_per_word * bits) & low_codes;
  }
};

template <int bits>
std::uint32_t word_of(const std::uint8_t* source) {
  std::uint32_t stored = 0;
  __builtin_memcpy(&stored, source, sizeof stored);
  std::uint32_t word = 0;
  ISONNX_UNROLLED for (int row = 0; row < 32 / bits; ++row) {
    word |= (stored >> row * bits & ((1U << bits) - 1)) << (row % 4 * 8 + row / 4 * bits);
  }
  return word;
}

template <int bits>
void pack(const StoredWeights& source, const WeightShape& shape, const PanelPlace& panel, void* target) {
  using L = Layout<bits>;
  __builtin_memset(target, 0, L::column_bytes(shape) * panel_columns);
  auto* const zero_points = static_cast<std::uint8_t*>(target) + block_count(shape) * L::block_bytes(shape);
  const int64_t words = shape.block * bits / 32;
  for (int64_t column = 0; column < panel.columns; ++column) {
    const auto* codes =
        static_cast<const std::uint8_t*>(source.data) + (panel.first_column + column) * source.column_stride * bits / 8;
    auto* block = static_cast<std::uint8_t*>(target);
    for (int64_t number = 0; number < block_count(shape); ++number, block += L::block_bytes(shape)) {
      const int64_t at =
          number * source.parameters.row_stride + (panel.first_column + column) * source.parameters.column_stride;
      const auto* scale = reinterpret_cast<const std::uint8_t*>(source.scales + at);
      if (shape.has_short_scales) {
        __builtin_memcpy(block + column % width * 4 + column / width * 2, scale + 2, 2);
      } else {
        __builtin_memcpy(block + column * 4, scale, 4);
      }
      if (shape.has_zero_points) zero_points[number * panel_columns + column] = source.zero_points[at];
      for (int64_t i = 0; i < words; ++i, codes += 4) {
        const std::uint32_t word = word_of<bits>(codes);
        __builtin_memcpy(block + L::scale_bytes(shape) * panel_columns + (i * panel_columns + column) * 4, &word, 4);
      }
    }
  }
}

template <int bits>
void widen(const Panel& panel, const WeightShape& shape, int64_t first, int64_t count, float* target) {
  using L = Layout<bits>;
  const auto* const start = static_cast<const std::uint8_t*>(panel.data);
  const std::uint8_t* const zero_points = start + block_count(shape) * L::block_bytes(shape);
  for (int64_t number = first / shape.block, row = first % shape.block; count > 0; --count, target += panel_columns) {
    const std::uint8_t* const block = start + number * L::block_bytes(shape);
    ISONNX_UNROLLED for (int v = 0; v < 2; ++v) {
      const Ints code =
          L::quad(block + L::scale_bytes(shape) * panel_columns, row / 4, v) >> static_cast<int>(row % 4 * 8) & 0xff;
      const Ints zero =
          shape.has_zero_points ? load_bytes(zero_points + number * panel_columns + v * width) : Ints(1 << (bits - 1));
      store(target + v * width, to_floats(code - zero) * L::scales(block, shape.has_short_scales, v));
    }
    if (++row == shape.block) row = 0, ++number;
  }
}

// The sums are negated, so that they start the products. They are small enough to be added as floats.
void quantize_row(const float* source, const WeightShape& shape, const QuantizedRows& target, int64_t row) {
  auto* bytes = reinterpret_cast<std::uint8_t*>(target.bytes) + row * target.blocks * shape.block;
  for (int64_t block = 0; block < target.blocks; ++block, source += shape.block, bytes += shape.block) {
    const int64_t count = lesser(shape.block, shape.depth - block * shape.block);
    Floats largest = 0.0F;
    unsigned has_nan = 0;
    for (int64_t i = 0; i < count; i += width) {
      const Floats x = load_up_to(source + i, count - i);
      largest = greater_or_second(abs(x), largest);
      has_nan |= lane_bits(is_nan(x));
    }
    const float top = fold_lanes(largest, [](Floats a, Floats b) { return greater_or_second(a, b); });
    const float scale = has_nan != 0 ? __builtin_nanf("") : top / 127;
    const bool is_usable = scale > 0 && scale < __builtin_inff();
    Floats sum = 0.0F;
    for (int64_t i = 0; i < shape.block; i += width) {
      const Floats steps = is_usable && i < count ? round(load_up_to(source + i, count - i) / scale) : 0.0F;
      const Floats clamped = lesser_or_second(greater_or_second(steps, -127.0F), 127.0F);
      store_bytes(bytes + i, to_ints(clamped));
      sum = sum + clamped;
    }
    target.scales[row * target.blocks + block] = scale;
    target.sums[row * target.blocks + block] =
        -static_cast<std::int32_t>(fold_lanes(sum, [](Floats a, Floats b) { return a + b; }));
  }
}

enum class Dots { native, in_shorts, by_widening };

// Adds the products of one run of 16 rows of the panel.
template <int bits, Dots dots, int rows>
ISONNX_INLINE void add_run(const std::uint8_t* codes, const std::uint8_t* bytes, int64_t row_bytes,
                           Ints (&sums)[rows][2]) {
  Ints shorts[rows][2];
  ISONNX_UNROLLED for (int quad = 0; quad < run_length / 4; ++quad) {
    const Ints weights[2] = {Layout<bits>::quad(codes, quad, 0), Layout<bits>::quad(codes, quad, 1)};
    ISONNX_UNROLLED for (int r = 0; r < rows; ++r) {
      const Ints left = repeat_quad(bytes + r * row_bytes + 4 * quad);
      ISONNX_UNROLLED for (int v = 0; v < 2; ++v) {
        if constexpr (dots == Dots::native) {
          sums[r][v] = add_dot(sums[r][v], weights[v], left);
        } else if constexpr (dots == Dots::in_shorts) {
          shorts[r][v] =
              quad == 0 ? short_products(weights[v], left) : add_short_products(shorts[r][v], weights[v], left);
          if (quad + 1 == run_length / 4) sums[r][v] = sums[r][v] + widen_short_products(shorts[r][v]);
        } else {
          sums[r][v] = add_products(sums[r][v], widen_unsigned(weights[v]), widen_signed(left));
        }
      }
    }
  }
}

struct Product {
  const Panel& panel;
  const WeightShape& shape;
  const QuantizedRows& left;
  const RegisterEpilogue& epilogue;
  float* result;
  int64_t result_stride;
};

template <int rows>
ISONNX_INLINE void finish_tile(const Product& p, int64_t row, const Floats (&totals)[rows][2]) {
  ISONNX_UNROLLED for (int v = 0; v < 2; ++v) {
    if (v * width >= p.panel.columns) break;
    const RowAccess<1> access = {static_cast<int>(lesser(width, p.panel.columns - v * width))};
    Floats tile[rows][1];
    ISONNX_UNROLLED for (int r = 0; r < rows; ++r) tile[r][0] = totals[r][v] + 0.0F;
    apply_epilogue(p.epilogue, tile, access, row, v * width);
    ISONNX_UNROLLED for (int r = 0; r < rows; ++r)
        access.write(p.result + (row + r) * p.result_stride + v * width, 0, tile[r][0]);
  }
}

// Computes whole tiles from `row` on, and hands the rows that are left to a lower tile.
template <int bits, Dots dots, int rows>
[[gnu::noinline]] void multiply_tiles(const Product& p, int64_t row) {
  using L = Layout<bits>;
  constexpr int64_t run_bytes = run_length * bits / 8 * panel_columns;
  constexpr int64_t lead = 4096;
  const int64_t blocks = p.left.blocks;
  const int64_t row_bytes = blocks * p.shape.block;
  const int64_t runs = p.shape.block / run_length;
  const bool has_short_scales = p.shape.has_short_scales;
  const auto* const start = static_cast<const std::uint8_t*>(p.panel.data);
  const std::uint8_t* const zero_points = p.shape.has_zero_points ? start + blocks * L::block_bytes(p.shape) : nullptr;
  for (; row + rows <= p.left.rows; row += rows) {
    Floats totals[rows][2];
    ISONNX_UNROLLED for (int r = 0; r < rows; ++r) totals[r][0] = totals[r][1] = 0.0F;
    const std::uint8_t* codes = start;
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(p.left.bytes) + row * row_bytes;
    for (int64_t block = 0; block < blocks; ++block) {
      const int64_t at = row * blocks + block;
      Ints sums[rows][2];
      ISONNX_UNROLLED for (int r = 0; r < rows; ++r) {
        const Ints sum = p.left.sums[at + r * blocks];
        ISONNX_UNROLLED for (int v = 0; v < 2; ++v) {
          sums[r][v] =
              zero_points ? sum * load_bytes(zero_points + block * panel_columns + v * width) : sum << (bits - 1);
        }
      }
      const std::uint8_t* const scales = codes;
      codes += (has_short_scales ? 2 : 4) * panel_columns;
      if (rows == 1) __builtin_prefetch(scales + lead, 0, 3);
      for (int64_t run = 0; run < runs; ++run, codes += run_bytes, bytes += run_length) {
        ISONNX_UNROLLED for (int line = 0; line < (rows == 1 ? run_bytes : 0); line += 64)
            __builtin_prefetch(codes + lead + line, 0, 3);
        add_run<bits, dots>(codes, bytes, row_bytes, sums);
      }
      ISONNX_UNROLLED for (int v = 0; v < 2; ++v) {
        const Floats scale = L::scales(scales, has_short_scales, v);
        ISONNX_UNROLLED for (int r = 0; r < rows; ++r) {
          totals[r][v] = fma(to_floats(sums[r][v]), scale * p.left.scales[at + r * blocks], totals[r][v]);
        }
      }
    }
    finish_tile(p, row, totals);
  }
  if constexpr (rows > 1) {
    if (row < p.left.rows) multiply_tiles<bits, dots, (rows > 2 ? rows - 2 : 1)>(p, row);
  }
}

template <int bits, Dots dots>
void multiply(const Panel& panel, const WeightShape& shape, const QuantizedRows& left, const RegisterEpilogue& epilogue,
              float* result, int64_t result_stride) {
  constexpr int rows = isa == Isa::scalar                           ? 1
                       : isa == Isa::avx2                           ? 2
                       : isa == Isa::avx512 && dots == Dots::native ? 6
                                                                    : 4;
  multiply_tiles<bits, dots, rows>({panel, shape, left, epilogue, result, result_stride}, 0);
}

// NEON's instruction takes signed bytes, which codes of 8 bits are not. Eight products of narrower ones fit 16 bits.
template <int bits>
WeightFormat byte_block_format() {
  constexpr Dots otherwise = bits == 8 ? Dots::by_widening : Dots::in_shorts;
  constexpr Dots best = isa == Isa::scalar || (isa == Isa::neon && bits == 8) ? otherwise : Dots::native;
  return {panel_columns,
          panel_columns,
          Layout<bits>::column_bytes,
          pack<bits>,
          widen<bits>,
          nullptr,
          quantize_row,
          has_dot() ? multiply<bits, best> : multiply<bits, otherwise>};
}

}  // namespace
}  // namespace simd

template <>
const ByteBlockFormats& kernel_table<ByteBlockFormats, simd::isa>() {
  static const ByteBlockFormats table = {simd::byte_block_format<2>(), simd::byte_block_format<4>(),
                                         simd::byte_block_format<8>()};
  return table;
}

}  // namespace isonnx::kernels
