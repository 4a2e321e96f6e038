#pragma once

#include <isonnx/operator.hpp>
#include <isonnx/parameters.hpp>

#include "kernels/formula/reduction.hpp"

namespace isonnx::ops {

inline kernels::Contest contest_of(const ArgParams& params) {
  return {.smallest_wins = !params.is_max, .last_wins_ties = params.select_last_index};
}

/// The shape function of ArgMax and ArgMin.
void infer_arg(const ArgParams& params, InferContext& context);

}  // namespace isonnx::ops
