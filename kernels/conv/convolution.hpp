#pragma once

#include "kernels/conv/window.hpp"
#include "kernels/conv/winograd.hpp"
#include "kernels/product/gemm.hpp"

namespace isonnx::kernels {

/// A channels-last convolution's weights, in the form that its kernel reads.
class PackedFilters {
 public:
  PackedFilters() = default;

  /// `matrix` is packed from filters of [filters, channels per group, kernel sizes...] as `matrix_shape` says.
  explicit PackedFilters(PackedWeights matrix) : shape_(matrix.shape()), matrix_(std::move(matrix)) {}
  static WeightShape matrix_shape(const Shape& shape, int64_t groups);

  /// Filters that `is_depthwise` take no matrix. `target` is a float32 tensor of as many elements, which they fill.
  PackedFilters(const float* weights, const Shape& shape, int64_t groups, Tensor target);
  /// Those of narrow groups count as such.
  static bool is_depthwise(const Shape& shape, int64_t groups);

  /// 3x3 filters of one group in Winograd's form. Unless the direct form is kept too, every output must suit that.
  static PackedFilters for_winograd(const Device& device, const Tensor& weights, bool keeps_direct);
  bool uses_winograd(const Window& window) const {
    return winograd_ && WinogradFilters::suits_output(window.output[0], window.output[1]);
  }

  explicit operator bool() const { return shape_.groups > 0; }

  /// Empty for depthwise filters, and for those kept in Winograd's form alone.
  const PackedWeights& matrix() const { return matrix_; }
  /// [terms, filters] for depthwise filters; else empty.
  const Tensor& depthwise() const { return depthwise_; }
  int64_t filters() const { return shape_.columns * shape_.groups; }
  /// The weights of one filter.
  int64_t depth() const { return shape_.depth; }

  /// `input` is [batch, spatial..., channels] and `output` is [batch, spatial..., filters], with its pixels
  /// `output_stride` apart. The epilogue's rows are the output's pixels.
  void convolve(const Device& device, const Window& window, int64_t batch, const float* input, float* output,
                int64_t output_stride, const Epilogue& epilogue) const;

 private:
  WeightShape shape_ = {.depth = 0, .columns = 0, .groups = 0};
  PackedWeights matrix_;
  WinogradFilters winograd_;
  /// [terms, filters], for a depthwise convolution.
  Tensor depthwise_;
};

/// The same convolution in float64, channels first.
void convolve_plain(const Device& device, const Window& window, int64_t batch, int64_t groups, const double* input,
                    const double* weights, const Shape& weight_shape, const double* bias, double* output);

}  // namespace isonnx::kernels
