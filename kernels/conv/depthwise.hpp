#pragma once

#include <isonnx/tensor.hpp>

#include "kernels/conv/window.hpp"
#include "kernels/product/epilogue.hpp"

namespace isonnx::kernels {

/// As `PackedFilters::convolve`, where each filter reads one of the input's `channels`, and each channel has as many
/// filters in a row; or where groups of a few channels have as many filters. `weights` is [terms, filters].
void convolve_depthwise(const Device& device, const Window& window, int64_t batch, int64_t channels, const float* input,
                        const Tensor& weights, float* output, int64_t output_stride, const Epilogue& epilogue);

}  // namespace isonnx::kernels
