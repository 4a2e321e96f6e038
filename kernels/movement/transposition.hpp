#pragma once

#include "kernels/kernel_table.hpp"

namespace isonnx::kernels {

struct TranspositionKernels {
  /// `target[row * target_stride + column] = source[column * source_stride + row]`, with every bit kept.
  void (*transpose)(const float* source, int64_t source_stride, float* target, int64_t target_stride, int64_t rows,
                    int64_t columns);
};

ISONNX_DECLARE_KERNEL_TABLE(TranspositionKernels);

}  // namespace isonnx::kernels
