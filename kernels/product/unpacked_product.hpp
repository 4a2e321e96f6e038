#pragma once

// Products that read their right operand where it lies, in the order of docs/numerics.md. Packing does not pay for
// float32 with one row or one column, nor is there a format for float64 and integers.

#include "kernels/product/weight_format.hpp"

namespace isonnx::kernels {

class Device;

/// C = A·B. Integers wrap round.
struct UnpackedProduct {
  const void* a;
  MatrixStrides a_strides;
  const void* b;
  MatrixStrides b_strides;
  void* c;
  int64_t c_stride;
  int64_t rows;
  int64_t depth;
  int64_t columns;
  /// For float32 whose columns are contiguous: each element of B is first multiplied by this.
  float scale = 1;
};

/// For float32, float64, or integers of 32 or 64 bits, on the device's threads.
void multiply_unpacked(const Device& device, DataType type, const UnpackedProduct& product);

struct UnpackedKernels {
  void (*multiply)(DataType type, const UnpackedProduct& product);
  /// With nothing to set up. For float32 of one chunk, without a scale, where the rows of B are contiguous.
  void (*multiply_tiny)(const UnpackedProduct& product);
};

ISONNX_DECLARE_KERNEL_TABLE(UnpackedKernels);

}  // namespace isonnx::kernels
