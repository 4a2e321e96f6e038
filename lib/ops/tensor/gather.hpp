#pragma once

#include "lib/ops/base/arguments.hpp"

namespace isonnx::ops {

/// Of Gather and GatherElements.
struct GatherParams {
  static GatherParams of(const Node& node) { return {node.get<int64_t>("axis", 0)}; }

  /// It may be negative.
  int64_t axis = 0;
};

/// Fills `output` with the positions `picks` of an axis of `data`. They must be in range, and may count from the end.
void gather_along(const ComputeContext& context, const Tensor& data, size_t axis, std::span<const int64_t> picks,
                  Tensor& output);

/// For a Gather of the rows of a matrix. It adopts that matrix as the packed weights whose columns those rows are.
std::unique_ptr<Operator> make_gather_from_panels(const Node& node);

}  // namespace isonnx::ops
