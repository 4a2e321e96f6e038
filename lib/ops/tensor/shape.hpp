#pragma once

#include <algorithm>

#include "lib/ops/base/arguments.hpp"

namespace isonnx::ops {

/// Of the Shape operator.
struct ShapeParams {
  static ShapeParams of(const Node& node) {
    return node.opset < 15 ? ShapeParams()
                           : ShapeParams{node.get<int64_t>("start", 0), node.get<int64_t>("end", INT64_MAX)};
  }

  /// The axes that it reports: from the first up to, not including, the second.
  std::pair<size_t, size_t> axes(size_t rank) const {
    const auto clamp = [count = static_cast<int64_t>(rank)](int64_t axis) {
      return static_cast<size_t>(std::clamp<int64_t>(axis < 0 ? axis + count : axis, 0, count));
    };
    return {clamp(start), std::max(clamp(start), clamp(end))};
  }

  int64_t start = 0;
  int64_t end = INT64_MAX;
};

}  // namespace isonnx::ops
