#pragma once

#include <isonnx/operator.hpp>
#include <isonnx/parameters.hpp>

#include "lib/ops/base/formula_context.hpp"

namespace isonnx::ops {

/// What becomes of a row's distances from its maximum.
enum class Normalizing : std::uint8_t {
  softmax,
  logarithm,
  /// As `softmax`, but a row of -inf gives zeros.
  attention,
};

/// The steps of Softmax along the rows of `x`, for a formula or for `TensorMath`.
template <class Math, class Rows>
Rows softmax_of_rows(const Math& f, const Rows& x, Normalizing kind) {
  // Attention's two bounds change no other row, since that has a power of 1.
  const auto bounded = [&](const Rows& value, float least) {
    return kind == Normalizing::attention ? f(Opcode::max, value, f.constant(least)) : value;
  };
  const Rows shifted = f(Opcode::sub, x, bounded(f(Opcode::row_max, x), std::numeric_limits<float>::lowest()));
  const Rows powers = f(Opcode::exp, shifted);
  const Rows sum = bounded(f(Opcode::row_sum, powers), 1);
  return kind == Normalizing::logarithm ? f(Opcode::sub, shifted, f(Opcode::log, sum)) : f(Opcode::div, powers, sum);
}

}  // namespace isonnx::ops
