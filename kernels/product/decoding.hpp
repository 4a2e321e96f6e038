#pragma once

// The two products of attention for a single query. They read each key and value once, from memory, for a few rows.

#include "kernels/kernel_table.hpp"

namespace isonnx::kernels {

/// A run of the keys or values of one head, and the rows that meet it. `size` is a whole number of vectors.
struct CacheRun {
  const float* entries;
  int64_t entry_stride;
  int64_t count;
  int64_t size;
  int64_t rows;
  /// From one row of scores to the next.
  int64_t score_stride;
};

struct DecodingKernels {
  /// `queries` is [rows][size]. Each row of `scores` is written up to a whole number of vectors.
  void (*score)(const CacheRun& keys, const float* queries, float* scores);
  /// `sums` is [rows][size]. The run lies in one chunk.
  void (*mix)(const CacheRun& values, const float* scores, float* sums);
};

ISONNX_DECLARE_KERNEL_TABLE(DecodingKernels);

}  // namespace isonnx::kernels
