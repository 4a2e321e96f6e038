#pragma once

#include "lib/ops/arguments.hpp"

namespace isonnx::ops {

/// Of Gather and GatherElements.
struct GatherParams {
  static GatherParams of(const Node& node) { return {node.get<int64_t>("axis", 0)}; }

  /// It may be negative.
  int64_t axis = 0;
};

}  // namespace isonnx::ops
