#pragma once

#include "kernels/kernel_table.hpp"

namespace isonnx::kernels {

/// The yardstick for profiles: as many fused multiply-adds as a core can do.
struct PeakKernels {
  /// Does `rounds` rounds on registers alone, and returns their floating-point operations. The result of the arithmetic
  /// goes to `sink`, which holds 16 floats, so that the compiler cannot drop it.
  double (*multiply_add)(int64_t rounds, float* sink);
};

ISONNX_DECLARE_KERNEL_TABLE(PeakKernels);

}  // namespace isonnx::kernels
