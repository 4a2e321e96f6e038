#pragma once

#include "kernels/formula/elementwise.hpp"

namespace isonnx::kernels {

/// One step of a formula whose running value, the accumulator, stays in registers.
struct ChainLink {
  enum class Action : std::uint8_t {
    load,     ///< The accumulator becomes `operands[0]`.
    keep,     ///< It is stored in temporary `slot`.
    forward,  ///< It becomes `opcode(accumulator, operands...)`.
    reverse,  ///< It becomes `opcode(operands[0], accumulator)`.
    bound,    ///< It is clamped to two scalars that `can_clamp_quickly`.
  };

  /// The commonest links, told apart in one step. The other operand is one number, rows, or a temporary.
  enum class Shortcut : std::uint8_t {
    none,
    keep,
    bound,
    load_rows,
    add_number,
    add_rows,
    mul_number,
    mul_rows,
    mul_kept,
    div_number
  };

  Action action;
  Opcode opcode;
  /// Where `operands[0]` has no data, temporary `slot` stands for it.
  int slot;
  TileOperand operands[2];
  Shortcut shortcut = Shortcut::none;
};

/// The most temporaries of a chain.
inline constexpr int chain_temporaries = 8;

/// Whether a chain has the primitive. A ternary one takes the accumulator first, and no temporary.
constexpr bool can_chain(Opcode opcode) {
  return (opcode < Opcode::less && !reduces_rows(opcode) && opcode != Opcode::is_nan) || opcode == Opcode::fma;
}

/// Whether a comparison and a plain minimum give the bits of `Opcode::clamp` for these bounds.
inline bool can_clamp_quickly(float low, float high) {
  return !__builtin_isunordered(low, high) && !(low == 0 && __builtin_signbit(low)) && high != 0;
}

struct ChainKernels {
  /// Runs the links on each group of a few vectors, and stores the accumulator. `result` may be an operand.
  void (*run)(const ChainLink* links, int64_t count, const Tile& result);
};

ISONNX_DECLARE_KERNEL_TABLE(ChainKernels);

}  // namespace isonnx::kernels
