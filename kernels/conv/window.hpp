#pragma once

#include <isonnx/shape.hpp>

namespace isonnx::kernels {

/// A window that slides over spatial axes; each list has one entry per axis. Tap `t` of output position `o` reads input
/// position `o * strides - pads_begin + t * dilations`. With ceil_mode the last window may overhang `pads_end`.
struct Window {
  Shape input;
  Shape output;
  Shape kernel;
  Shape strides;
  Shape dilations;
  Shape pads_begin;
  Shape pads_end;

  std::size_t rank() const { return input.size(); }
};

/// One axis of a window, counted from the last. Those before the window's own have size 1.
struct WindowAxis {
  WindowAxis(const Window& window, std::size_t from_last) {
    if (from_last >= window.rank()) return;
    const std::size_t axis = window.rank() - 1 - from_last;
    input = window.input[axis];
    output = window.output[axis];
    kernel = window.kernel[axis];
    stride = window.strides[axis];
    dilation = window.dilations[axis];
    pad = window.pads_begin[axis];
  }

  /// The padded positions that `outputs` windows in a row cover.
  std::int64_t span(std::int64_t outputs) const { return (outputs - 1) * stride + (kernel - 1) * dilation + 1; }
  /// Whether a copy of the input with its padding is about the size of the input.
  bool is_modest() const { return span(output) + stride <= 2 * input + 16; }

  std::int64_t input = 1, output = 1, kernel = 1, stride = 1, dilation = 1, pad = 0;
};

/// The index of the input position that a tap of an output position reads, both counted over the first `axes` axes; -1
/// for padding.
inline std::int64_t input_position(const Window& window, std::size_t axes, std::int64_t output, std::int64_t tap) {
  if (axes == 1) {  // spares the divisions
    const std::int64_t at = output * window.strides[0] - window.pads_begin[0] + tap * window.dilations[0];
    return at >= 0 && at < window.input[0] ? at : -1;
  }
  std::int64_t position = 0;
  std::int64_t stride = 1;
  for (std::size_t axis = axes; axis-- > 0;) {
    const std::int64_t at = output % window.output[axis] * window.strides[axis] - window.pads_begin[axis] +
                            tap % window.kernel[axis] * window.dilations[axis];
    if (at < 0 || at >= window.input[axis]) return -1;
    position += at * stride;
    stride *= window.input[axis];
    output /= window.output[axis];
    tap /= window.kernel[axis];
  }
  return position;
}

}  // namespace isonnx::kernels
