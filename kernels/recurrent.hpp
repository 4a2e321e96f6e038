#pragma once

#include "kernels/kernel_table.hpp"

namespace isonnx::kernels {

struct RecurrentKernels {
  /// Ends one sample's step of an LSTM with the default activations and no clip, peepholes or coupled gates. The gates
  /// i, o, f and c, each `size` wide, are the sums of `inputs` and `recurrences`.
  void (*finish_lstm)(const float* inputs, const float* recurrences, int64_t size, float* memory, float* hidden);
};

ISONNX_DECLARE_KERNEL_TABLE(RecurrentKernels);

}  // namespace isonnx::kernels
