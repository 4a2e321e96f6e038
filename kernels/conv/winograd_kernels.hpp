#pragma once

// The transforms of Winograd's convolution, F(m x m, 3 x 3) for an m of 2 or 4. winograd.hpp drives them.

#include "kernels/product/float_kernels.hpp"

namespace isonnx::kernels {

/// For an m of 4 the polynomials are evaluated at 0, at these with either sign, and at infinity. They are exact in
/// binary, and near each other's inverse, which keeps the transforms' numbers small. For 2 the points are 0, ±1,
/// infinity.
inline constexpr float winograd_near = 0.625F;
inline constexpr float winograd_far = 1.5F;

/// One tile of a channels-last output.
struct WinogradOutput {
  /// For each of the (m + 2)^2 points, a sum for each filter.
  const float* sums;
  int64_t filters;
  /// The tile's first pixel, the floats from pixel to pixel, and the pixels in a line of the image.
  float* pixels;
  int64_t stride;
  int64_t line;
  /// What lies inside the image.
  int64_t height;
  int64_t width;
  /// Moved to the tile's first pixel.
  const RegisterEpilogue* epilogue;
};

struct WinogradKernels {
  struct Transforms {
    /// From (m + 2)^2 pixels in row-major order to as many points, each of `channels` floats.
    void (*input)(const float* const* pixels, int64_t channels, float* points);
    void (*output)(const WinogradOutput& tile);
  };
  Transforms two;
  Transforms four;
};

ISONNX_DECLARE_KERNEL_TABLE(WinogradKernels);

}  // namespace isonnx::kernels
