#include "kernels/conv/depthwise.hpp"

#include "kernels/memory/scratch.hpp"
#include "kernels/movement/strided_copy.hpp"

namespace isonnx::kernels {
namespace {

DepthwiseRow row_for(const Window& window, const float* weights, int64_t channels, int64_t output_stride) {
  const std::size_t last = window.rank() - 1;
  DepthwiseRow row = {};
  row.kernel_height = window.kernel.count(0, last);
  row.kernel_width = window.kernel[last];
  row.stride = window.strides[last];
  row.dilation = window.dilations[last];
  row.weights = weights;
  row.channels = channels;
  row.group = 1;
  row.output_stride = output_stride;
  return row;
}

// A line is the pixels along the last spatial axis.
struct DepthwiseLines {
  // Of some pixels that start at input pixel `pixel`, those from `first` up to `stop` are no padding.
  struct Reach {
    int64_t pixel;
    int64_t first;
    int64_t stop;
  };

  explicit DepthwiseLines(const Window& whole)
      : window(whole),
        last(whole.rank() - 1),
        inputs(whole.input.count(0, last)),
        outputs(whole.output.count(0, last)) {}

  // What row `y` of the kernel reads for an output line of the batch: `count` pixels from column `left` on.
  Reach reach(int64_t line, int64_t y, int64_t left, int64_t count) const {
    const int64_t position = input_position(window, last, line % outputs, y);
    const int64_t first = position < 0 ? count : std::clamp<int64_t>(-left, 0, count);
    return {(line / outputs * inputs + position) * window.input[last] + left, first,
            std::clamp(window.input[last] - left, first, count)};
  }

