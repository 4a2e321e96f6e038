#pragma once

#include "lib/ops/base/arguments.hpp"

namespace isonnx::ops {

struct TransposeParams {
  /// Throws unless `perm` is a permutation.
  static TransposeParams of(const Node& node);

  /// For each axis of the output, the input's. Throws if `perm` does not fit the rank.
  Shape permutation(size_t rank) const;

  /// Without negative axes. Empty if the node gives none, which reverses the axes.
  Shape perm;
};

}  // namespace isonnx::ops
