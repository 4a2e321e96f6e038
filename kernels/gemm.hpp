#pragma once

// float32 matrix products in the order of docs/numerics.md. plain_product.hpp has the other types.

#include <isonnx/tensor.hpp>

#include "kernels/device.hpp"
#include "kernels/epilogue.hpp"

namespace isonnx::kernels {

/// Element (i, j) is `data[i * row_stride + j * column_stride]`.
struct Matrix {
  const float* data;
  int64_t row_stride;
  int64_t column_stride = 1;
};

/// The sizes of the right operand of a product.
struct WeightShape {
  int64_t depth;
  /// In each group.
  int64_t columns;
  /// Each group of columns multiplies its own part of A's taps.
  int64_t groups = 1;
  /// With several, the source's rows are in the order [channel, tap], and the product's terms in [tap, channel].
  int64_t taps = 1;
};

/// The right operand of a product, cut into panels of a few vectors' width for one instruction set.
class PackedMatrix {
 public:
  PackedMatrix() = default;

  /// Packs `source` into `storage`, which holds `storage_size` floats, or else into memory of its own.
  PackedMatrix(const Device& device, Matrix source, const WeightShape& shape, float* storage = nullptr);

  static int64_t storage_size(const Device& device, const WeightShape& shape);

  /// Whether the kernel can read `source` where it is: its rows are contiguous and a whole number of vectors long.
  static bool can_view(const Device& device, Matrix source, int64_t columns);
  static PackedMatrix view(const Device& device, Matrix source, const WeightShape& shape);

  /// Whether it holds a matrix.
  explicit operator bool() const { return panel_width_ > 0; }
  const WeightShape& shape() const { return shape_; }

  struct Panel {
    const float* data;
    int64_t stride;
    int64_t group;
    /// Counted over all groups.
    int64_t first_column;
    int64_t columns;
  };
  int64_t panel_count() const { return shape_.groups * panels_per_group_; }
  Panel panel(int64_t index) const;
  /// The end of the packed elements; null for a view.
  const float* end() const { return view_stride_ ? nullptr : data_ + shape_.groups * shape_.depth * padded_columns_; }

 private:
  PackedMatrix(const Device& device, const WeightShape& shape);

  WeightShape shape_{};
  int64_t panel_width_ = 0;
  int64_t panels_per_group_ = 0;
  int64_t padded_columns_ = 0;
  int64_t view_stride_ = 0;
  const float* data_ = nullptr;
  Tensor memory_;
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

/// C = A·B, then the epilogue.
void gemm(const Device& device, const RowSource& a, const PackedMatrix& b, float* c, int64_t c_stride,
          const Epilogue& epilogue = {});

/// The same for a matrix of `rows` rows.
void gemm(const Device& device, int64_t rows, Matrix a, const PackedMatrix& b, float* c, int64_t c_stride,
          const Epilogue& epilogue = {});

}  // namespace isonnx::kernels
