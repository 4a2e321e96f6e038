#pragma once

#include <isonnx/operator.hpp>

#include "kernels/conv/window.hpp"

namespace isonnx::ops {

enum class AutoPad { not_set, valid, same_upper, same_lower };

/// The attributes that convolutions and pools share. An empty list stands for its default.
struct WindowParams {
  Shape kernel;
  Shape strides;
  Shape dilations;
  /// All beginnings, then all ends. Empty unless `auto_pad` is `not_set`.
  Shape pads;
  AutoPad auto_pad = AutoPad::not_set;
  bool ceil_mode = false;
  /// Whether a window may be wider than the padded input, as a pool's may.
  bool may_exceed_input = false;

  /// Which of the attributes the operator has, at the node's opset.
  struct Has {
    bool dilations;
    bool auto_pad;
    bool ceil_mode;
  };

  /// By default, those of Conv.
  static WindowParams of(const Node& node, Has has = {.dilations = true, .auto_pad = true, .ceil_mode = false});

  std::int64_t stride(std::size_t axis) const { return strides.empty() ? 1 : strides[axis]; }
  std::int64_t dilation(std::size_t axis) const { return dilations.empty() ? 1 : dilations[axis]; }
  std::int64_t pad_begin(std::size_t axis) const { return pads.empty() ? 0 : pads[axis]; }
  std::int64_t pad_end(std::size_t axis) const { return pads.empty() ? 0 : pads[pads.size() / 2 + axis]; }
  /// Whether the padding depends on the input's size.
  bool pads_automatically() const { return auto_pad == AutoPad::same_upper || auto_pad == AutoPad::same_lower; }
  /// Whether there may be any padding.
  bool is_padded() const;

  /// Throws unless the lists fit this many spatial axes.
  void check_rank(std::size_t spatial_rank) const;

  /// The output's size along a spatial axis. Throws if the window is too wide for the padded input.
  Dim output_size(std::size_t axis, const Dim& input, const Dim& kernel_size) const;

  /// The geometry for the spatial sizes of an input and a kernel that `output_size` has accepted.
  kernels::Window resolve(std::span<const std::int64_t> input, std::span<const std::int64_t> kernel_sizes) const;
};

}  // namespace isonnx::ops
