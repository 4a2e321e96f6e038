#pragma once

// The reductions that operators are built from, for every number type, in the orders of docs/numerics.md.

#include <isonnx/operator.hpp>
#include <limits>

#include "kernels/formula/reduction.hpp"
#include "lib/ops/math/scalar_arithmetic.hpp"

namespace isonnx::ops {

using kernels::Lines;

/// The lines that run over the axes from `first` up to, not including, `last`.
inline Lines lines_over(const Shape& shape, std::size_t first, std::size_t last) {
  return {shape.count(0, first), shape.count(first, last), shape.count(last, shape.size())};
}

/// The lines over the spatial axes of a channels-last shape.
inline Lines channels_last_planes(const Shape& shape) { return lines_over(shape, 1, shape.size() - 1); }

enum class Reduction { sum, mean, product, max, min };

/// Reduces each line of `x` into `y`, which has its type and an element per line.
void reduce_lines(const ComputeContext& context, Reduction reduction, const Tensor& x, const Lines& lines, Tensor& y);

/// The same without a copy, for a float32 sum or mean that keeps some axes in the middle. False if it is not one.
/// `is_reduced` has a 1 for each axis that goes.
bool reduce_to_channels(const ComputeContext& context, Reduction reduction, const Tensor& x, const Shape& is_reduced,
                        Tensor& y);

/// Writes the index of each line's winner. The lines must not be empty.
void search_lines(const ComputeContext& context, kernels::Contest contest, const Tensor& x, const Lines& lines,
                  std::int64_t* y);

/// `|x|^p`, the terms of a p-norm. For integers `p` is 1 or 2.
Tensor absolute_powers(const ComputeContext& context, const Tensor& x, double p);

/// Replaces each float by its `p`th root.
void take_roots(const ComputeContext& context, Tensor& sums, double p);

/// The p-norm of each line of floats.
void norm_of_lines(const ComputeContext& context, const Tensor& x, const Lines& lines, double p, Tensor& y);

/// The maximum of no values.
template <class T>
constexpr T least_value() {
  using Limits = std::numeric_limits<T>;
  return Limits::has_infinity ? static_cast<T>(-Limits::infinity()) : Limits::lowest();
}

/// The minimum of no values.
template <class T>
constexpr T greatest_value() {
  using Limits = std::numeric_limits<T>;
  return Limits::has_infinity ? Limits::infinity() : Limits::max();
}

}  // namespace isonnx::ops
