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
  const Rows top = bounded(f(Opcode::row_max, x), std::numeric_limits<float>::lowest());
  const Rows shifted = f(Opcode::sub, x, top);
  const Rows powers = f(Opcode::exp, shifted);
  const Rows sum = bounded(f(Opcode::row_sum, powers), 1);
  if (kind != Normalizing::logarithm) return f(Opcode::div, powers, sum);
  const Rows logarithm = f(Opcode::log, sum);
  // For a formula, subtracting again takes less time than storing the differences.
  return f(Opcode::sub, std::is_same_v<Rows, Term> ? f(Opcode::sub, x, top) : shifted, logarithm);
}

}  // namespace isonnx::ops
