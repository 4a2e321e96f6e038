#include "kernels/conv/convolution.hpp"

#include <algorithm>

#include "kernels/conv/depthwise.hpp"
#include "kernels/conv/window_product.hpp"
#include "kernels/memory/scratch.hpp"
#include "kernels/product/unpacked_product.hpp"

namespace isonnx::kernels {
namespace {

// Filters without channels take no memory however many taps they have, so nothing may be spent on each.
int64_t tap_count(const Shape& weights) { return weights[1] == 0 ? 1 : weights.count(2, weights.size()); }

}  // namespace

WeightShape PackedFilters::matrix_shape(const Shape& shape, int64_t groups) {
  return {
      .depth = shape.count(1, shape.size()), .columns = shape[0] / groups, .groups = groups, .taps = tap_count(shape)};
}

bool PackedFilters::is_depthwise(const Shape& shape, int64_t groups) {
  constexpr int64_t most_filters_per_channel = 4;
  if (shape[1] == 1) return shape[0] >= groups && shape[0] / groups <= most_filters_per_channel;
  // A narrow group would fill only a part of a matrix's vector. This CPU's widest decides, whichever a session uses.
  static const int64_t widest_group = supported_isas().back() == Isa::avx512 ? 8 : 4;
  return (shape[1] == 2 || shape[1] == 4 || shape[1] == widest_group) && shape[0] % shape[1] == 0 &&
         shape[0] / shape[1] == groups && shape[0] >= 16 && shape.count(1, shape.size()) <= product_chunk;
}

PackedFilters::PackedFilters(const float* weights, const Shape& shape, int64_t groups, Tensor target)
    : shape_(matrix_shape(shape, groups)), depthwise_(target.reshaped({shape_.depth, shape[0]})) {
  for (int64_t k = 0; k < shape_.depth; ++k) {
    const float* const source = weights + k % shape[1] * shape_.taps + k / shape[1];
    for (int64_t filter = 0; filter < shape[0]; ++filter)
      target.mutable_data<float>()[k * shape[0] + filter] = source[filter * shape_.depth];
  }
}

PackedFilters PackedFilters::for_winograd(const Device& device, const Tensor& weights, bool keeps_direct) {
  PackedFilters filters;
  filters.shape_ = matrix_shape(weights.shape(), 1);
  if (keeps_direct)
    filters.matrix_ = {device, {DataType::float32, weights.bytes(), 1, filters.depth()}, filters.shape_};
  filters.winograd_ = {device, weights.data<float>(), weights.shape()[0], weights.shape()[1]};
  return filters;
}

void PackedFilters::convolve(const Device& device, const Window& window, int64_t batch, const float* input,
                             float* output, int64_t output_stride, const Epilogue& epilogue) const {
  if (uses_winograd(window)) return winograd_.convolve(device, window, batch, input, output, output_stride, epilogue);
  const int64_t channels = shape_.depth / shape_.taps * shape_.groups;
  if (depthwise_)
    return convolve_depthwise(device, window, batch, channels, input, depthwise_, output, output_stride, epilogue);
  multiply_windows(device, window, batch, channels, input, matrix_, output, output_stride, epilogue);
}

void convolve_plain(const Device& device, const Window& window, int64_t batch, int64_t groups, const double* input,
                    const double* weights, const Shape& weight_shape, const double* bias, double* output) {
  const int64_t filters = weight_shape[0] / groups;
  const int64_t channels = weight_shape[1];
  const int64_t taps = tap_count(weight_shape);
  const int64_t depth = taps * channels;
  const int64_t inputs = window.input.count();
  const int64_t outputs = window.output.count();
  const Scratch<double> matrix(groups * depth * filters);  // [group, tap, channel, filter]
  for (int64_t i = 0; i < groups * filters * depth; ++i) {
    const int64_t filter = i / depth;
    matrix[(filter / filters * depth + i % taps * channels + i % depth / taps) * filters + filter % filters] =
        weights[i];
  }
  const int64_t block = std::clamp<int64_t>((32 << 10) / (depth + filters), 1, 48);
  const int64_t blocks = divide_up(outputs, block);
  device.parallel_for(batch * groups * blocks, block * depth * (filters + 8) / 2, [&](int64_t begin, int64_t end) {
    const Scratch<double> rows(block * depth);
    const Scratch<double> totals(block * filters);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t part = task / blocks;  // one group of one image
      const int64_t group = part % groups;
      const int64_t first = task % blocks * block;
      const int64_t count = std::min(block, outputs - first);
      for (int64_t i = 0; i < count * taps; ++i) {
        const int64_t position = input_position(window, window.rank(), first + i / taps, i % taps);
        for (int64_t c = 0; c < channels; ++c)
          rows[i * channels + c] = position < 0 ? 0 : input[(part * channels + c) * inputs + position];
      }
      multiply_unpacked(device, DataType::float64,
                        {rows.data(),
                         {depth, 1},
                         matrix.data() + group * depth * filters,
                         {filters, 1},
                         totals.data(),
                         filters,
                         count,
                         depth,
                         filters});
      for (int64_t f = 0; f < filters; ++f)
        for (int64_t i = 0; i < count; ++i)
          output[(part * filters + f) * outputs + first + i] =
              bias ? totals[i * filters + f] + bias[group * filters + f] : totals[i * filters + f];
    }
  });
}

}  // namespace isonnx::kernels
