#pragma once

// Inputs whose elements are positions in another tensor.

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
  const int64_t position = from_start(index, size);
  if (static_cast<std::uint64_t>(position) >= static_cast<std::uint64_t>(size)) [[unlikely]]
    reject_index(index, size);
  return position;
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

 private:
  const Tensor& indices_;
  Shape rows_;
  /// Those of the data, but zero on the indexed axis.
  Shape strides_;
  int64_t axis_size_;
  int64_t axis_stride_;
};

}  // namespace isonnx::ops
