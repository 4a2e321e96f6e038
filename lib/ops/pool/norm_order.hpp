#pragma once

#include "lib/ops/base/arguments.hpp"

namespace isonnx::ops {

/// The attribute `p` of LpPool and GlobalLpPool, which is a float in opset 1.
inline double read_norm_order(const Node& node) {
  const double p = node.opset < 2 ? node.get<float>("p", 2) : static_cast<double>(node.get<int64_t>("p", 2));
  require_valid(p > 0, "attribute 'p' must be positive, got ", p);
  return p;
}

}  // namespace isonnx::ops
