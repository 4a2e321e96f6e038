#pragma once

// Convolutions and pools in a row, run so that the images between them stay in cache.

#include <span>

#include "kernels/convolution.hpp"
#include "kernels/pool.hpp"

namespace isonnx::kernels {

/// A convolution or a pool over channels-last float32 images of two spatial axes, none of them empty.
struct Layer {
  Window window;
  int64_t input_channels = 0;
  /// Null for a pool.
  const PackedFilters* filters = nullptr;
  /// A convolution's epilogue. Either may be null.
  const float* bias = nullptr;
  const FormulaLoop* formula = nullptr;
  Pooling pooling = Pooling::max;

  int64_t output_channels() const { return filters ? filters->filters() : input_channels; }
};

/// An image of fewer floats than this, for each thread, stays in the second-level cache as a whole.
inline constexpr int64_t cached_image = 64 << 10;

/// Where a batch of images goes: its pixels are `stride` floats apart.
struct ImageTarget {
  float* pixels;
  int64_t stride;
};

/// Applies the layers one after the other, with the same bits as if each ran alone. An image of `cached` floats or more
/// between two of them is never whole: it is made and used a band of rows at a time. `allocate` gives a float32 tensor
/// of so many elements.
void run_layers(const Device& device, std::span<const Layer> layers, int64_t batch, const float* input,
                ImageTarget output, FunctionRef<Tensor(int64_t)> allocate, int64_t cached = cached_image);

}  // namespace isonnx::kernels
