#pragma once

// The inner loops of a product that skips the zeros of its left operand. sparse_product.hpp drives them.

#include "kernels/product/float_kernels.hpp"

namespace isonnx::kernels {

/// A few terms that lie side by side in each row of A, and in one chunk.
struct SparsePiece {
  /// Row r's terms start at `rows[r] + shift`. Bit i of `masks[r]` is set unless its term i is a zero.
  const float* const* rows;
  int64_t shift;
  const std::uint64_t* masks;
  int64_t row_count;

  /// The same rows of some whole panels of B, which lie `panel_gap` floats apart.
  const float* b;
  int64_t panel_gap;
  int64_t panels;
  /// The bytes that the next call will want of each panel, to be fetched meanwhile. They lie `upcoming_gap` apart.
  const void* upcoming;
  int64_t upcoming_gap;
  int64_t upcoming_size;

  /// Dense rows that carry a chunk's sums from one piece to the next.
  float* partial;
  bool starts_chunk;
  bool ends_chunk;

  /// As in `PanelProduct`, for a piece that ends a chunk.
  float* c;
  int64_t c_stride;
  bool accumulates;
  const RegisterEpilogue* epilogue;
};

struct SparseKernels {
  /// The most terms and panels of a piece. Its weights fit the first-level cache.
  int64_t piece_terms;
  int64_t piece_panels;
  /// The speed of an `fma` here, in percent of one of a dense product.
  int64_t speed;
  /// Writes the mask of `terms` terms from `shift` on for each of `count` rows.
  void (*find_terms)(const float* const* rows, int64_t count, int64_t shift, int64_t terms, std::uint64_t* masks);
  void (*multiply)(const SparsePiece& piece);
};

ISONNX_DECLARE_KERNEL_TABLE(SparseKernels);

}  // namespace isonnx::kernels
