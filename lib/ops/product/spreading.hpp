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

  explicit operator bool() const { return matrix || depthwise; }
};

/// A channels-last output that is not empty.
template <class T>
struct SpreadTarget {
  T* pixels;
  int64_t channels;
  /// Takes each run of pixels once their taps are summed, with the number of the first.
  FunctionRef<void(int64_t pixel, T* sums, int64_t count)> finish;
};

/// Tap t of position i of the channels-last `x`, which is not empty, reaches `i * stride - pad + t * dilation`. `T` is
/// float or double.
template <class T>
void spread(const ComputeContext& context, const kernels::Window& window, const SpreadWeights& weights, int64_t groups,
            const Tensor& x, const SpreadTarget<T>& y);

}  // namespace isonnx::ops
