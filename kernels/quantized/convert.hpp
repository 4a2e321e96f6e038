#pragma once

// Conversions between number types.

#include <cstdint>
#include <isonnx/data_type.hpp>
#include <limits>

#include "kernels/kernel_table.hpp"

namespace isonnx::kernels {

/// A float or double as an integer: toward zero, held to the integer's range, and 0 for a NaN.
template <class Integer, class Real>
Integer saturate_to(Real value) {
  using Limits = std::numeric_limits<Integer>;
  // The upper bound may round up to a power of two, which is then the first value out of range.
  if (value >= static_cast<Real>(Limits::max())) return Limits::max();
  if (value <= static_cast<Real>(Limits::min())) return Limits::min();
  return __builtin_isnan(value) ? 0 : static_cast<Integer>(value);
}

struct ConvertKernels {
  /// Rounds to nearest.
  void (*int32_to_float)(const std::int32_t* source, float* target, int64_t count);
  /// As `saturate_to`.
  void (*float_to_int32)(const float* source, std::int32_t* target, int64_t count);
  /// From float16, bfloat16, bool, or integers of 8 or 16 bits, which is exact.
  void (*widen)(DataType type, const void* source, float* target, int64_t count);
  /// To float16 or bfloat16: to nearest, ties to even. To int8 or uint8: as `saturate_to`.
  void (*narrow)(DataType type, const float* source, void* target, int64_t count);
};

ISONNX_DECLARE_KERNEL_TABLE(ConvertKernels);

}  // namespace isonnx::kernels
