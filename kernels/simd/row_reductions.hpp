#pragma once

// Reductions of a contiguous row, in the orders of docs/numerics.md.

#include "kernels/formula/sum_order.hpp"
#include "kernels/simd/lane_picks.hpp"
#include "kernels/simd/vector.hpp"

namespace isonnx::kernels::simd {
namespace {

/// The sum of 1 to `sum_block` elements: element i goes to lane i mod 16, and the lanes fold by halves.
ISONNX_INLINE float block_sum(const float* x, int64_t count) {
  constexpr int vectors = sum_lanes / width;
  Floats sums[vectors];
#pragma GCC unroll 16
  for (int v = 0; v < vectors; ++v) sums[v] = -0.0F;
  for (; count >= sum_lanes; count -= sum_lanes, x += sum_lanes) {
#pragma GCC unroll 16
    for (int v = 0; v < vectors; ++v) sums[v] = sums[v] + load(x + v * width);
  }
#pragma GCC unroll 16
  for (int v = 0; v < vectors; ++v) {
    const int64_t left = count - v * width;
    if (left > 0) sums[v] = select(first_lanes(left), sums[v] + load_up_to(x + v * width, left), sums[v]);
  }
#pragma GCC unroll 16
  for (int v = vectors - 1; v > 0; --v) {  // vector v joins the one that lies its highest bit below it
    const int partner = v - (1 << (31 - __builtin_clz(v)));
    sums[partner] = sums[partner] + sums[v];
  }
  return fold_lanes(sums[0], [](Floats a, Floats b) { return a + b; });
}

/// More than one block splits at the largest power of two of blocks that leaves some over.
inline float sum_of_blocks(const float* x, int64_t count) {
  if (count <= sum_block) return block_sum(x, count);
  int64_t left = sum_block;
  while (2 * left < count) left *= 2;
  return sum_of_blocks(x, left) + sum_of_blocks(x + left, count - left);
}

/// The sum of a row.
ISONNX_INLINE float row_sum(const float* x, int64_t count) {
  if (count > sum_block) return sum_of_blocks(x, count);
  return count > 0 ? block_sum(x, count) : 0.0F;
}

/// The IEEE 754 `maximum` of many vectors, in fewer steps than a chain of those. The plain maximum has the right
/// magnitude unless there is a NaN, and the result is negative only if every operand is.
class RunningMax {
 public:
  ISONNX_INLINE RunningMax() : largest_(-__builtin_inff()), signs_(-1), has_nan_(is_nan(0.0F)) {}

  ISONNX_INLINE void add(Floats x) {
    largest_ = greater_or_second(largest_, x);
    signs_ = signs_ & to_bits(x);
    has_nan_ = has_nan_ | is_nan(x);
  }
  ISONNX_INLINE void add(Floats a, Floats b) {
    largest_ = greater_or_second(largest_, greater_or_second(a, b));
    signs_ = signs_ & (to_bits(a) & to_bits(b));
    has_nan_ = has_nan_ | is_unordered(a, b);
  }

  ISONNX_INLINE Floats per_lane() const {
    return select(has_nan_, __builtin_nanf(""), copy_sign(largest_, from_bits(signs_)));
  }
  ISONNX_INLINE float overall() const {
    if (lane_bits(has_nan_) != 0) return __builtin_nanf("");
    const float top = fold_lanes(largest_, [](Floats a, Floats b) { return greater_or_second(a, b); });
    if (top != 0) return top;
    const auto common_bits = [](Floats a, Floats b) { return from_bits(to_bits(a) & to_bits(b)); };
    return __builtin_copysignf(0.0F, fold_lanes(from_bits(signs_), common_bits));
  }

 private:
  Floats largest_;
  Ints signs_;
  Mask has_nan_;
};

/// The IEEE 754 `maximum` of a row, or of its negation; -inf if it is empty.
template <bool negated = false>
ISONNX_INLINE float row_max(const float* x, int64_t count) {
  const auto seen = [](Floats value) { return negated ? -value : value; };
  RunningMax best;
  if (count < width) {
    best.add(select(first_lanes(count), seen(load_up_to(x, count)), -__builtin_inff()));
    return best.overall();
  }
  int64_t i = 0;
  for (; i + 2 * width < count; i += 2 * width) best.add(seen(load(x + i)), seen(load(x + i + width)));
  // An element may be seen twice.
  best.add(seen(load(x + lesser(i, count - width))), seen(load(x + count - width)));
  return best.overall();
}

}  // namespace
}  // namespace isonnx::kernels::simd
