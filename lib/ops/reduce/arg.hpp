#pragma once

#include <isonnx/operator.hpp>

#include "kernels/formula/reduction.hpp"

namespace isonnx::ops {

/// The parameters of ArgMax and ArgMin.
struct ArgParams {
  bool is_max = true;
  /// As written: it may be negative.
  std::int64_t axis = 0;
  bool keepdims = true;
  bool select_last_index = false;

  static ArgParams of(const Node& node);

  kernels::Contest contest() const { return {.smallest_wins = !is_max, .last_wins_ties = select_last_index}; }
};

/// The shape function of ArgMax and ArgMin.
void infer_arg(const ArgParams& params, InferContext& context);

}  // namespace isonnx::ops
