#include "kernels/conv/window_product.hpp"

#include <algorithm>

#include "kernels/memory/scratch.hpp"
#include "kernels/movement/padding.hpp"

namespace isonnx::kernels {
namespace {

// Short taps are joined along the last axis, so that the kernel's inner loop runs longer.
int64_t joined_taps(const Window& window, int64_t channels, int64_t groups) {
  constexpr int64_t shortest_tap = 64;
  return groups == 1 && channels < shortest_tap && window.dilations.back() == 1 ? window.kernel.back() : 1;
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
        joined_(joined_taps(window, channels, groups)),
        is_padded_(window.pads_begin[last_] > 0 || window.pads_end[last_] > 0),
        zeros_(joined_ * channels) {
    rows = batch * window.output.count();
    taps = window.kernel.count() / joined_;
    tap_length = joined_ * channels / groups;
    spare_per_row = joined_ > 1 && is_padded_ ? taps * tap_length : 0;
    std::fill_n(zeros_.data(), joined_ * channels, 0.0F);
  }

  void locate(int64_t first_row, int64_t count, const float** starts, float* spare) const override {
    const int64_t width = window_.output[last_];
    const int64_t stride = std::min(window_.strides[last_], window_.input[last_]);
    const int64_t dilation = window_.dilations[last_];
    int64_t line = first_row / width;
    for (int64_t done = 0, x = first_row % width; done < count; done += width - x, x = 0, ++line) {
      const int64_t run = std::min(width - x, count - done);
      const float** target = starts + done;
      const int64_t image = line / output_lines_;
      for (int64_t kernel_line = 0; kernel_line < kernel_lines_; ++kernel_line) {
        const int64_t position = input_position(window_, last_, line - image * output_lines_, kernel_line);
        const int64_t pixel = (image * input_lines_ + position) * window_.input[last_];
        for (int64_t tap = 0; tap < window_.kernel[last_]; tap += joined_, target += count) {
          if (position < 0) {
            std::fill_n(target, run, zeros_.data());
          } else if (!is_padded_) {
            list_evenly(input_ + (pixel + x * stride + tap * dilation) * channels_, stride * channels_, run, target);
          } else {
            spare = locate_in_line(input_ + pixel * channels_, x, tap, {target, target + run}, spare);
          }
        }
      }
    }
  }

 private:
  static void list_evenly(const float* first, int64_t step, int64_t count, const float** starts) {
    auto address = reinterpret_cast<std::uintptr_t>(first);  // as an integer, so that the loop takes vectors
    _Pragma("GCC unroll 2") for (int64_t i = 0; i < count; ++i, address += step * sizeof(float)) starts[i] =
        reinterpret_cast<const float*>(address);
  }

  float* locate_in_line(const float* line, int64_t x, int64_t tap, std::span<const float*> starts, float* spare) const {
    const int64_t stride = window_.strides[last_];
    const int64_t size = window_.input[last_];
    const int64_t count = std::ssize(starts);
    const int64_t left = x * stride - window_.pads_begin[last_] + tap * window_.dilations[last_];
    const auto outputs_before = [&](int64_t pixel) {
      const int64_t distance = std::max<int64_t>(0, pixel - left);
      return std::min(count, stride == 1 ? distance : stride == 2 ? (distance + 1) / 2 : divide_up(distance, stride));
    };
    const int64_t first = outputs_before(0);
    const int64_t stop = std::max(first, outputs_before(size - joined_ + 1));
    if (first < stop)
      list_evenly(line + (left + first * stride) * channels_, std::min(stride, size) * channels_, stop - first,
                  &starts[first]);
    const auto locate_at_edge = [&](int64_t i) {
      const int64_t at = left + i * stride;
      if (at + joined_ <= 0 || at >= size) return static_cast<const float*>(zeros_.data());
      // Joined taps that cross the edge.
      const int64_t from = at * channels_;
      const int64_t end = std::min(tap_length, size * channels_ - from);
      for (int64_t j = 0; j < tap_length; ++j) spare[j] = j >= -from && j < end ? line[from + j] : 0;
      return static_cast<const float*>(std::exchange(spare, spare + tap_length));
    };
    for (int64_t i = 0; i < first; ++i) starts[i] = locate_at_edge(i);
    for (int64_t i = stop; i < count; ++i) starts[i] = locate_at_edge(i);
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
  bool is_padded_;
  Scratch<float> zeros_;
};

// Whether copying the input's lines with their padding is less work than putting together all the joined taps that
// cross an edge.
bool gains_from_padded_lines(const Window& window, int64_t batch, int64_t channels) {
  constexpr int64_t cached_floats = 64 << 10;
  const int64_t taps = window.kernel.back();
  if (std::ranges::max(window.strides) > 1 || window.pads_begin.back() >= taps || window.pads_end.back() >= taps)
    return false;
  if (batch * window.input.count() * channels > cached_floats || taps > window.input.back()) return false;
  // In cycles for each line.
  const int64_t edges = window.pads_begin.back() + window.pads_end.back();
  return edges * window.kernel.count() / taps * (15 + taps * channels / 2) >
         2 * (40 + (window.input.back() + edges) * channels / 4);
}

// Whether output pixel i reads input pixel i alone.
bool is_pointwise(const Window& window) {
  return window.kernel.count() == 1 && window.input == window.output && window.strides.count() == 1;
}

}  // namespace

void multiply_windows(const Device& device, const Window& window, int64_t batch, int64_t channels, const float* input,
                      const PackedWeights& matrix, float* output, int64_t output_stride, const Epilogue& epilogue) {
  const int64_t groups = matrix.shape().groups;
  if (channels == 0 || is_pointwise(window))
    return gemm(device, batch * window.output.count(), {input, channels}, matrix, output, output_stride, epilogue);
  const auto multiply = [&](const Window& over, const float* pixels) {
    gemm(device, WindowRows(over, batch, pixels, channels, groups), matrix, output, output_stride, epilogue);
  };
  if (joined_taps(window, channels, groups) == 1 || !gains_from_padded_lines(window, batch, channels))
    return multiply(window, input);
  Window padded = window;
  const int64_t before = std::exchange(padded.pads_begin.back(), 0);
  const int64_t after = std::exchange(padded.pads_end.back(), 0);
  padded.input.back() += before + after;
  const Scratch<float> copy(batch * padded.input.count() * channels);
  pad(device, input, copy.data(), sizeof(float),
      {batch * window.input.count(0, window.rank() - 1), window.input.back(), channels}, {0, before, 0, 0, after, 0},
      PadMode::constant, nullptr);
  multiply(padded, copy.data());
}

}  // namespace isonnx::kernels
