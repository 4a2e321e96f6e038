// Weights in the layout of block_layout.hpp whose scales multiply the sums of runs: see `WeightShape::scaled_run`.
// Centered codes are stored as their levels, in two's complement.

#include "kernels/simd/block_layout.hpp"
#include "kernels/simd/code_order.hpp"
#include "kernels/simd/panel_reading.hpp"

namespace isonnx::kernels {
namespace simd {
namespace {

constexpr int panel_columns = panel_vectors * width;

// A code less its zero point.
template <int bits, bool is_centered>
struct Levels {
  using Row = BlockRow<bits>;

  ISONNX_INLINE static Ints zero_points(const Row& row, int vector) {
    return is_centered ? 0 : load_bytes(row.zero_points + vector * width);
  }

  /// Of the row that has this place in a vector of words.
  ISONNX_INLINE static Floats of(const std::uint8_t* words, int place, Ints zero_points) {
    const auto extend = [](Ints codes, int below)
                            ISONNX_LAMBDA { return to_floats(codes << (32 - bits - below) >> (32 - bits)); };
    if constexpr (!is_centered) return to_floats((load_quads(words) >> place * bits & Row::code_mask) - zero_points);
    if constexpr (can_look_up<bits>) return permute(extend(lane_numbers(), 0), load_quads(words) >> place * bits);
    return extend(load_quads(words), place * bits);
  }

  /// The same times `lift`, in fewer steps: a level stays at the top of its lane. It reads up to three bytes after
  /// the vector, where scales follow the last word, and as many before it unless it `is_first`.
  static constexpr float lift = is_centered && !can_look_up<bits> ? 1U << (32 - bits) : 1;
  ISONNX_INLINE static Floats lifted(const std::uint8_t* words, int place, Ints zero_points, bool is_first) {
    if constexpr (lift == 1) return of(words, place, zero_points);
    constexpr auto top_code = static_cast<std::int32_t>(~0U << (32 - bits));
    const int byte = place / Row::rows_per_byte;
    const int below = place % Row::rows_per_byte * bits;
    if constexpr (bits == 8) return to_floats(load_top_bytes(words, byte));
    if (below + bits == 8 && !is_first) return to_floats(load_quads(words + byte - 3) & top_code);
    const Ints top = load_quads(words + byte) << (32 - bits - below);
    return to_floats(below == 0 ? top : top & top_code);
  }
};

template <int bits, bool is_centered>
class RowProduct {
 public:
  ISONNX_INLINE RowProduct(const Panel& panel, const WeightShape& shape, const float* row)
      : at_(Row::of(panel, shape, 0)),
        row_(row),
        left_(shape.depth),
        run_(shape.scaled_run),
        block_(shape.block),
        left_in_block_(shape.block) {
    ISONNX_UNROLLED for (Floats& total : totals[0]) total = 0.0F;
  }

  /// Adds whole runs, so many side by side that their chains hide the latency of `fma`. Lifted levels change no bit
  /// unless a sum overflows.
  template <int runs>
  ISONNX_INLINE void add_lifted_runs() {
    while (left_ >= runs * run_) {
      Row starts[runs];
      const float* const row = row_;
      Floats sums[runs][panel_vectors];
      Ints zero_points[runs][panel_vectors];
      ISONNX_UNROLLED for (int c = 0; c < runs; ++c) {
        starts[c] = take_run();
        __builtin_prefetch(starts[c].scales + 2 * runs * panel_columns, 0, 3);
        ISONNX_UNROLLED for (int v = 0; v < panel_vectors; ++v) {
          sums[c][v] = 0.0F;
          zero_points[c][v] = Level::zero_points(starts[c], v);
        }
      }
      for (int64_t k = 0, at = 0; k < run_; k += Row::rows_per_word, at += int64_t{4} * panel_columns) {
        ISONNX_UNROLLED for (int i = 0; i < Row::rows_per_word * runs; ++i) {
          const int c = i % runs;
          const int r = i / runs;
          const std::uint8_t* const words = starts[c].words + at;
          if (r * 16 < panel_columns) __builtin_prefetch(words + 2048 + 64 * r, 0, 3);
          const Floats x = row[c * run_ + k + r];
          ISONNX_UNROLLED for (int v = 0; v < panel_vectors; ++v) sums[c][v] =
              in_order(fma(x, Level::lifted(words + 4 * v * width, r, zero_points[c][v], c + v == 0), sums[c][v]));
        }
      }
      ISONNX_UNROLLED for (int c = 0; c < runs; ++c) {
        ISONNX_UNROLLED for (int v = 0; v < panel_vectors; ++v) add(starts[c], v, sums[c][v] * (1 / Level::lift));
      }
    }
  }

  /// Adds the rest, a term at a time.
  ISONNX_INLINE void add_plainly() {
    while (left_ > 0) {
      const float* const row = row_;
      const int64_t length = lesser(left_, run_);
      const Row start = take_run();
      Floats sums[panel_vectors];
      ISONNX_UNROLLED for (Floats& sum : sums) sum = 0.0F;
      for (int64_t k = 0; k < length; ++k) {
        const std::uint8_t* const words = start.words + k / Row::rows_per_word * 4 * panel_columns;
        ISONNX_UNROLLED for (int v = 0; v < panel_vectors; ++v) sums[v] = fma(
            row[k],
            Level::of(words + 4 * v * width, static_cast<int>(k % Row::rows_per_word), Level::zero_points(start, v)),
            sums[v]);
      }
      ISONNX_UNROLLED for (int v = 0; v < panel_vectors; ++v) add(start, v, sums[v]);
    }
  }