  const Window& window;
  std::size_t last;
  // The lines of one image.
  int64_t inputs;
  int64_t outputs;
};

void convolve_by_channels(const Device& device, const Window& window, int64_t batch, const float* input,
                          const Tensor& weights, float* output, int64_t output_stride, const Epilogue& epilogue) {
  const std::size_t last = window.rank() - 1;
  const DepthwiseLines geometry(window);
  const int64_t channels = weights.shape()[1];
  const int64_t width = window.output[last];
  DepthwiseRow prototype = row_for(window, weights.data<float>(), channels, output_stride);
  prototype.group = weights.shape()[0] / window.kernel.count();

  // Outputs that lie a dilation apart share their inputs, as neighbours do without one. They make a phase.
  const bool has_phases = prototype.stride == 1 && width / 6 >= prototype.dilation;
  const int64_t phases = has_phases ? std::exchange(prototype.dilation, 1) : 1;
  prototype.output_stride *= phases;
  // Long lines go in pieces, so that the epilogue finds them in cache and threads can share a single line.
  const int64_t piece = std::min(divide_up(width, phases * depthwise_tile), divide_up(1024, channels)) * depthwise_tile;
  const int64_t pieces = divide_up(width, phases * piece);
  // A piece's table lists every pixel that it spans. If few of those are read, it lists each output's taps instead.
  const int64_t extent = (piece - 1) * prototype.stride + (prototype.kernel_width - 1) * prototype.dilation + 1;
  const bool is_sparse = extent > 4 * piece * prototype.kernel_width;
  const int64_t span = is_sparse ? piece * prototype.kernel_width : extent;
  if (is_sparse) {
    prototype.stride = prototype.kernel_width;
    prototype.dilation = 1;
  }
  prototype.pixel_stride = span;

  const auto list_pixels = [&](int64_t line, int64_t x, const float* zeros, const float** starts) {
    const int64_t left = x * window.strides[last] - window.pads_begin[last];
    for (int64_t y = 0; y < prototype.kernel_height; ++y, starts += span) {
      auto [pixel, first, stop] = geometry.reach(line, y, left, extent * phases);
      if (is_sparse) {
        for (int64_t i = 0; i < span; ++i) {
          const int64_t at =
              i / window.kernel[last] * window.strides[last] + i % window.kernel[last] * window.dilations[last];
          starts[i] = at >= first && at < stop ? input + (pixel + at) * channels : zeros;
        }
        continue;
      }
      if (phases > 1) {
        first = divide_up(first, phases);
        stop = divide_up(stop, phases);
      }
      std::fill(starts, starts + first, zeros);
      for (int64_t i = first; i < stop; ++i) starts[i] = input + (pixel + i * phases) * channels;
      std::fill(starts + stop, starts + span, zeros);
    }
  };
  const auto convolve_row = device.kernels<DepthwiseKernels>().convolve_row;
  const int64_t cost = phases * piece * weights.count() / 12;
  device.parallel_for(batch * geometry.outputs * pieces, cost, [&](int64_t begin, int64_t end) {
    const Scratch<float> zeros(channels);
    std::fill_n(zeros.data(), channels, 0.0F);
    const Scratch<const float*> pixels(prototype.kernel_height * span);
    DepthwiseRow row = prototype;
    row.pixels = pixels.data();
    for (int64_t task = begin; task < end; ++task) {
      const int64_t line = task / pieces;
      const int64_t x = task % pieces * piece * phases;
      const Tile target = {output + (line * width + x) * output_stride, output_stride,
                           std::min(phases * piece, width - x), channels};
      for (int64_t phase = 0; phase < std::min(phases, target.rows); ++phase) {
        list_pixels(line, x + phase, zeros.data(), pixels.data());
        RegisterEpilogue registers = epilogue.registers_at(line * width + x + phase, 0);
        registers.addend_stride *= phases;
        row.output = target.data + phase * output_stride;
        row.width = divide_up(target.rows - phase, phases);
        row.epilogue = &registers;
        convolve_row(row);
      }
      epilogue.finish(line * width + x, 0, target);
    }
  });
}

// Few channels would leave most lanes empty. So a run of pixels stands for one, with that many times the channels. The
// input lines are copied with their padding, so that a run may start anywhere.
void convolve_by_runs(const Device& device, const Window& window, int64_t batch, const float* input,
                      const Tensor& weights, float* output, int64_t output_stride, const Epilogue& epilogue) {
  const std::size_t last = window.rank() - 1;
  const DepthwiseLines geometry(window);
  const int64_t channels = weights.shape()[1];
  const int64_t width = window.output[last];
  const int64_t run = device.isa() == Isa::avx512 ? 16 : 8;
  const Scratch<float> repeated(weights.count() * run);
  for (int64_t i = 0; i < weights.shape()[0] * run; ++i)
    std::copy_n(weights.data<float>() + i / run * channels, channels, &repeated[i * channels]);
  DepthwiseRow prototype = row_for(window, repeated.data(), run * channels, run * channels);
  prototype.stride = run;
  const int64_t piece = std::min<int64_t>(divide_up(width, run * depthwise_tile), 8) * run * depthwise_tile;
  const int64_t pieces = divide_up(width, piece);
  const int64_t span = piece + (prototype.kernel_width - 1) * prototype.dilation;
  const auto convolve_row = device.kernels<DepthwiseKernels>().convolve_row;
  device.parallel_for(batch * geometry.outputs * pieces, piece * weights.count() / 6, [&](int64_t begin, int64_t end) {
    const Scratch<float> lines(prototype.kernel_height * span * channels);
    const Scratch<float> sums(piece * channels);
    const Scratch<const float*> pixels(prototype.kernel_height * span);
    for (int64_t i = 0; i < prototype.kernel_height * span; ++i) pixels[i] = &lines[i * channels];
    const RegisterEpilogue nothing;
    DepthwiseRow row = prototype;
    row.pixels = pixels.data();
    row.pixel_stride = span;
    row.output = sums.data();
    row.epilogue = &nothing;
    for (int64_t task = begin; task < end; ++task) {
      const int64_t line = task / pieces;
      const int64_t x = task % pieces * piece;
      const int64_t left = x - window.pads_begin[last];
      for (int64_t y = 0; y < prototype.kernel_height; ++y) {
        const auto [pixel, first, stop] = geometry.reach(line, y, left, span);
        float* const copy = &lines[y * span * channels];
        std::fill(copy, copy + first * channels, 0.0F);
        if (first < stop)
          std::copy_n(input + (pixel + first) * channels, (stop - first) * channels, copy + first * channels);
        std::fill(copy + stop * channels, copy + span * channels, 0.0F);
      }
      const Tile target = {output + (line * width + x) * output_stride, output_stride, std::min(piece, width - x),
                           channels};
      row.width = divide_up(target.rows, run);
      convolve_row(row);
      const int64_t at_once = output_stride == channels ? target.rows : 1;
      for (int64_t i = 0; i < target.rows; i += at_once)
        std::copy_n(&sums[i * channels], at_once * channels, target.data + i * output_stride);
      epilogue.apply(line * width + x, 0, target);
    }
  });
}

}  // namespace

void convolve_depthwise(const Device& device, const Window& window, int64_t batch, int64_t channels, const float* input,
                        const Tensor& weights, float* output, int64_t output_stride, const Epilogue& epilogue) {
  const int64_t filters = weights.shape()[1];
  const int64_t elements = batch * window.input.count() * channels;
  const Scratch<float> spread(filters > channels ? elements * (filters / channels) : 0);
  if (filters > channels) {  // each filter gets a copy of its channel
    strided_copy(device, input, {0, 1}, spread.data(), {1, filters / channels}, sizeof(float),
                 {filters / channels, elements});
    input = spread.data();
  }
  const std::size_t last = window.rank() - 1;
  const bool goes_by_runs =
      filters < 8 && window.strides[last] == 1 && window.output[last] >= 16 && window.dilations[last] <= 64;
  (goes_by_runs ? convolve_by_runs : convolve_by_channels)(device, window, batch, input, weights, output, output_stride,
                                                           epilogue);
}

}  // namespace isonnx::kernels
