#pragma once

#include "kernels/kernel_table.hpp"

namespace isonnx::kernels {

/// What becomes of one query's scores.
struct Weighing {
  float scale = 1;
  /// If positive, a scaled score x becomes tanh(x / softcap) * softcap.
  float softcap = 0;
  /// To be added then; null for none.
  const float* bias = nullptr;
  /// A further score that takes its share and has no value.
  float sink = -__builtin_inff();
};

struct WeighingKernels {
  /// Turns scores into powers of their distance from the largest, and returns what those are to be divided by.
  float (*weigh)(float* scores, int64_t count, const Weighing& weighing);
};

ISONNX_DECLARE_KERNEL_TABLE(WeighingKernels);

}  // namespace isonnx::kernels