  ISONNX_INLINE bool may_have_overflowed() const {
    unsigned lanes = 0;
    ISONNX_UNROLLED for (const Floats total : totals[0]) lanes |= lane_bits(~(abs(total) < __builtin_inff()));
    return Level::lift != 1 && lanes != 0;
  }

  Floats totals[1][panel_vectors];

 private:
  using Row = BlockRow<bits>;
  using Level = Levels<bits, is_centered>;

  ISONNX_INLINE Row take_run() {
    const Row start = at_;
    at_.words += lesser(left_, run_) / Row::rows_per_word * 4 * panel_columns;
    row_ += lesser(left_, run_);
    left_ -= run_;
    if ((left_in_block_ -= run_) <= 0) {
      left_in_block_ = block_;
      at_.scales += panel_columns;
      at_.zero_points += panel_columns;
    }
    return start;
  }

  ISONNX_INLINE void add(const Row& start, int v, Floats sum) {
    totals[0][v] = fma(sum, load(start.scales + v * width), totals[0][v]);
  }

  Row at_;
  const float* row_;
  int64_t left_;
  int64_t run_;
  int64_t block_;
  int64_t left_in_block_;
};

template <int bits, bool is_centered>
void multiply_one_row(const Panel& panel, const WeightShape& shape, const float* row, const RegisterEpilogue& epilogue,
                      float* result) {
  RowProduct<bits, is_centered> product(panel, shape, row);
  product.template add_lifted_runs<8 / panel_vectors>();
  product.template add_lifted_runs<1>();
  if (product.may_have_overflowed()) product = {panel, shape, row};
  product.add_plainly();
  map_registers(product.totals, [](Floats total) ISONNX_LAMBDA { return total + 0.0F; });
  apply_epilogue(epilogue, product.totals, RowAccess<panel_vectors>{width}, 0, 0);
  ISONNX_UNROLLED for (int v = 0; v < panel_vectors; ++v) store(result + v * width, product.totals[0][v]);
}

template <int bits, bool is_centered>
void widen_run(const Panel& panel, const WeightShape& shape, int64_t first, int64_t count, float* target) {
  using Row = BlockRow<bits>;
  using Level = Levels<bits, is_centered>;
  const Row start = Row::of(panel, shape, first);
  const int64_t stride = panel.stride;
  const std::uint8_t* words = start.words;
  int64_t k = 0;
  for (; k + Row::rows_per_word <= count; k += Row::rows_per_word) {
    for (int v = 0; v * int64_t{width} < stride; ++v, words += 4 * width) {
      const Ints zero_points = Level::zero_points(start, v);
      Floats levels[Row::rows_per_word];
      ISONNX_UNROLLED for (int r = 0; r < Row::rows_per_word; ++r) levels[r] = Level::of(words, r, zero_points);
      ISONNX_UNROLLED for (int r = 0; r < Row::rows_per_word; ++r)
          store(target + (k + r) * stride + v * width, levels[r]);
    }
  }
  for (int v = 0; v * int64_t{width} < stride; ++v, words += 4 * width, target += width) {
    for (int r = 0; k + r < count; ++r)
      store(target + (k + r) * stride, Level::of(words, r, Level::zero_points(start, v)));
    store(target + count * stride, load(start.scales + v * width));
  }
}

template <int bits>
const WeightFormat& plain_format() {
  const BlockFormats& formats = kernel_table<BlockFormats, isa>();
  return bits == 2 ? formats.two_bits : bits == 4 ? formats.four_bits : formats.eight_bits;
}

template <int bits>
void pack(const StoredWeights& source, const WeightShape& shape, const PanelPlace& panel, void* target) {
  using Row = BlockRow<bits>;
  plain_format<bits>().pack(source, shape, panel, target);
  const int64_t words = shape.is_centered ? Row::code_bytes(shape) / 4 * panel.stride : 0;
  for (int64_t i = 0; i < words; ++i) static_cast<std::uint32_t*>(target)[i] ^= ~0U / Row::code_mask * Row::middle;
}

template <int bits>
WeightFormat scaled_run_format() {
  WeightFormat format = plain_format<bits>();
  format.pack = pack<bits>;
  format.widen = [](const Panel& panel, const WeightShape& shape, int64_t first, int64_t count, float* target) {
    (shape.is_centered ? widen_run<bits, true> : widen_run<bits, false>)(panel, shape, first, count, target);
  };
  format.multiply_row = [](const Panel& panel, const WeightShape& shape, const float* row,
                           const RegisterEpilogue& epilogue, float* result) {
    (shape.is_centered ? multiply_one_row<bits, true> : multiply_one_row<bits, false>)(panel, shape, row, epilogue,
                                                                                       result);
  };
  return format;
}

}  // namespace
}  // namespace simd

template <>
const ScaledRunFormats& kernel_table<ScaledRunFormats, simd::isa>() {
  static const ScaledRunFormats table = {simd::scaled_run_format<2>(), simd::scaled_run_format<4>(),
                                         simd::scaled_run_format<8>()};
  return table;
}

}  // namespace isonnx::kernels
