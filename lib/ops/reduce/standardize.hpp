#pragma once

#include "lib/ops/base/arguments.hpp"
#include "lib/ops/base/formula_context.hpp"

namespace isonnx::ops {

/// The output is like the input, which has floats over a batch axis, a channel axis and any others.
inline void infer_like_image(InferContext& context) {
  require_type(context, 0, is_real_type);
  context.set_output(0, common_type(context), context.input(0).shape);
  if (context.has_shape(0))
    require(context.shape(0).size() >= 2, "input 0 needs a batch and a channel axis, got shape ", context.shape(0));
}

template <class Rows>
struct RowStatistics {
  /// Absent unless the rows are centered.
  Rows mean;
  /// The rows less that mean, and the mean of their squares.
  Rows centered;
  Rows variance;
};

/// For a formula or for `TensorMath`. Each step rounds as in the decomposed form that exporters write.
template <class Math, class Rows>
RowStatistics<Rows> statistics_of_rows(const Math& f, const Rows& x, bool centers = true) {
  const auto mean_of = [&](const Rows& rows) {
    return f(Opcode::div, f(Opcode::row_sum, rows), f(Opcode::row_length, rows));
  };
  const Rows mean = centers ? mean_of(x) : Rows();
  const Rows centered = centers ? f(Opcode::sub, x, mean) : x;
  return {mean, centered, mean_of(f(Opcode::mul, centered, centered))};
}

template <class Math, class Rows>
Rows deviation_of(const Math& f, const RowStatistics<Rows>& statistics, float epsilon) {
  return f(Opcode::sqrt, f(Opcode::add, statistics.variance, f.constant(epsilon)));
}

/// The rows with a mean of 0, if they are centered, and a deviation of 1.
template <class Math, class Rows>
Rows standardized(const Math& f, const Rows& x, float epsilon, bool centers = true) {
  const RowStatistics<Rows> statistics = statistics_of_rows(f, x, centers);
  return f(Opcode::div, statistics.centered, deviation_of(f, statistics, epsilon));
}

}  // namespace isonnx::ops
