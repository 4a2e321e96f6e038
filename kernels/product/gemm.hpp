#pragma once

// float32 matrix products in the order of docs/numerics.md. unpacked_product.hpp has the other types.

#include "kernels/product/epilogue.hpp"
#include "kernels/product/packed_weights.hpp"

namespace isonnx::kernels {

/// Element (i, j) is `data[i * row_stride + j * column_stride]`.
struct Matrix {
  const float* data;
  int64_t row_stride;
  int64_t column_stride = 1;
};

/// The left operand of a product, whose rows are made of contiguous runs called taps.
class RowSource {
 public:
  virtual ~RowSource() = default;

  /// Writes the start of each tap of `count` rows to `starts[tap * count + row]`. A tap that is not in memory as it
  /// should be can be put together in `spare`, which holds `spare_per_row` floats for each row.
  virtual void locate(int64_t first_row, int64_t count, const float** starts, float* spare) const = 0;

  int64_t rows = 0;
  int64_t taps = 1;
  /// The floats of a tap that one group reads. The groups' parts follow each other.
  int64_t tap_length = 0;
  int64_t spare_per_row = 0;
};

/// The most rows that a thread should locate at a time.
int64_t most_block_rows(const RowSource& a);

/// C = A·B, then the epilogue.
void gemm(const Device& device, const RowSource& a, const PackedWeights& b, float* c, int64_t c_stride,
          const Epilogue& epilogue = {});

/// The same for a matrix of `rows` rows.
void gemm(const Device& device, int64_t rows, Matrix a, const PackedWeights& b, float* c, int64_t c_stride,
          const Epilogue& epilogue = {});

/// The same for one row. A caller that multiplies by the same weights again and again should start at their end every
/// other time, where the cache still holds them.
void multiply_row(const Device& device, const float* a, const PackedWeights& b, float* c, const Epilogue& epilogue,
                  bool starts_at_end = false);

}  // namespace isonnx::kernels
