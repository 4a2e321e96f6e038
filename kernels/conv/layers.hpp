#pragma once

// Convolutions and pools in a row, run so that the images between them stay in cache.

#include <span>

#include "kernels/conv/convolution.hpp"
#include "kernels/conv/pool.hpp"
#include "kernels/memory/allocate.hpp"

namespace isonnx::kernels {

/// A convolution or a pool over channels-last float32 images that are not empty.
struct Layer {
  Window window;
  int64_t input_channels = 0;
  /// Null for a pool.
  const PackedFilters* filters = nullptr;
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

/// Applies one layer to whole images. A pool ignores the epilogue.
void run_layer(const Device& device, const Layer& layer, const Epilogue& epilogue, int64_t batch, const float* input,
               ImageTarget output);

/// How many of the first layers gain from running in bands, as the images between them have `cached` floats or more
/// for each thread, and few of their rows would be made twice. One stands for none.
std::size_t layers_for_bands(std::span<const Layer> layers, int64_t batch, int64_t threads,
                             int64_t cached = cached_image);

/// Applies so many layers one after the other, with the same bits as if each ran alone. An image between two of them is
/// never whole: it is made and used a band of rows at a time.
void run_in_bands(const Device& device, std::span<const Layer> layers, std::span<const Epilogue> epilogues,
                  int64_t batch, const float* input, ImageTarget output, Allocate allocate,
                  int64_t cached = cached_image);

}  // namespace isonnx::kernels
