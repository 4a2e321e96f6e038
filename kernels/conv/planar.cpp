#include "kernels/conv/planar.hpp"

#include <isonnx/tensor.hpp>

#include "kernels/conv/padded_bands.hpp"
#include "kernels/memory/scratch.hpp"
#include "kernels/movement/transposition.hpp"
#include "kernels/product/float_kernels.hpp"

namespace isonnx::kernels {
namespace {

constexpr int64_t filter_block = 4;

bool can_stack_rows(const Shape& weights, const WindowAxis& height) {
  return weights[1] == 1 && height.kernel >= stacked_rows && height.stride == 1 && height.dilation == 1 &&
         weights.count() / weights[0] <= product_chunk;
}

// The share of its lanes that a row of so many floats fills.
double fill_of(int64_t floats) { return static_cast<double>(floats) / static_cast<double>(divide_up(floats, 16) * 16); }

}  // namespace

bool has_planar_form(const Shape& weights) {
  constexpr int64_t most_channels = 4;
  constexpr int64_t most_terms = 256;
  constexpr int64_t most_weights = 64 << 10;
  return (weights.size() == 3 || weights.size() == 4) && weights.count() > 0 && weights.count() <= most_weights &&
         weights[1] <= most_channels && weights.count() / weights[0] <= most_terms;
}

bool suits_planes(const Shape& weights, int64_t groups, const Window& window) {
  constexpr int64_t most_slab_floats = 64 << 10;
  // The phases of a longer one would meet in the cache.
  constexpr int64_t longest_stride = 8;
  if (!has_planar_form(weights)) return false;
  const WindowAxis height(window, 1);
  const WindowAxis width(window, 0);
  if (width.output < narrowest_plane || width.stride > longest_stride || !height.is_modest() || !width.is_modest())
    return false;
  if (height.span(std::min<int64_t>(4, height.output)) >
      most_slab_floats / weights[1] / PaddedBands::row_size_for(width))
    return false;

  // In cycles for each 16 outputs. Channels-last, 16 floats take about eight to transpose.
  const auto depth = static_cast<double>(weights.count(1, weights.size()));
  const bool shares_loads = weights[0] / groups >= filter_block || can_stack_rows(weights, height);
  const double inputs_per_output = static_cast<double>(groups * weights[1] * height.input * width.input) /
                                   static_cast<double>(weights[0]) / static_cast<double>(height.output * width.output);
  const double unpacking = groups < weights[0] ? 100 / static_cast<double>(height.output * width.output) : 0;
  return depth * ((shares_loads ? 0.65 : 1.3) / fill_of(width.output) + unpacking) <
         depth * (groups == 1 ? 0.6 : 0.8) / fill_of(weights[0]) + 8 * (1 + inputs_per_output);
}

void convolve_planes(const Device& device, const Window& window, int64_t batch, int64_t groups, const Shape& weights,
                     const float* input, const float* terms, const float* bias, float* output) {
  constexpr int64_t cached_floats = 4096;
  const int64_t channels = weights[1];
  const int64_t filters = weights[0] / groups;
  const int64_t depth = weights.count() / weights[0];
  const WindowAxis height(window, 1);
  const WindowAxis width(window, 0);
  const PaddedBands bands(device, height, width, 0, cached_floats / channels);
  const Scratch<int64_t> offsets(depth);
  for (int64_t k = 0; k < depth; ++k)
    offsets[k] =
        k % channels * bands.slab_size() + bands.offset_of(k / channels / width.kernel, k / channels % width.kernel);

  // A task is a block of the filters that read one band of one group.
  const int64_t blocks = divide_up(filters, filter_block);
  const int64_t cost = bands.rows(0) * divide_up(width.output, 16) * (depth + 4) * std::min(filters, filter_block);
  const int64_t plane_size = height.output * width.output;
  const auto multiply = device.kernels<PlanarKernels>().multiply;
  device.share_out(batch * groups * bands.count() * blocks, cost, [&](Tasks& tasks) {
    const Scratch<float> storage(bands.storage_size(channels));
    float* const slabs = bands.clear(storage.data(), channels);
    for (int64_t filled = -1; tasks.remain(); ++tasks.begin) {
      const int64_t source = tasks.begin / blocks;
      const int64_t part = source / bands.count();  // one group of one image
      const int64_t band = source % bands.count();
      for (int64_t c = 0; c < channels && filled != source; ++c)
        bands.fill(input + (part * channels + c) * height.input * width.input, band, slabs + c * bands.slab_size());
      filled = source;
      const int64_t first = tasks.begin % blocks * filter_block;
      const int64_t filter = part % groups * filters + first;
      multiply({.x = slabs,
                .x_stride = bands.row_stride(),
                .offsets = offsets.data(),
                .terms = depth,
                .weights = terms + filter,
                .weight_stride = weights[0],
                .bias = bias ? bias + filter : nullptr,
                .filters = std::min(filter_block, filters - first),
                .y = output + (part * filters + first) * plane_size + bands.top(band) * width.output,
                .plane_size = plane_size,
                .rows = bands.rows(band),
                .columns = width.output,
                .lines = can_stack_rows(weights, height) ? height.kernel : 0});
    }
  });
}

void multiply_pixels(const Device& device, const float* x, int64_t plane_size, int64_t pixels, const Tensor& matrix,
                     float* y) {
  constexpr int64_t piece = 192;
  const int64_t planes = matrix.shape()[0];
  const int64_t filters = matrix.shape()[1];
  const Scratch<int64_t> offsets(planes);
  for (int64_t k = 0; k < planes; ++k) offsets[k] = k * plane_size;
  // The last piece takes in what is too narrow for one of its own.
  const int64_t pieces = divide_up(pixels - narrowest_plane + 1, piece);
  device.parallel_for(pieces, piece * matrix.count() / 24, [&](int64_t begin, int64_t end) {
    constexpr int64_t stride = piece + narrowest_plane;
    const Scratch<float> products(filters * stride);
    for (int64_t i = begin; i < end; ++i) {
      const int64_t count = i + 1 < pieces ? piece : pixels - i * piece;
      device.kernels<PlanarKernels>().multiply({x + i * piece, 0, offsets.data(), planes, matrix.data<float>(), filters,
                                                nullptr, filters, products.data(), stride, 1, count});
      device.kernels<TranspositionKernels>().transpose(products.data(), stride, y + i * piece * filters, filters, count,
                                                       filters);
    }
  });
}

}  // namespace isonnx::kernels
