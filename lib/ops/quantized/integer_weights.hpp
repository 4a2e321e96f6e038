#pragma once

#include "kernels/spilled_weights.hpp"
#include "lib/ops/product/product.hpp"
#include "lib/ops/quantized/patches.hpp"

namespace isonnx::ops {

/// The zero points of a uint8 or int8 operand, as unsigned bytes. They repeat, so one serves all rows or columns.
class ZeroPoints {
 public:
  /// `values` is null for zero. Index 0 is its element `first`.
  ZeroPoints(DataType type, const Tensor* values, std::int64_t first = 0)
      : values_(values), first_(first), flip_(unsigned_flip(type)) {}

  bool is_uniform() const { return !values_ || values_->count() == 1; }
  std::uint8_t operator[](std::int64_t index) const {
    return (values_ ? values_->data<std::uint8_t>()[(first_ + index) % values_->count()] : 0) ^ flip_;
  }

 private:
  const Tensor* values_;
  std::int64_t first_;
  std::uint8_t flip_;
};

/// Where the weights of a product lie: a column's taps follow each other, and the groups' columns do too.
struct WeightLayout {
  std::int64_t groups = 1;
  /// In one group, as are the channels.
  std::int64_t columns = 0;
  std::int64_t channels = 0;
  std::int64_t taps = 1;
  std::int64_t taps_per_segment = 1;
  std::int64_t column_stride = 1;
  std::int64_t channel_stride = 1;

  static WeightLayout of_matrix(std::int64_t depth, std::int64_t columns, bool is_transposed);
  /// Nothing unless `filters` is a shape that such a convolution takes.
  static std::optional<WeightLayout> of_filters(const Shape& filters, const ConvParams& params);
};

/// The right operand of an 8-bit product, packed for one instruction set.
class IntegerWeights {
 public:
  /// Takes a block of finished sums. It is called from several threads at once.
  using Sink = FunctionRef<void(std::int64_t row, std::int64_t column, const kernels::SumTile& sums)>;

  /// Packs uint8 or int8 weights with at least one column. With a host, they last for its current step only.
  IntegerWeights(const kernels::Device& device, const Tensor& weights, const WeightLayout& layout,
                 const ZeroPoints& zero_points, Host* host = nullptr);

  /// Multiplies the patches of a channels-last image, or the rows of a matrix if the window has no axes. Each sum is
  /// that of `(x - zero point) * (weight - zero point)`, plus the column's bias unless that is null.
  void multiply(Host& host, const Tensor& image, const kernels::Window& window, const ZeroPoints& zero_points,
                const std::int32_t* bias, Sink sink) const;

 private:
  struct Panel {
    std::int64_t group;
    /// Among the columns of all groups.
    std::int64_t column;
    std::int64_t columns;
    /// Among the columns as they are stored, each group padded to whole vectors.
    std::int64_t stored_column;
  };

  std::int64_t panel_count() const { return groups_ * panels_per_group_; }
  Panel panel(std::int64_t index) const;
  std::int64_t stored_columns() const { return groups_ * stored_per_group_; }
  void pack(const Panel& panel, const Tensor& weights, const WeightLayout& layout, const ZeroPoints& zero_points);
  std::optional<kernels::SpilledWeights> spill(const Panel& panel);
  Tensor sum_rows(Host& host, const Patches& patches) const;

  const kernels::IntegerProductKernels* kernels_;
  /// Such a product counts as one group, in which each column reads a channel of its own.
  bool is_depthwise_;
  std::int64_t groups_;
  std::int64_t columns_;
  std::int64_t channels_;
  std::int64_t stored_per_group_;
  std::int64_t panels_per_group_;
  Segments segments_;
  std::int64_t column_bytes_;
  Tensor packed_;
  /// For each stored column, the sum of its weights' differences from its zero point.
  Tensor column_sums_;
  /// For each stored column, the zero point of its packed weights; no tensor if all are zero.
  Tensor zero_points_;
  /// For each panel that is multiplied by pairs, its spilled weights. Empty if none is.
  std::vector<std::optional<kernels::SpilledWeights>> spilled_;
};

}  // namespace isonnx::ops
