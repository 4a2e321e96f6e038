#pragma once

// Inputs whose elements are positions in another tensor.

#include <algorithm>

#include "kernels/movement/odometer.hpp"
#include "lib/ops/base/arguments.hpp"

namespace isonnx::ops {

/// Throws unless the input is int32, int64, or of unknown type.
inline void require_index_type(const InferContext& context, size_t index) {
  require_type(context, index, {DataType::int32, DataType::int64});
}

/// An int32 or int64 input as int64.
Tensor wide_indices(const ComputeContext& context, size_t index);

/// Throws the error for an index outside [-size, size).
[[noreturn]] void reject_index(int64_t index, int64_t size);

/// An index in [-size, size) as one in [0, size).
inline int64_t from_start(int64_t index, int64_t size) { return index + (index >> 63 & size); }

/// The same, but throws if it is outside.
inline int64_t checked_from_start(int64_t index, int64_t size) {
  if (static_cast<std::uint64_t>(index) < static_cast<std::uint64_t>(size)) [[likely]]
    return index;
  if (index < -size || index >= size) reject_index(index, size);
  return index + size;
}

/// The same as `wide_indices`, but throws for the first that is outside [-size, size).
Tensor checked_indices(const ComputeContext& context, size_t index, int64_t size);

/// Finds the slices that the index tuples of GatherND and ScatterND name. Its call is a `kernels::Locate`.
class TupleLocator {
 public:
  /// `indices` are int64. The first `batch_axes` axes are those of both tensors, but that the data's last may be 1.
  TupleLocator(const Shape& data, const Tensor& indices, size_t batch_axes);

  /// Throws if an index is out of range for its axis.
  void operator()(int64_t first, int64_t count, int64_t* places) const;

  int64_t tuples() const { return tuples_; }

 private:
  const int64_t* indices_;
  Shape sizes_;
  int64_t tuples_;
  int64_t tuples_per_batch_;
};

/// Finds the elements that the indices of GatherElements and ScatterElements name. Its call is a `kernels::Locate`.
class ElementLocator {
 public:
  /// Throws if `indices` cannot go with `data`: their ranks must be equal, and only on `axis` may they be the larger.
  static void check(const Dims& data, const Dims& indices, int64_t axis);

  /// `indices` are int64, and must outlive this.
  ElementLocator(const Shape& data, const Tensor& indices, size_t axis);

  /// Throws if an index is out of range.
  void operator()(int64_t first, int64_t count, int64_t* places) const;

  /// The same, but calls `visit(i, place)` for each i below `count`.
  template <class Visit>
  void for_each(int64_t first, int64_t count, Visit visit) const {
    const int64_t width = indices_.shape().back();
    const int64_t* indices = indices_.data<int64_t>() + first;
    const int64_t size = axis_size_;
    const int64_t stride = axis_stride_;
    const int64_t step = strides_.back();
    kernels::Odometer row(rows_, first / width);
    for (int64_t i = 0, column = first % width; i < count; column = 0, row.advance()) {
      int64_t offset = row.offset(strides_) + column * step;
      const int64_t end = std::min(count, i + width - column);
      if (step == 0 && stride == 1) {
        _Pragma("GCC unroll 4") for (; i < end; ++i) visit(i, offset + checked_from_start(indices[i], size));
      }
      for (; i < end; ++i, offset += step) visit(i, offset + checked_from_start(indices[i], size) * stride);
    }
  }

 private:
  const Tensor& indices_;
  Shape rows_;
  /// Those of the data, but zero on the indexed axis.
  Shape strides_;
  int64_t axis_size_;
  int64_t axis_stride_;
};

}  // namespace isonnx::ops
