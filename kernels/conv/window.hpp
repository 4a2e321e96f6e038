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

}  // namespace isonnx::kernels
