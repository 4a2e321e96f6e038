#pragma once

// How the right operand of a product lies in memory. Its columns are cut into panels of a few vectors' width, and a
// format says how to pack a panel and how to bring it into registers. Each has a file of its own: `isa/format_*.cpp`
// for those that stand for floats, and `format_quads.cpp` for bytes that multiply as integers.

#include <isonnx/data_type.hpp>

#include "kernels/product/float_kernels.hpp"

namespace isonnx::kernels {

/// The sizes of the right operand of a product.
struct WeightShape {
  int64_t depth = 0;
  /// In each group.
  int64_t columns = 0;
  /// Each group of columns multiplies its own part of A's taps.
  int64_t groups = 1;
  /// With several, the source's rows are in the order [channel, tap], and the product's terms in [tap, channel].
  int64_t taps = 1;
  /// For quads: the taps that an integer product reads as one run of bytes.
  int64_t taps_per_segment = 1;
  /// For quads, as `PackedWeights` decides: whether the weights are stored with 128 added, or both operands are
  /// widened to 16 bits beforehand.
  bool has_unsigned_quads = false;
  bool has_shorts = false;
  /// For constant quads: whether they are 3x3 filters of one group with strides and dilations of 1, and the output is
  /// not known to be small. `PackedWeights` leaves it set where it packs them in Winograd's form.
  bool takes_winograd = false;
  /// For blocks: the rows that share a scale.
  int64_t block = 1;
  /// For blocks: whether the left operand is quantized to bytes, block by block, and multiplied as integers.
  bool takes_bytes = false;
  /// For those, as `PackedWeights` finds: whether every scale is a bfloat16, and whether there are zero points.
  bool has_short_scales = false;
  bool has_zero_points = false;
  /// For other blocks, as `PackedWeights` finds: whether every zero point is the middle of the codes' range, and every
  /// scale stays exact when it is multiplied or divided by 2^8.
  bool is_centered = false;
  /// For those too, unless it is 0: so many terms `x * (code - zero point)` are summed, and then the sum is scaled.
  /// That rounds otherwise. It is a multiple of 16 and at most a chunk, and runs do not cross blocks.
  int64_t scaled_run = 0;
  /// For blocks of 4 bits: what each code stands for, if not itself. The table is never freed.
  const float* code_book = nullptr;

  /// The terms of one `fma` chain.
  int64_t chain_length() const { return scaled_run > 0 ? scaled_run : product_chunk; }

  bool operator==(const WeightShape&) const = default;
};

/// How many elements apart a matrix's rows lie, and its columns.
struct MatrixStrides {
  int64_t row_stride = 0;
  int64_t column_stride = 1;
};

/// Weights as a model stores them: float32, float16, bfloat16, or integers of at most 8 bits that take a byte each.
struct StoredWeights {
  DataType type = DataType::float32;
  const void* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 1;
  /// With scales, an integer stands for the float32 `(x - zero point) * scale`. Without, it is multiplied as an
  /// integer.
  const float* scales = nullptr;
  /// Of the weights' type; null for zero.
  const std::uint8_t* zero_points = nullptr;
  /// Where the scale and the zero point of a block of rows and a column lie.
  MatrixStrides parameters = {0, 0};
  /// Whether narrow unsigned integers share their bytes, the first lowest. Each column is then contiguous, and starts
  /// with a byte; without zero points, half their range is subtracted.
  bool shares_bytes = false;
};

/// Rows of a left operand as bytes: each block of one has a scale, and the negated sum of its bytes.
struct QuantizedRows {
  std::int8_t* bytes;
  float* scales;
  std::int32_t* sums;
  /// In each row. The last is filled with zeros.
  int64_t blocks;
  int64_t rows;
};

/// Which columns a panel holds.
struct PanelPlace {
  int64_t group;
  /// Counted over all groups.
  int64_t first_column;
  int64_t columns;
  /// The columns as they are stored, padded with zeros to whole vectors; in a view, the elements from row to row.
  int64_t stride;
};

struct Panel : PanelPlace {
  const void* data;
};

struct WeightFormat {
  /// The columns in a vector, and the most in a panel.
  int64_t vector_columns;
  int64_t panel_columns;
  /// What a panel takes for each column that it stores: a multiple of the alignment of what it holds.
  int64_t (*column_bytes)(const WeightShape& shape);
  /// Writes every byte of a panel, so that equal weights give equal bytes.
  void (*pack)(const StoredWeights& source, const WeightShape& shape, const PanelPlace& panel, void* target);

  // The rest is null for quads.

  /// Writes `count` rows from `first` on as float32, `panel.stride` apart. That is exact. Of a scaled run, it
  /// writes each code less its zero point, and then a row of the scales.
  void (*widen)(const Panel& panel, const WeightShape& shape, int64_t first, int64_t count, float* target);
  /// The whole product of one row and a panel of full width, read straight into registers.
  void (*multiply_row)(const Panel& panel, const WeightShape& shape, const float* row, const RegisterEpilogue& epilogue,
                       float* result);

  // These take the place of `multiply_row` where the shape takes bytes.

  void (*quantize_row)(const float* source, const WeightShape& shape, const QuantizedRows& target,
                       int64_t row) = nullptr;
  void (*multiply_bytes)(const Panel& panel, const WeightShape& shape, const QuantizedRows& rows,
                         const RegisterEpilogue& epilogue, float* result, int64_t result_stride) = nullptr;
};

struct Float32Format {
  WeightFormat float32;
};

struct HalfFormats {
  WeightFormat float16;
  WeightFormat bfloat16;
};

/// Integers with a scale for each block of rows in a column. One block may span the column.
struct BlockFormats {
  WeightFormat two_bits;
  WeightFormat four_bits;
  WeightFormat eight_bits;
  WeightFormat code_book;
};

/// The same integers, for shapes with a `scaled_run`.
struct ScaledRunFormats {
  WeightFormat two_bits;
  WeightFormat four_bits;
  WeightFormat eight_bits;
};

/// The same integers, laid out for products with bytes. The blocks are a multiple of 16 long.
struct ByteBlockFormats {
  WeightFormat two_bits;
  WeightFormat four_bits;
  WeightFormat eight_bits;
};

ISONNX_DECLARE_KERNEL_TABLE(Float32Format);
ISONNX_DECLARE_KERNEL_TABLE(HalfFormats);
ISONNX_DECLARE_KERNEL_TABLE(BlockFormats);
ISONNX_DECLARE_KERNEL_TABLE(ScaledRunFormats);
ISONNX_DECLARE_KERNEL_TABLE(ByteBlockFormats);

}  // namespace isonnx::kernels
