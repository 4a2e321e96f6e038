#pragma once

#include <cstdint>

#include "kernels/kernel_table.hpp"

namespace isonnx::kernels {

/// The primitives that formulas are made of. A truth value is 1 or 0.
enum class Opcode : std::uint8_t {
  // One operand.
  copy,
  neg,
  abs,
  sqrt,
  floor,
  ceil,
  round,
  relu,
  as_float16,   ///< The nearest float16.
  as_bfloat16,  ///< The nearest bfloat16.
  is_nan,
  exp,
  log,
  tanh,
  erf,
  sigmoid,
  swish,  ///< a * sigmoid(a)
  // One operand. On float32, these are computed in float64 and rounded once.
  expm1,
  log1p,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  asinh,
  acosh,
  atanh,
  // One operand, and one result per row.
  row_sum,
  row_square_sum,
  row_max,
  row_length,
  // Two operands.
  add,
  sub,
  mul,
  div,
  max,
  min,
  leaky,  ///< a < 0 ? b * a : a
  less,
  less_equal,
  equal,
  exp_below,  ///< exp(a - b), where a is not above b
  pow,        ///< C's, computed in float64 and rounded once
  // Three operands.
  fma,     ///< a * b + c
  select,  ///< a != 0 ? b : c
  clamp,   ///< min(max(a, b), c)
};

constexpr int operand_count(Opcode opcode) { return opcode < Opcode::add ? 1 : opcode < Opcode::fma ? 2 : 3; }
constexpr bool works_in_double(Opcode opcode) {
  return (opcode >= Opcode::expm1 && opcode <= Opcode::atanh) || opcode == Opcode::pow;
}
constexpr bool reduces_rows(Opcode opcode) { return opcode >= Opcode::row_sum && opcode < Opcode::add; }

/// Rows of floats to read.
struct TileOperand {
  const float* data;
  int64_t row_stride;
  /// Whether each row is one value, which stands for all of its columns.
  bool repeats;
};

/// Rows of floats to write.
struct Tile {
  float* data;
  int64_t row_stride;
  int64_t rows;
  int64_t columns;
};

/// Consecutive doubles to read.
struct DoubleOperand {
  const double* data;
  /// Whether it is one value, which stands for all.
  bool repeats;
};

struct ElementwiseKernels {
  /// Applies a primitive to a tile, which may be one of the operands. A row reduction reads `result.columns` values of
  /// an operand that does not repeat, and writes one per row.
  void (*apply)(Opcode opcode, const TileOperand* operands, const Tile& result);
  /// Applies a primitive that is no row reduction to `count` doubles. `result` may be one of the operands.
  void (*apply_to_doubles)(Opcode opcode, const DoubleOperand* operands, double* result, int64_t count);
};

ISONNX_DECLARE_KERNEL_TABLE(ElementwiseKernels);

}  // namespace isonnx::kernels
