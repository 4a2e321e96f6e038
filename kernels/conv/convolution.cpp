#include "kernels/conv/convolution.hpp"

#include <algorithm>

#include "kernels/memory/scratch.hpp"
#include "kernels/product/plain_product.hpp"

namespace isonnx::kernels {
namespace {

// Taps shorter than this are joined along the last axis, so that the kernel's inner loop runs longer.
constexpr int64_t shortest_tap = 64;

// Filters without channels take no memory however many taps they have, so nothing may be spent on each.
int64_t tap_count(const Shape& weights) { return weights[1] == 0 ? 1 : weights.count(2, weights.size()); }

// The index of the input position that a tap of an output position reads, both counted over the first `axes` axes; -1
// for padding.
int64_t input_position(const Window& window, std::size_t axes, int64_t output, int64_t tap) {
  int64_t position = 0;
  int64_t stride = 1;
  for (std::size_t axis = axes; axis-- > 0;) {
    const int64_t at = output % window.output[axis] * window.strides[axis] - window.pads_begin[axis] +
                       tap % window.kernel[axis] * window.dilations[axis];
    if (at < 0 || at >= window.input[axis]) return -1;
    position += at * stride;
    stride *= window.input[axis];
    output /= window.output[axis];
    tap /= window.kernel[axis];
  }
  return position;
}

// The windows of a channels-last input, as the rows of a matrix. A line is the pixels along the last spatial axis.
class WindowRows : public RowSource {
 public:
  WindowRows(const Window& window, int64_t batch, const float* input, int64_t channels, int64_t groups)
      : window_(window),
        last_(window.rank() - 1),
        input_(input),
        channels_(channels),
        input_lines_(window.input.count(0, last_)),
        output_lines_(window.output.count(0, last_)),
        kernel_lines_(window.kernel.count(0, last_)),
        joined_(groups == 1 && channels < shortest_tap && window.dilations[last_] == 1 ? window.kernel[last_] : 1),
        zeros_(joined_ * channels) {
    rows = batch * window.output.count();
    taps = window.kernel.count() / joined_;
    tap_length = joined_ * channels / groups;
    const bool is_padded = window.pads_begin[last_] > 0 || window.pads_end[last_] > 0;
    spare_per_row = joined_ > 1 && is_padded ? taps * tap_length : 0;
    std::fill_n(zeros_.data(), joined_ * channels, 0.0F);
  }

  void locate(int64_t first_row, int64_t count, const float** starts, float* spare) const override {
    const int64_t width = window_.output[last_];
    int64_t line = first_row / width;
    for (int64_t done = 0, x = first_row % width; done < count; done += width - x, x = 0, ++line) {
      const int64_t run = std::min(width - x, count - done);
      const float** target = starts + done;
      for (int64_t kernel_line = 0; kernel_line < kernel_lines_; ++kernel_line) {
        const int64_t position = input_position(window_, last_, line % output_lines_, kernel_line);
        const int64_t pixel = (line / output_lines_ * input_lines_ + position) * window_.input[last_];
        for (int64_t tap = 0; tap < window_.kernel[last_]; tap += joined_, target += count) {
          if (position < 0) {
            std::fill_n(target, run, zeros_.data());
          } else {
            spare = locate_in_line(input_ + pixel * channels_, x, tap, {target, target + run}, spare);
          }
        }
      }
    }
  }

 private:
  float* locate_in_line(const float* line, int64_t x, int64_t tap, std::span<const float*> starts, float* spare) const {
    const int64_t stride = window_.strides[last_];
    const int64_t size = window_.input[last_];
    const int64_t channels = channels_;
    const int64_t joined = joined_;
    int64_t at = x * stride - window_.pads_begin[last_] + tap * window_.dilations[last_];
    for (const float*& start : starts) {
      if (at >= 0 && at + joined <= size) [[likely]] {
        start = line + at * channels;
      } else if (at + joined <= 0 || at >= size) {
        start = zeros_.data();
      } else {  // joined taps that cross the edge
        const int64_t first = std::max<int64_t>(at, 0);
        std::fill_n(spare, tap_length, 0.0F);
        std::copy(line + first * channels, line + std::min(size, at + joined) * channels,
                  spare + (first - at) * channels);
        start = std::exchange(spare, spare + tap_length);
      }
      at += stride;
    }
    return spare;
  }

