#pragma once

// Inputs whose elements are positions in another tensor.

#include "lib/ops/arguments.hpp"

namespace isonnx::ops {

/// Throws unless the input is int32, int64, or of unknown type.
inline void require_index_type(const InferContext& context, size_t index) {
  require_type(context, index, {DataType::int32, DataType::int64});
}

/// An int32 or int64 input as int64.
Tensor wide_indices(const ComputeContext& context, size_t index);

/// Throws the error for an index outside [-size, size).
[[noreturn]] void reject_index(int64_t index, int64_t size);

/// Whether `index` is in [-size, size).
inline bool is_in_range(int64_t index, int64_t size) { return index >= -size && index < size; }

/// An index in [-size, size) as one in [0, size).
inline int64_t from_start(int64_t index, int64_t size) { return index < 0 ? index + size : index; }

/// The same as `wide_indices`, but throws for the first that is outside [-size, size).
Tensor checked_indices(const ComputeContext& context, size_t index, int64_t size);

}  // namespace isonnx::ops
