#pragma once

#include "kernels/device.hpp"
#include "kernels/product/weight_store.hpp"

namespace isonnx::kernels {

/// Weights of up to this many bytes stay in the second-level cache from one block of rows to the next.
inline constexpr int64_t cached_weight_bytes = 384 << 10;

/// Whether narrow weights are worth keeping narrow. Fewer are widened once, as they never come from memory.
constexpr bool outgrow_the_cache(int64_t weights) { return weights > cached_weight_bytes / int64_t{sizeof(float)}; }

/// The right operand of a product, cut into panels of one format for one instruction set. Copies share the panels.
class PackedWeights {
 public:
  PackedWeights() = default;

  /// Is told now and then how many of the source's first columns will not be read again.
  using Consumed = FunctionRef<void(int64_t columns)>;

  /// Packs constant weights, after which the source is no longer read. If this process holds equal ones, in any
  /// session, those are shared instead.
  PackedWeights(const Device& device, const StoredWeights& stored, const WeightShape& shape, Consumed consumed);
  PackedWeights(const Device& device, const StoredWeights& source, const WeightShape& shape)
      : PackedWeights(device, source, shape, [](int64_t /*columns*/) {}) {}

  /// Packs weights for a short while, into `storage` of `storage_bytes`.
  PackedWeights(const Device& device, const StoredWeights& source, const WeightShape& shape, void* storage);
  static int64_t storage_bytes(const Device& device, const StoredWeights& source, const WeightShape& shape);

  /// Reads float32 weights of one group where they are. Their rows must be contiguous. A last panel that is not whole
  /// vectors is read a little past its rows' ends, so its last chunks are packed into `storage`.
  static PackedWeights view(const Device& device, const StoredWeights& source, const WeightShape& shape, void* storage);

  /// Whether it holds a matrix.
  explicit operator bool() const { return format_.panel_columns > 0; }
  const WeightShape& shape() const { return shape_; }
  const WeightFormat& format() const { return format_; }
  /// Whether it holds narrow weights that stand for floats.
  bool needs_widening() const { return format_.widen && type_ != DataType::float32; }
  /// Whether it is known to hold floats, and no infinity or NaN.
  bool is_finite() const { return storage_ && storage_->is_finite; }
  /// The columns of all groups.
  int64_t columns() const { return shape_.groups * shape_.columns; }

  int64_t panel_count() const { return groups_ * panels_per_group_; }
  /// How many of the first panels have the format's full width.
  int64_t whole_panels() const {
    return (columns_per_group_ % format_.panel_columns == 0 ? columns() : columns_per_group_) / format_.panel_columns;
  }
  Panel panel(int64_t index) const;
  /// Of float32 weights: the same from row `k` on, where a chunk starts. Only that chunk may be read.
  Panel chunk_of(Panel panel, int64_t k) const {
    if (k >= first_packed_row_ && panel.columns % format_.vector_columns != 0) {
      panel.data = last_of_view_;
      panel.stride = stored_per_group_ - panel.first_column;
      k -= first_packed_row_;
    }
    panel.data = static_cast<const float*>(panel.data) + k * panel.stride;
    return panel;
  }
  bool is_view() const { return view_stride_ > 0; }
  /// What a panel takes for each column that it stores, and what a full one takes.
  int64_t column_bytes() const { return column_bytes_; }
  int64_t panel_bytes() const { return column_bytes_ * format_.panel_columns; }
  /// Where the last panel ends, unless it is a view.
  const std::byte* end() const { return data_ + groups_ * stored_per_group_ * column_bytes_; }

  /// For quads: whether the zero points of the packed weights are all zero.
  bool is_symmetric() const { return is_symmetric_; }

  /// Copies a column of weights that stand for floats: as float32, or as the halves that they are.
  void copy_column(int64_t column, DataType type, std::byte* target) const;

 private:
  struct Unfilled {};

  PackedWeights(const Device& device, const StoredWeights& source, const WeightShape& shape, Unfilled tag);
  int64_t storage_bytes() const;
  int64_t packing_cost() const { return panel_bytes() / (format_.widen ? 8 : 1); }
  void pack(const Device& device, const StoredWeights& source, int64_t index, void* target) const;
  bool would_pack_to(const Device& device, const StoredWeights& source, const PanelStorage& held) const;

  WeightFormat format_{};
  /// Of the elements in the panels.
  DataType type_ = DataType::undefined;
  WeightShape shape_{};
  /// The groups as they are packed.
  int64_t groups_ = 0;
  int64_t columns_per_group_ = 0;
  int64_t stored_per_group_ = 0;
  int64_t panels_per_group_ = 0;
  int64_t column_bytes_ = 0;
  int64_t view_stride_ = 0;
  int64_t first_packed_row_ = INT64_MAX;
  const void* last_of_view_ = nullptr;
  bool is_symmetric_ = true;
  const std::byte* data_ = nullptr;
  std::shared_ptr<const PanelStorage> storage_;
};

}  // namespace isonnx::kernels
