#include "kernels/product/float_kernels.hpp"
#include "kernels/simd/code_order.hpp"
#include "kernels/simd/lane_picks.hpp"
#include "kernels/simd/panel_reading.hpp"
#include "kernels/simd/vector.hpp"

namespace isonnx::kernels {
namespace simd {
namespace {

// A tile of one vector loads more than it multiplies.
constexpr bool joins_last_vector = isa == Isa::avx2 || isa == Isa::avx512;

constexpr int tile_height(int vectors) { return vectors > panel_vectors ? 4 : vectors > 1 ? 6 : 8; }

// Walks through the upcoming bytes in small steps, one for each term. A step of a wide panel may span two cache lines,
// so that a product of few rows still fetches most of its next chunk.
struct Prefetcher {
  std::uintptr_t address;
  std::uintptr_t step;
};

// How a tile makes its sums.
enum class Summing : std::uint8_t {
  plain,
  /// Each two rows share their last vector, which is at most half full.
  shared_halves,
  scaled_runs,
};

constexpr int lane_of_low_half(int lane) { return lane % ((width + 1) / 2); }

template <bool shares_halves, int rows, int vectors>
ISONNX_INLINE void sum_chunk(const PanelProduct& product, int64_t row, Prefetcher& ahead,
                             Floats (&sums)[rows][vectors]) {
  constexpr int last = vectors - 1;
  const float* b = product.b;
  const int64_t b_stride = product.b_stride;
  const float* rest = product.b_rest;
  const float* const* taps = product.taps + row;
  int64_t offset = product.first_offset;
  for (int64_t left = product.depth; left > 0; taps += product.tap_stride, offset = 0) {
    const int64_t length = lesser(left, product.tap_length - offset);
    left -= length;
    const float* ends[rows];
    ISONNX_UNROLLED for (int r = 0; r < rows; ++r) ends[r] = taps[r] + (product.shift + offset + length);
    const auto add_term = [&](int64_t k) ISONNX_LAMBDA {
      Floats weights[vectors];
      ISONNX_UNROLLED for (int v = 0; v < vectors; ++v) weights[v] = load(v < panel_vectors ? b + v * width : rest);
      __builtin_prefetch(reinterpret_cast<const void*>(ahead.address), 0, 2);
      if constexpr (vectors >= 4)
        __builtin_prefetch(reinterpret_cast<const void*>(ahead.address + ahead.step / 2), 0, 2);
      ahead.address += ahead.step;
      b += b_stride;
      if constexpr (vectors > panel_vectors) rest += width;
      if constexpr (shares_halves) weights[last] = pick_lanes<lane_of_low_half>(weights[last], weights[last]);
      ISONNX_UNROLLED for (int r = 0; r < rows; ++r) {
        const Floats a = ends[r][k];
        ISONNX_UNROLLED for (int v = 0; v < vectors - shares_halves; ++v) sums[r][v] = fma(a, weights[v], sums[r][v]);
        if (shares_halves && r % 2 == 1)
          sums[r][last] = fma(select(first_lanes(width / 2), a, ends[r - 1][k]), weights[last], sums[r][last]);
      }
    };
    if constexpr (rows == 8) {  // unrolling would take registers that its rows need
      for (int64_t k = -length; k != 0; ++k) add_term(k);
    } else {
      _Pragma("GCC unroll 4") for (int64_t k = -length; k != 0; ++k) add_term(k);
    }
  }
  if constexpr (shares_halves) {
    ISONNX_UNROLLED for (int r = 1; r < rows; r += 2) sums[r - 1][last] =
        pick_lanes<partner_lane<width / 2>>(sums[r][last], sums[r][last]);
  }
}

// Leaves the new totals in `sums`.
template <int rows, int vectors>
ISONNX_INLINE void sum_scaled_runs(const PanelProduct& product, int64_t row, Prefetcher& ahead,
                                   RowAccess<vectors> access, Floats (&sums)[rows][vectors]) {
  const float* starts[rows];
  ISONNX_UNROLLED for (int r = 0; r < rows; ++r) starts[r] = product.taps[row + r] + product.first_offset;
  const float* b = product.b;
  alignas(64) float memory[rows * vectors * width];
  float* const totals = settled(+memory);
  for (int64_t k = 0;;) {
    const bool is_first = k == 0;
    const int64_t end = lesser(product.depth, k + product.scaled_run);
    map_registers(sums, [](Floats) ISONNX_LAMBDA { return Floats(0.0F); });
    _Pragma("GCC unroll 4") for (; k != end; ++k) {
      Floats levels[vectors];
      ISONNX_UNROLLED for (int v = 0; v < vectors; ++v, b += width) levels[v] = load(b);
      __builtin_prefetch(reinterpret_cast<const void*>(ahead.address), 0, 2);
      ahead.address += ahead.step;
      ISONNX_UNROLLED for (int r = 0; r < rows; ++r) {
        const Floats a = starts[r][k];
        ISONNX_UNROLLED for (int v = 0; v < vectors; ++v) sums[r][v] = fma(a, levels[v], sums[r][v]);
      }
    }
    const auto scale_and_add = [&](auto total_of) ISONNX_LAMBDA {
      ISONNX_UNROLLED for (int v = 0; v < vectors; ++v, b += width) {
        ISONNX_UNROLLED for (int r = 0; r < rows; ++r) sums[r][v] = fma(sums[r][v], load(b), total_of(r, v));
      }
    };
    if (!is_first) {
      scale_and_add([&](int r, int v) ISONNX_LAMBDA { return load(totals + (r * vectors + v) * width); });
    } else if (product.accumulates) {
      const int64_t stride = settled(product.c_stride);
      scale_and_add([&](int r, int v) ISONNX_LAMBDA { return access.read(product.c + (row + r) * stride, v); });
    } else {
      scale_and_add([](int, int) ISONNX_LAMBDA { return Floats(0.0F); });
    }
    if (k == product.depth) break;
    ISONNX_UNROLLED for (int r = 0; r < rows; ++r) {
      ISONNX_UNROLLED for (int v = 0; v < vectors; ++v) store(totals + (r * vectors + v) * width, sums[r][v]);
    }
  }
  if (product.epilogue) map_registers(sums, [](Floats total) ISONNX_LAMBDA { return total + 0.0F; });
}

// So few terms take less time than setting up a tile. The weights stay in registers, and the rows pass them.
constexpr int most_shallow_terms = 4;

template <int vectors, int depth = most_shallow_terms>
[[gnu::noinline]] void multiply_shallow(const PanelProduct& given) {
  if constexpr (depth > 1)
    if (given.depth < depth) return multiply_shallow<vectors, depth - 1>(given);
  const PanelProduct product = given;  // a copy, which no store can change
  const RowAccess<vectors> exact = {static_cast<int>(product.columns) - (vectors - 1) * width};
  const RegisterEpilogue epilogue = *product.epilogue;
  Floats weights[depth][vectors];
  ISONNX_UNROLLED for (int i = 0; i < depth * vectors; ++i) {
    const int64_t k = i / vectors;
    const int v = i % vectors;
    weights[k][v] = load(v < panel_vectors ? product.b + k * product.b_stride + v * width : product.b_rest + k * width);
  }
  const auto run = [&](bool has_epilogue, RowAccess<vectors> access, int64_t row, int64_t end) ISONNX_LAMBDA {
    for (; row < end; ++row) {
      const float* const a = product.taps[row] + product.shift;
      Floats sums[1][vectors];
      ISONNX_UNROLLED for (Floats& sum : sums[0]) sum = 0.0F;
      ISONNX_UNROLLED for (int k = 0; k < depth; ++k) {
        ISONNX_UNROLLED for (int v = 0; v < vectors; ++v) sums[0][v] = fma(a[k], weights[k][v], sums[0][v]);
      }
      map_registers(sums, [](Floats sum) ISONNX_LAMBDA { return Floats(0.0F) + sum; });
      if (has_epilogue) apply_epilogue(epilogue, sums, access, row, 0);
      ISONNX_UNROLLED for (int v = 0; v < vectors; ++v) access.write(product.c + row * product.c_stride, v, sums[0][v]);
    }
  };
  if (epilogue.bias || epilogue.scale || epilogue.gate || epilogue.addend || epilogue.clamps)
    return run(true, exact, 0, product.rows);
  // Without masks, part of a vector takes several stores. So whole ones spill into the rows that are written next.
  const bool spills = isa != Isa::avx512 && vectors == 1 && product.c_stride == product.columns;
  const int64_t spilling = spills ? greater(0, product.rows - width) : 0;
  run(false, {width}, 0, spilling);
  run(false, exact, spilling, product.rows);
}

// Computes whole tiles from `row` on, and hands the rows that are left to a lower tile.
template <int rows, int vectors, Summing summing>
[[gnu::noinline]] void multiply_tiles(const PanelProduct& product, int64_t row, Prefetcher ahead) {
  constexpr bool is_scaled = summing == Summing::scaled_runs;
  const RowAccess<vectors> access = {static_cast<int>(product.columns) - (vectors - 1) * width};
  // A tile of one or two rows waits on its few sums, so those rows and a whole tile's make two tiles of three or four.
  const int64_t rest = (product.rows - row) % rows;
  const bool evens_out = rows == 6 && vectors > 1 && (rest == 1 || rest == 2) && product.rows - row > rows;
  for (const int64_t end = product.rows - (evens_out ? rows : 0); row + rows <= end; row += rows) {
    Floats sums[rows][vectors];
    ISONNX_UNROLLED for (int r = 0; r < rows; ++r) {
      ISONNX_UNROLLED for (int v = 0; v < vectors; ++v) sums[r][v] = 0.0F;
    }
    if constexpr (!is_scaled) sum_chunk<summing == Summing::shared_halves>(product, row, ahead, sums);

    const int64_t c_stride = product.c_stride;
    float* const c = product.c + row * c_stride;
    if constexpr (is_scaled) {
      sum_scaled_runs(product, row, ahead, access, sums);
    } else if (product.accumulates) {
      ISONNX_UNROLLED for (int r = 0; r < rows; ++r) {
        ISONNX_UNROLLED for (int v = 0; v < vectors; ++v) sums[r][v] = access.read(c + r * c_stride, v) + sums[r][v];
      }
    } else {  // the total starts at +0, and a chunk can underflow to -0
      ISONNX_UNROLLED for (int r = 0; r < rows; ++r) {
        ISONNX_UNROLLED for (int v = 0; v < vectors; ++v) sums[r][v] = Floats(0.0F) + sums[r][v];
      }
    }
    if (product.epilogue) apply_epilogue(*product.epilogue, sums, access, row, 0);
    ISONNX_UNROLLED for (int r = 0; r < rows; ++r) {
      ISONNX_UNROLLED for (int v = 0; v < vectors; ++v) access.write(c + r * c_stride, v, sums[r][v]);
    }
  }
  if constexpr (rows > 1) {
    constexpr Summing after = is_scaled ? summing : Summing::plain;
    if (evens_out) return multiply_tiles<lesser(rows, 4), vectors, after>(product, row, ahead);
    if (row < product.rows) multiply_tiles<rows == 8 ? 6 : rows - 1, vectors, after>(product, row, ahead);
  }
}

template <int vectors>
void multiply_panel(const PanelProduct& product) {
  if constexpr (vectors > 1) {
    if (product.columns <= (vectors - 1) * width) return multiply_panel<vectors - 1>(product);
  }
  if (product.depth <= most_shallow_terms && product.depth > 0 && product.depth == product.tap_length &&
      product.epilogue && !product.accumulates && product.first_offset == 0 && product.scaled_run == 0)
    return multiply_shallow<vectors>(product);
  constexpr int rows = tile_height(vectors);
  Prefetcher ahead = {reinterpret_cast<std::uintptr_t>(product.b), 0};
  if (product.upcoming_size > 0) {
    const int64_t steps = greater(1, (product.rows + rows - 1) / rows * product.depth);
    ahead = {reinterpret_cast<std::uintptr_t>(product.upcoming),
             static_cast<std::uintptr_t>(lesser(vectors >= 4 ? 128 : 64, (product.upcoming_size + steps - 1) / steps))};
  }
  if constexpr (vectors <= panel_vectors)
    if (product.scaled_run > 0) return multiply_tiles<rows, vectors, Summing::scaled_runs>(product, 0, ahead);
  if constexpr (isa == Isa::avx512 && vectors == 2)
    if (product.columns <= width + width / 2)
      return multiply_tiles<8, vectors, Summing::shared_halves>(product, 0, ahead);
  multiply_tiles<rows, vectors, Summing::plain>(product, 0, ahead);
}

}  // namespace
}  // namespace simd

template <>
const GemmKernels& kernel_table<GemmKernels, simd::isa>() {
  static constexpr GemmKernels table = {simd::joins_last_vector,
                                        simd::multiply_panel<simd::panel_vectors + simd::joins_last_vector>};
  return table;
}

}  // namespace isonnx::kernels
