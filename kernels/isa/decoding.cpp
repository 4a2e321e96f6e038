#include "kernels/product/decoding.hpp"

#include "kernels/product/float_kernels.hpp"
#include "kernels/simd/register_tile.hpp"
#include "kernels/simd/shuffles.hpp"

namespace isonnx::kernels {
namespace simd {
namespace {

constexpr int most_rows = width == 16 ? 4 : 3;
constexpr int64_t line_floats = 16;
// How many entries ahead the cache is fetched.
constexpr int64_t lead = 32;

ISONNX_INLINE void fetch_ahead(const float* entry, int64_t stride) {
  __builtin_prefetch(
      reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(entry) + lead * stride * sizeof(float)), 0, 2);
}

// A lane is a key, so that each score is summed in the order of a product.
template <int rows>
void score_rows(const CacheRun& run, int64_t row, const float* queries, float* scores) {
  const int64_t stride = run.entry_stride;
  for (; row + rows <= run.rows; row += rows) {
    for (int64_t key = 0; key < run.count; key += width) {
      const float* const first = run.entries + key * stride;
      Floats totals[rows];
      ISONNX_UNROLLED for (int r = 0; r < rows; ++r) totals[r] = 0.0F;
      for (int64_t chunk = 0; chunk < run.size; chunk += product_chunk) {
        Floats sums[rows];
        ISONNX_UNROLLED for (int r = 0; r < rows; ++r) sums[r] = 0.0F;
        for (int64_t k = chunk; k < lesser(run.size, chunk + product_chunk); k += width) {
          Floats square[width];
          if (key + width <= run.count) {
            load_transposed(first + k, stride, square);
          } else {
            ISONNX_UNROLLED for (int i = 0; i < width; ++i) square[i] =
                key + i < run.count ? load(first + i * stride + k) : 0.0F;
            transpose(square);
          }
          ISONNX_UNROLLED for (int i = 0; i < width; ++i) {
            fetch_ahead(first + i * stride + k, stride);
            ISONNX_UNROLLED for (int r = 0; r < rows; ++r) sums[r] =
                fma(queries[(row + r) * run.size + k + i], square[i], sums[r]);
          }
        }
        ISONNX_UNROLLED for (int r = 0; r < rows; ++r) totals[r] = totals[r] + sums[r];
      }
      ISONNX_UNROLLED for (int r = 0; r < rows; ++r) store(scores + (row + r) * run.score_stride + key, totals[r]);
    }
  }
  if constexpr (rows > 1) score_rows<rows - 1>(run, row, queries, scores);
}

template <int rows, int vectors>
void mix_tiles(const CacheRun& run, int64_t row, int64_t column, const float* scores, float* result) {
  for (; column + vectors * width <= run.size; column += vectors * width) {
    Floats sums[rows][vectors];
    ISONNX_UNROLLED for (int r = 0; r < rows; ++r) {
      ISONNX_UNROLLED for (int v = 0; v < vectors; ++v) sums[r][v] = 0.0F;
    }
    const float* entry = run.entries + column;
    for (int64_t key = 0; key < run.count; ++key, entry += run.entry_stride) {
      ISONNX_UNROLLED for (int v = 0; v < vectors; ++v) {
        if (v * width % line_floats == 0) fetch_ahead(entry + v * width, run.entry_stride);
        const Floats value = load(entry + v * width);
        ISONNX_UNROLLED for (int r = 0; r < rows; ++r) sums[r][v] =
            fma(scores[(row + r) * run.score_stride + key], value, sums[r][v]);
      }
    }
    ISONNX_UNROLLED for (int r = 0; r < rows; ++r) {
      ISONNX_UNROLLED for (int v = 0; v < vectors; ++v)
          store(result + (row + r) * run.size + column + v * width, Floats(0.0F) + sums[r][v]);
    }
  }
  if constexpr (vectors > 1) mix_tiles<rows, 1>(run, row, column, scores, result);
}

template <int rows>
void mix_rows(const CacheRun& run, int64_t row, const float* scores, float* sums) {
  for (; row + rows <= run.rows; row += rows) mix_tiles<rows, 4>(run, row, 0, scores, sums);
  if constexpr (rows > 1) mix_rows<rows - 1>(run, row, scores, sums);
}

void score(const CacheRun& keys, const float* queries, float* scores) {
  score_rows<most_rows>(keys, 0, queries, scores);
}
void mix(const CacheRun& values, const float* scores, float* sums) { mix_rows<most_rows>(values, 0, scores, sums); }

}  // namespace
}  // namespace simd

template <>
const DecodingKernels& kernel_table<DecodingKernels, simd::isa>() {
  static constexpr DecodingKernels table = {simd::score, simd::mix};
  return table;
}

}  // namespace isonnx::kernels
