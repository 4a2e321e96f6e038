#pragma once

// Integer weights of 2, 4 or 8 bits that stand for floats. A panel is three arrays:
//   [word][stride] of uint32      the codes of as many rows as fit, the first row lowest
//   [block][stride] of float32    the scales
//   [block][stride] of uint8      the zero points
// Signed codes and zero points are both moved up by half their range, which keeps their differences.

#include "kernels/product/weight_format.hpp"
#include "kernels/simd/bytes.hpp"
#include "kernels/simd/shuffles.hpp"

namespace isonnx::kernels::simd {
namespace {

ISONNX_INLINE int64_t block_count(const WeightShape& shape) { return (shape.depth + shape.block - 1) / shape.block; }

/// A row of a panel: where its word, its scales and its zero points lie.
template <int bits>
struct BlockRow {
  static constexpr int rows_per_byte = 8 / bits;
  static constexpr int rows_per_word = 32 / bits;
  static constexpr int code_mask = (1 << bits) - 1;
  static constexpr int middle = 1 << (bits - 1);

  ISONNX_INLINE static int64_t code_bytes(const WeightShape& shape) {
    return (shape.depth + rows_per_word - 1) / rows_per_word * 4;
  }

  ISONNX_INLINE static BlockRow of(const Panel& panel, const WeightShape& shape, int64_t k) {
    const auto* const bytes = static_cast<const std::uint8_t*>(panel.data);
    return {bytes + k / rows_per_word * 4 * panel.stride,
            static_cast<const float*>(panel.data) + (code_bytes(shape) / 4 + k / shape.block) * panel.stride,
            bytes + (code_bytes(shape) + 4 * block_count(shape) + k / shape.block) * panel.stride};
  }

  const std::uint8_t* words;
  const float* scales;
  const std::uint8_t* zero_points;
};

/// With 16 lanes, a permutation reads the low four bits of an index. So it can look up what a code stands for.
template <int bits>
constexpr bool can_look_up = width == 16 && bits <= 4;

}  // namespace
}  // namespace isonnx::kernels::simd
