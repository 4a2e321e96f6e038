#pragma once

#include "kernels/gemm.hpp"
#include "kernels/window.hpp"

namespace isonnx::kernels {

/// A channels-last convolution's weights, in the form that its kernel reads.
class PackedFilters {
 public:
  PackedFilters() = default;

  /// `shape` is [filters, channels per group, kernel sizes...]. They go to `storage`, which holds `storage_size`
  /// floats, or else into memory of their own.
  PackedFilters(const Device& device, const float* weights, const Shape& shape, int64_t groups,
                float* storage = nullptr);

  static int64_t storage_size(const Device& device, const Shape& shape, int64_t groups);

  explicit operator bool() const { return shape_.groups > 0; }

  int64_t filters() const { return shape_.columns * shape_.groups; }
  /// The weights of one filter.
  int64_t depth() const { return shape_.depth; }

  /// `input` is [batch, spatial..., channels] and `output` is [batch, spatial..., filters], with its pixels
  /// `output_stride` apart. The epilogue's rows are the output's pixels.
  void convolve(const Device& device, const Window& window, int64_t batch, const float* input, float* output,
                int64_t output_stride, const Epilogue& epilogue) const;

 private:
  WeightShape shape_ = {.depth = 0, .columns = 0, .groups = 0};
  PackedMatrix matrix_;
  /// [taps, channels], for a depthwise convolution.
  Tensor depthwise_;
};

/// The same convolution in float64, channels first.
void convolve_plain(const Device& device, const Window& window, int64_t batch, int64_t groups, const double* input,
                    const double* weights, const Shape& weight_shape, const double* bias, double* output);

}  // namespace isonnx::kernels
