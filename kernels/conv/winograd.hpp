#pragma once

// Winograd's convolution for 3x3 filters with strides and dilations of 1. It takes a quarter of the products, or 4/9,
// and rounds differently. Its tiles start at each image's corner, so its bits depend on nothing but that image.

#include "kernels/conv/window.hpp"
#include "kernels/product/gemm.hpp"

namespace isonnx::kernels {

class WinogradFilters {
 public:
  WinogradFilters() = default;
  /// `weights` is [filters, channels, 3, 3], and is not read again.
  WinogradFilters(const Device& device, const float* weights, int64_t filters, int64_t channels);

  /// Whether the products saved outweigh the transforms.
  static constexpr bool suits(int64_t filters, int64_t channels) { return filters >= 16 && channels >= 16; }
  /// Whether an output of this size has tiles enough to outweigh reading the larger weights.
  static constexpr bool suits_output(int64_t height, int64_t width) { return height >= 6 && width >= 6; }

  explicit operator bool() const { return static_cast<bool>(points_); }

  /// As `PackedFilters::convolve`.
  void convolve(const Device& device, const Window& window, int64_t batch, const float* input, float* output,
                int64_t output_stride, const Epilogue& epilogue) const;

 private:
  /// The outputs along a tile's side.
  int64_t tile_ = 0;
  /// A group for each point.
  PackedWeights points_;
};

}  // namespace isonnx::kernels
