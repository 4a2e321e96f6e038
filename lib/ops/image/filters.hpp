#pragma once

// The weight of a sample at some distance from the point that is interpolated.

#include <algorithm>
#include <cmath>

namespace isonnx::ops {

inline double linear_weight(double distance) { return std::max(0.0, 1 - std::abs(distance)); }

/// Keys' cubic convolution, whose slope at distance 1 is `a`.
inline double cubic_weight(double distance, double a) {
  const double x = std::abs(distance);
  if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
}

}  // namespace isonnx::ops
