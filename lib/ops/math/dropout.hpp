#pragma once

#include <isonnx/graph.hpp>
#include <optional>

namespace isonnx::ops {

/// The parameters of a Dropout. From opset 12 on they are inputs, and unknown unless those are constant or omitted.
struct DropoutParams {
  std::optional<bool> is_training{};
  std::optional<double> ratio{};
  /// Before opset 10 the mask has the type of the data.
  bool has_bool_mask = true;

  /// Whether the output is proved to be the input, with a mask of ones.
  bool drops_nothing() const { return is_training == false || ratio == 0.0; }

  static DropoutParams of(const Node& node);
};

}  // namespace isonnx::ops
