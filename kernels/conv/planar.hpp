#pragma once

// Convolution of channels-first planes, with vectors along their rows. It is for filters of so few terms that turning
// the input channels-last and the output back would take about as long as their sums.

#include <isonnx/shape.hpp>

#include "kernels/kernel_table.hpp"

namespace isonnx {
class Tensor;
}

namespace isonnx::kernels {

class Device;
struct Window;

/// The fewest columns of a `PlanarTile`.
inline constexpr int64_t narrowest_plane = 16;

/// So many output rows can share each load of their input.
inline constexpr int stacked_rows = 4;

/// `y[filter * plane_size + row * columns + column]` is the product of `x[row * x_stride + column + offsets[k]]` and
/// `weights[k * weight_stride + filter]` over k, plus the filter's bias if there is one.
struct PlanarTile {
  const float* x;
  int64_t x_stride;
  const int64_t* offsets;
  int64_t terms;
  const float* weights;
  int64_t weight_stride;
  const float* bias;
  int64_t filters;
  float* y;
  int64_t plane_size;
  int64_t rows;
  int64_t columns;
  /// Unless it is 0, the terms are one chunk of so many lines, `stacked_rows` or more, that lie `x_stride` apart.
  int64_t lines = 0;
};

struct PlanarKernels {
  void (*multiply)(const PlanarTile& tile);
};

ISONNX_DECLARE_KERNEL_TABLE(PlanarKernels);

/// Whether weights of [filters, channels per group, kernel sizes...] may suit it, and whether they do in that window.
bool has_planar_form(const Shape& weights);
bool suits_planes(const Shape& weights, int64_t groups, const Window& window);

/// `input` is [batch, channels, spatial...], `output` is [batch, filters, spatial...], and `terms` is [tap, channel of
/// the group, filter]. The bias may be null.
void convolve_planes(const Device& device, const Window& window, int64_t batch, int64_t groups, const Shape& weights,
                     const float* input, const float* terms, const float* bias, float* output);

/// The product of the first `pixels` of planes that lie `plane_size` apart, and a [planes, filters] matrix, as [pixel,
/// filter]. There are no pixels, or `narrowest_plane` at least.
void multiply_pixels(const Device& device, const float* x, int64_t plane_size, int64_t pixels, const Tensor& matrix,
                     float* y);

}  // namespace isonnx::kernels
