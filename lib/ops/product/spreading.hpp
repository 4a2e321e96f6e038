#pragma once

// The loops of ConvTranspose.

#include "kernels/conv/window.hpp"
#include "lib/ops/product/weights.hpp"

namespace isonnx::ops {

/// One of the two.
struct SpreadWeights {
  Weights matrix{};
  /// [tap, channel]
  Tensor depthwise{};
  /// Beside a float32 matrix that may meet channels-first planes: the same, unpacked.
  Tensor plain{};

  explicit operator bool() const { return matrix || depthwise; }
};

/// Whether the taps of the input pixels tile the output.
bool reaches_each_output_once(const kernels::Window& window);

/// A channels-last output that is not empty.
template <class T>
struct SpreadTarget {
  T* pixels;
  int64_t channels;
  /// Takes each run of pixels once their taps are summed, with the number of the first.
  FunctionRef<void(int64_t pixel, T* sums, int64_t count)> finish;
};

/// Tap t of position i of `x`, which is not empty, reaches `i * stride - pad + t * dilation`. `T` is float or double.
/// `x` is channels-last, unless it `has_planes`. That takes plain weights, and `narrowest_plane` pixels along each row.
template <class T>
void spread(const ComputeContext& context, const kernels::Window& window, const SpreadWeights& weights, int64_t groups,
            const Tensor& x, const SpreadTarget<T>& y, bool has_planes = false);

}  // namespace isonnx::ops
