#pragma once

#include "lib/ops/base/window.hpp"

namespace isonnx::ops {

/// The attributes of MaxPool, AveragePool and LpPool. The kernel is never empty, and gives the number of spatial axes.
struct PoolParams : WindowParams {
  /// Whether an average's divisor counts padding. It never counts what a window overhangs.
  bool count_include_pad = false;
  /// Whether MaxPool's Indices count the spatial axes from the first, as in Fortran.
  bool column_major = false;

  static PoolParams of(const Node& node);
};

}  // namespace isonnx::ops
