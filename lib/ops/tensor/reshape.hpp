#pragma once

#include "lib/ops/base/arguments.hpp"

namespace isonnx::ops {

struct ReshapeParams {
  static ReshapeParams of(const Node& node) {
    return {IntsArgument(node, "shape", 1, 5), node.opset >= 14 && node.get<int64_t>("allowzero", 0) != 0};
  }

  IntsArgument shape;
  /// Whether a 0 in `shape` is a size. Otherwise it stands for the input's size on that axis.
  bool allow_zero = false;
};

struct FlattenParams {
  static FlattenParams of(const Node& node) { return {node.get<int64_t>("axis", 1)}; }

  /// How many leading axes make up the output's first one. Throws if `axis` does not fit the rank.
  size_t leading_axes(size_t rank) const {
    return axis == static_cast<int64_t>(rank) ? rank : normalize_axis(axis, rank);
  }

  int64_t axis = 1;
};

/// Of Squeeze and Unsqueeze.
struct SqueezeParams {
  static SqueezeParams of(const Node& node) {
    const IntsArgument axes(node, "axes", 1, 13);
    const bool has_axes = node.opset >= 13 ? axes.is_given() : !node.get<Attribute::Ints>("axes", {}).empty();
    return {axes, node.is("Squeeze") && !has_axes};
  }

  /// Axes of Squeeze's input, or of Unsqueeze's output. They may be negative.
  IntsArgument axes;
  /// Whether this is a Squeeze that names no axes, and so removes every one of size 1.
  bool squeezes_all = false;
};

/// The shape that Reshape makes of `input`, which is null if its rank is unknown. Throws if `target` cannot fit it.
Dims reshaped_dims(const Dims* input, const Dims& target, bool allow_zero);

}  // namespace isonnx::ops
