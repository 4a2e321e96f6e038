#pragma once

// uint8 and int8 weights that are multiplied as integers. A panel is three arrays of int32:
//   [segment][quad][stride]   as `IntegerPanel::weights` describes
//   [stride]                  the sum of each column's differences from its zero point
//   [stride]                  the zero point of its packed weights
// Where it `has_shorts`, a quad is two int16 differences from the zero point.

#include "kernels/device.hpp"
#include "kernels/product/weight_format.hpp"

namespace isonnx::kernels {

/// What to XOR the bytes of a uint8 or int8 tensor with to make them unsigned. That adds 128 to a signed value, which
/// changes no difference from a zero point that gets the same.
constexpr std::uint8_t unsigned_flip(DataType type) { return type == DataType::int8 ? 0x80 : 0; }

/// Whether each column reads one channel of its own. Such weights are packed as one group.
constexpr bool has_a_channel_per_column(const WeightShape& shape) {
  return shape.groups > 1 && shape.columns == 1 && shape.depth == shape.taps;
}

/// The bytes in a run of taps.
constexpr int64_t segment_size(const WeightShape& shape) {
  return shape.depth / shape.taps * shape.taps_per_segment * (shape.has_shorts ? 2 : 1);
}

/// The quads of a column.
constexpr int64_t quad_count(const WeightShape& shape) {
  return shape.taps / shape.taps_per_segment * divide_up(segment_size(shape), 4);
}

/// A column's zero point, after `unsigned_flip`.
std::uint8_t unsigned_zero_point(const StoredWeights& source, int64_t column);

/// A column's weights less their zero point, in the order of the source's rows.
class ColumnDifferences {
 public:
  ColumnDifferences(const StoredWeights& source, int64_t column)
      : bytes_(static_cast<const std::uint8_t*>(source.data) + column * source.column_stride),
        stride_(source.row_stride),
        flip_(unsigned_flip(source.type)),
        zero_point_(unsigned_zero_point(source, column)) {}

  std::int16_t operator[](int64_t k) const {
    return static_cast<std::int16_t>((bytes_[k * stride_] ^ flip_) - zero_point_);
  }

 private:
  const std::uint8_t* bytes_;
  int64_t stride_;
  std::uint8_t flip_;
  std::uint8_t zero_point_;
};

WeightFormat quad_format(const Device& device);

/// Whether every zero point is the middle of its type, so that the packed ones are all zero.
bool is_symmetric(const StoredWeights& source, const WeightShape& shape);

}  // namespace isonnx::kernels
