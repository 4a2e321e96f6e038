#pragma once

#include "lib/ops/base/arguments.hpp"

namespace isonnx::ops {

struct ConcatParams {
  static ConcatParams of(const Node& node) {
    return {node.opset < 4 ? node.get<int64_t>("axis", 1) : node.get<int64_t>("axis")};
  }

  /// It may be negative.
  int64_t axis = 0;
};

/// The Concat of tensors, inside the step of `context`. Throws unless they fit.
Tensor concatenated(const ComputeContext& context, const std::vector<Tensor>& parts, int64_t axis);

struct SplitParams {
  static SplitParams of(const Node& node);

  /// The size of each part of an axis of `size`, where `sizes` is not given. Throws if it cannot be split so.
  Dims even_sizes(const Dim& size) const;

  /// It may be negative.
  int64_t axis = 0;
  IntsArgument sizes;
  size_t parts = 0;
  /// Whether, without `sizes`, the parts need not be equal: the last ones then get what is left.
  bool may_be_uneven = false;
};

}  // namespace isonnx::ops