  const Window& window_;
  std::size_t last_;
  const float* input_;
  int64_t channels_;
  int64_t input_lines_;
  int64_t output_lines_;
  int64_t kernel_lines_;
  int64_t joined_;
  Scratch<float> zeros_;
};

// Whether output pixel i reads input pixel i alone.
bool is_pointwise(const Window& window) {
  return window.kernel.count() == 1 && window.input == window.output && window.strides.count() == 1;
}

void convolve_depthwise(const Device& device, const Window& window, int64_t batch, const float* input,
                        const Tensor& weights, float* output, int64_t output_stride, const Epilogue& epilogue) {
  const std::size_t last = window.rank() - 1;
  const int64_t input_lines = window.input.count(0, last);
  const int64_t output_lines = window.output.count(0, last);
  const int64_t channels = weights.shape()[1];
  const int64_t width = window.output[last];
  DepthwiseRow prototype = {};
  prototype.kernel_height = window.kernel.count(0, last);
  prototype.kernel_width = window.kernel[last];
  prototype.stride = window.strides[last];
  prototype.dilation = window.dilations[last];
  prototype.weights = weights.data<float>();
  prototype.channels = channels;
  prototype.output_stride = output_stride;

  // Long lines go in pieces, so that the epilogue finds them in cache and threads can share a single line.
  const int64_t piece = std::min(divide_up(width, depthwise_tile), divide_up(1024, channels)) * depthwise_tile;
  const int64_t pieces = divide_up(width, piece);
  // A piece's table lists every pixel that it spans. If few of those are read, it lists each output's taps instead.
  const int64_t extent = (piece - 1) * prototype.stride + (prototype.kernel_width - 1) * prototype.dilation + 1;
  const bool is_sparse = extent > 4 * piece * prototype.kernel_width;
  const int64_t span = is_sparse ? piece * prototype.kernel_width : extent;
  if (is_sparse) {
    prototype.stride = prototype.kernel_width;
    prototype.dilation = 1;
  }
  const auto convolve_row = device.kernels<DepthwiseKernels>().convolve_row;
  device.parallel_for(batch * output_lines * pieces, piece * weights.count() / 12, [&](int64_t begin, int64_t end) {
    const Scratch<float> zeros(channels);
    std::fill_n(zeros.data(), channels, 0.0F);
    const Scratch<const float*> pixels(prototype.kernel_height * span);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t line = task / pieces;
      const int64_t x = task % pieces * piece;
      const int64_t left = x * window.strides[last] - window.pads_begin[last];
      for (int64_t y = 0; y < prototype.kernel_height; ++y) {
        const int64_t position = input_position(window, last, line % output_lines, y);
        const int64_t pixel = (line / output_lines * input_lines + position) * window.input[last] + left;
        const float** const starts = pixels.data() + y * span;
        if (is_sparse) {
          for (int64_t i = 0; i < span; ++i) {
            const int64_t at =
                i / window.kernel[last] * window.strides[last] + i % window.kernel[last] * window.dilations[last];
            const bool is_inside = position >= 0 && left + at >= 0 && left + at < window.input[last];
            starts[i] = is_inside ? input + (pixel + at) * channels : zeros.data();
          }
          continue;
        }
        const int64_t first = position < 0 ? span : std::clamp<int64_t>(-left, 0, span);
        const int64_t stop = std::clamp(window.input[last] - left, first, span);
        std::fill(starts, starts + first, zeros.data());
        for (int64_t i = first; i < stop; ++i) starts[i] = input + (pixel + i) * channels;
        std::fill(starts + stop, starts + span, zeros.data());
      }
      const RegisterEpilogue registers = epilogue.registers_at(line * width + x, 0);
      DepthwiseRow row = prototype;
      row.pixels = pixels.data();
      row.pixel_stride = span;
      row.output = output + (line * width + x) * output_stride;
      row.width = std::min(piece, width - x);
      row.epilogue = &registers;
      convolve_row(row);
      epilogue.finish(line * width + x, 0, {row.output, output_stride, row.width, channels});
    }
  });
}

}  // namespace

WeightShape PackedFilters::matrix_shape(const Shape& shape, int64_t groups) {
  return {
      .depth = shape.count(1, shape.size()), .columns = shape[0] / groups, .groups = groups, .taps = tap_count(shape)};
}

bool PackedFilters::is_depthwise(const Shape& shape, int64_t groups) {
  return groups > 1 && shape[0] == groups && shape[1] == 1 && shape.size() <= 4 &&
         shape.count(2, shape.size()) <= product_chunk;
}

PackedFilters::PackedFilters(const float* weights, const Shape& shape, Tensor target)
    : shape_(matrix_shape(shape, shape[0])), depthwise_(target.reshaped({shape_.taps, shape_.groups})) {
  for (int64_t tap = 0; tap < shape_.taps; ++tap)
    for (int64_t channel = 0; channel < shape_.groups; ++channel)
      target.mutable_data<float>()[tap * shape_.groups + channel] = weights[channel * shape_.taps + tap];
}

void PackedFilters::convolve(const Device& device, const Window& window, int64_t batch, const float* input,
                             float* output, int64_t output_stride, const Epilogue& epilogue) const {
  if (depthwise_) return convolve_depthwise(device, window, batch, input, depthwise_, output, output_stride, epilogue);
  const int64_t channels = shape_.depth / shape_.taps * shape_.groups;
  if (channels == 0 || is_pointwise(window))
    return gemm(device, batch * window.output.count(), {input, channels}, matrix_, output, output_stride, epilogue);
  gemm(device, WindowRows(window, batch, input, channels, shape_.groups), matrix_, output, output_stride, epilogue);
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
  device.parallel_for(batch * groups * outputs, 4 * depth * filters, [&](int64_t begin, int64_t end) {
    const Scratch<double> row(depth + filters);
    double* const totals = row.data() + depth;
    for (int64_t task = begin; task < end; ++task) {
      const int64_t part = task / outputs;  // one group of one image
      const int64_t group = part % groups;
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int64_t position = input_position(window, window.rank(), task % outputs, tap);
        for (int64_t c = 0; c < channels; ++c)
          row[tap * channels + c] = position < 0 ? 0 : input[(part * channels + c) * inputs + position];
      }
      plain_product_row([&](int64_t k) { return row[k]; }, matrix.data() + group * depth * filters, filters, 1, depth,
                        filters, totals);
      for (int64_t f = 0; f < filters; ++f)
        output[(part * filters + f) * outputs + task % outputs] =
            bias ? totals[f] + bias[group * filters + f] : totals[f];
    }
  });
}

}  // namespace isonnx::kernels
