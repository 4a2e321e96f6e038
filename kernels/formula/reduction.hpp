#pragma once

// Reductions and searches along one axis of a dense float32 array.

#include <cstdint>

#include "kernels/kernel_table.hpp"

namespace isonnx::kernels {

class Device;

/// An array seen as [outer, length, inner]. A line runs along the middle axis.
struct Lines {
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;

  int64_t count() const { return outer * inner; }
  /// Where a line starts. Its elements lie `inner` apart.
  int64_t start(int64_t line) const {
    return inner == 1 ? line * length : line / inner * length * inner + line % inner;
  }
};

enum class Fold : std::uint8_t { sum, max, min };

/// Which element of a line is looked for. A NaN beats every number, and NaNs tie.
struct Contest {
  bool smallest_wins = false;
  bool last_wins_ties = false;

  /// Whether `later` takes the lead from an element before it.
  template <class T>
  bool overtakes(T later, T leader) const {
    if (leader != leader) return last_wins_ties && later != later;  // NOLINT(misc-redundant-expression): NaN tests
    if (later == leader) return last_wins_ties;
    return smallest_wins ? !(later > leader) : !(later < leader);
  }
};

/// The most columns that `ReductionKernels::fold_columns` takes.
inline constexpr int64_t widest_strip = 256;

struct ReductionKernels {
  /// Folds each of `rows` rows that follow each other.
  void (*fold_rows)(Fold fold, const float* x, int64_t rows, int64_t length, float* y);
  /// Folds each column over 1 to `sum_block` rows that lie `stride` apart.
  void (*fold_columns)(Fold fold, const float* x, int64_t length, int64_t stride, int64_t columns, float* y);
  /// The winner's index in each of `rows` rows that follow each other, and are not empty.
  void (*search_rows)(Contest contest, const float* x, int64_t rows, int64_t length, int64_t* y);
  /// The winner's row in each column, over 1 to INT32_MAX rows that lie `stride` apart.
  void (*search_columns)(Contest contest, const float* x, int64_t length, int64_t stride, int64_t columns, int64_t* y);
};

ISONNX_DECLARE_KERNEL_TABLE(ReductionKernels);

/// Folds each line into `y`, which is [outer, inner]. No size may be zero.
void fold_lines(const Device& device, Fold fold, const float* x, const Lines& lines, float* y);

/// Sums [images, channels, plane] over its first and last axes. No size may be zero.
void sum_channels(const Device& device, const float* x, const Lines& images, float* y);

/// Writes the index of each line's winner. No size may be zero, and the length is at most INT32_MAX.
void search_lines(const Device& device, Contest contest, const float* x, const Lines& lines, int64_t* y);

}  // namespace isonnx::kernels
