#pragma once

#include <isonnx/operator.hpp>

namespace isonnx::ops {

/// The parameters of Softmax, LogSoftmax and Hardmax.
struct SoftmaxParams {
  /// With the opset's default filled in. It may be negative.
  std::int64_t axis = -1;
  /// Before opset 13, all axes from `axis` on count as one.
  bool spans_trailing_axes = false;

  static SoftmaxParams of(const Node& node);

  /// The one axis, in [0, rank), that it works along; nothing if it spans several, or `axis` is out of range.
  std::optional<std::size_t> single_axis(std::size_t rank) const;
};

}  // namespace isonnx::ops
