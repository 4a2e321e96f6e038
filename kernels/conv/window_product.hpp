#pragma once

#include "kernels/conv/window.hpp"
#include "kernels/product/gemm.hpp"

namespace isonnx::kernels {

/// As `PackedFilters::convolve`, as a product whose rows are the input's windows.
void multiply_windows(const Device& device, const Window& window, int64_t batch, int64_t channels, const float* input,
                      const PackedWeights& matrix, float* output, int64_t output_stride, const Epilogue& epilogue);

}  // namespace isonnx::kernels
