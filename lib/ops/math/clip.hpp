#pragma once

#include <isonnx/graph.hpp>
#include <optional>

namespace isonnx::ops {

/// The bounds of a Clip, which is `minimum(maximum(x, low), high)`.
struct ClipParams {
  /// From opset 11 on the bounds are inputs 1 and 2, and an omitted one is infinite. Before, they are the attributes
  /// `min` and `max`, and from opset 6 on a missing one is the largest finite float32.
  bool has_bound_inputs = false;
  /// Nothing where the bound is not a constant, or is an integer that a double cannot hold.
  std::optional<double> low{};
  std::optional<double> high{};

  static ClipParams of(const Node& node);
};

}  // namespace isonnx::ops
