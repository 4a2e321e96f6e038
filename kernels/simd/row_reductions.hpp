#pragma once

// Reductions of a contiguous row, in the orders of docs/numerics.md.

#include "kernels/formula/sum_order.hpp"
#include "kernels/simd/lane_picks.hpp"
#include "kernels/simd/register_tile.hpp"
#include "kernels/simd/vector.hpp"

namespace isonnx::kernels::simd {
namespace {

/// The sums of `lines` lines that start `stride` apart, each of 1 to `sum_block` elements or of their squares: element
/// i goes to lane i mod 16, and the lanes fold by halves. One line alone waits on its additions.
template <bool squares, int lines>
ISONNX_INLINE void block_sums(const float* x, int64_t stride, int64_t count, float (&totals)[lines]) {
  constexpr int vectors = sum_lanes / width;
  const auto term = [](Floats value) ISONNX_LAMBDA { return squares ? value * value : value; };
  Floats sums[lines][vectors];
  ISONNX_UNROLLED for (int i = 0; i < lines * vectors; ++i) sums[i / vectors][i % vectors] = -0.0F;
  for (; count >= sum_lanes; count -= sum_lanes, x += sum_lanes) {
    ISONNX_UNROLLED for (int i = 0; i < lines * vectors; ++i) {
      Floats& sum = sums[i / vectors][i % vectors];
      sum = sum + term(load(x + i / vectors * stride + i % vectors * width));
    }
  }
  ISONNX_UNROLLED for (int line = 0; line < lines; ++line) {
    Floats(&own)[vectors] = sums[line];
    ISONNX_UNROLLED for (int v = 0; v < vectors; ++v) {
      const int64_t left = count - v * width;
      if (left > 0)
        own[v] = select(first_lanes(left), own[v] + term(load_up_to(x + line * stride + v * width, left)), own[v]);
    }
    ISONNX_UNROLLED for (int v = vectors - 1; v > 0;
                         --v) {  // vector v joins the one that lies its highest bit below it
      const int partner = v - (1 << (31 - __builtin_clz(v)));
      own[partner] = own[partner] + own[v];
    }
    totals[line] = fold_lanes(own[0], [](Floats a, Floats b) { return a + b; });
  }
}

/// The sum of a row. More than one block splits at the largest power of two of blocks that leaves some over.
template <bool squares = false>
float row_sum(const float* x, int64_t count) {
  if (count == 2 * sum_block) {
    float halves[2];
    block_sums<squares>(x, sum_block, sum_block, halves);
    return halves[0] + halves[1];
  }
  if (count <= sum_block) {
    float total[1] = {0.0F};
    if (count > 0) block_sums<squares>(x, 0, count, total);
    return total[0];
  }
  int64_t left = sum_block;
  while (2 * left < count) left *= 2;
  return row_sum<squares>(x, left) + row_sum<squares>(x + left, count - left);
}

/// The same for several rows. A sum may be written where a row that is not after its own lies.
template <bool squares = false>
ISONNX_INLINE void row_sums(const float* x, int64_t stride, int64_t rows, int64_t count, float* y, int64_t y_stride) {
  int64_t row = 0;
  for (; row + 2 <= rows && count > 0 && count <= sum_block; row += 2) {
    float totals[2];
    block_sums<squares>(x + row * stride, stride, count, totals);
    y[row * y_stride] = totals[0];
    y[(row + 1) * y_stride] = totals[1];
  }
  for (; row < rows; ++row) y[row * y_stride] = row_sum<squares>(x + row * stride, count);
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
