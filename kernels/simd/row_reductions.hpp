#pragma once

// Reductions of a contiguous row, in the orders of docs/numerics.md.

#include "kernels/simd/vector.hpp"

namespace isonnx::kernels::simd {
namespace {

inline constexpr int64_t sum_block = 1024;
inline constexpr int sum_lanes = 16;

/// The sum of 1 to `sum_block` elements: element i goes to lane i mod 16, and the lanes fold by halves.
inline float block_sum(const float* x, int64_t count) {
  constexpr int vectors = sum_lanes / width;
  Floats sums[vectors];
  for (Floats& sum : sums) sum = -0.0F;
  int64_t i = 0;
  for (; i + sum_lanes <= count; i += sum_lanes)
    for (int v = 0; v < vectors; ++v) sums[v] = sums[v] + load(x + i + v * width);
  for (int v = 0; v < vectors && i < count; ++v, i += width)
    sums[v] = select(first_lanes(count - i), sums[v] + load_up_to(x + i, count - i), sums[v]);
  float lanes[sum_lanes];
  for (int v = 0; v < vectors; ++v) store(lanes + v * width, sums[v]);
#pragma GCC unroll 4
  for (int half = sum_lanes / 2; half > 0; half /= 2)
    for (int lane = 0; lane < half; ++lane) lanes[lane] += lanes[lane + half];
  return lanes[0];
}

/// The sum of a row. More than one block splits at the largest power of two of blocks that leaves some over.
inline float row_sum(const float* x, int64_t count) {
  if (count <= sum_block) return count > 0 ? block_sum(x, count) : 0.0F;
  int64_t left = sum_block;
  while (2 * left < count) left *= 2;
  return row_sum(x, left) + row_sum(x + left, count - left);
}

/// The IEEE 754 `maximum` of a row; -inf if it is empty.
inline float row_max(const float* x, int64_t count) {
  const Floats lowest = -__builtin_inff();
  Floats best = lowest;
  int64_t i = 0;
  for (; i + width <= count; i += width) best = maximum(best, load(x + i));
  if (i < count) best = maximum(best, select(first_lanes(count - i), load_up_to(x + i, count - i), lowest));
  float lanes[2 * width];
  for (int half = width / 2; half > 0; half /= 2) {
    store(lanes, best);
    store(lanes + width, best);
    best = maximum(best, load(lanes + half));
  }
  store(lanes, best);
  return lanes[0];
}

}  // namespace
}  // namespace isonnx::kernels::simd
