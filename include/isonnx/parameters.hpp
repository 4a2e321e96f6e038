#pragma once

// The parameters of common operators, read from a node as its operator reads them, whatever its opset. Each `of` throws
// for attributes that are not valid.

#include <isonnx/dim.hpp>
#include <isonnx/graph.hpp>
#include <optional>

namespace isonnx {

enum class AutoPad { not_set, valid, same_upper, same_lower };

/// The attributes that convolutions and pools share. An empty list stands for its default.
struct ISONNX_API WindowParams {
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

  /// All beginnings, then all ends, for the spatial sizes of an input and a kernel that `output_size` has accepted.
  Shape pads_for(std::span<const std::int64_t> input, std::span<const std::int64_t> kernel_sizes) const;
};

/// The attributes of MaxPool, AveragePool and LpPool. The kernel is never empty, and gives the number of spatial axes.
struct ISONNX_API PoolParams : WindowParams {
  /// Whether an average's divisor counts padding. It never counts what a window overhangs.
  bool count_include_pad = false;
  /// Whether MaxPool's Indices count the spatial axes from the first, as in Fortran.
  bool column_major = false;

  static PoolParams of(const Node& node);
};

enum class PadMode { constant, reflect, edge, wrap };

/// The parameters of Pad.
struct ISONNX_API PadParams {
  /// Nothing unless the pads, the axes and, in constant mode, the value are attributes or constants.
  static std::optional<PadParams> of(const Node& node);

  /// What is added before each of `rank` axes, then what is added after each. Throws if the pads do not fit the rank.
  Shape pads_for(std::size_t rank) const;

  /// The value as a number, with the sign of a zero; nothing for strings, complex numbers and floats of under 16 bits.
  std::optional<double> fill_number() const;

  PadMode mode = PadMode::constant;
  /// As in `pads_for`, but only for `axes`. Negative ones remove elements.
  Shape pads{};
  /// Nothing stands for all axes.
  std::optional<Shape> axes{};
  /// One element, or no tensor for the type's zero. Before opset 11 it is float32, whatever the data's type.
  Tensor value{};
};

/// The parameters of ArgMax and ArgMin.
struct ISONNX_API ArgParams {
  bool is_max = true;
  /// As written: it may be negative.
  std::int64_t axis = 0;
  bool keepdims = true;
  bool select_last_index = false;

  static ArgParams of(const Node& node);
};

/// The parameters of Softmax, LogSoftmax and Hardmax.
struct ISONNX_API SoftmaxParams {
  /// With the opset's default filled in. It may be negative.
  std::int64_t axis = -1;
  /// Before opset 13, all axes from `axis` on count as one.
  bool spans_trailing_axes = false;

  static SoftmaxParams of(const Node& node);

  /// The one axis, in [0, rank), that it works along; nothing if it spans several, or `axis` is out of range.
  std::optional<std::size_t> single_axis(std::size_t rank) const;
};

}  // namespace isonnx
