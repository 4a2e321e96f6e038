#pragma once

#include "kernels/formula/formula.hpp"
#include "lib/lower/lowering.hpp"

namespace isonnx::lower {

/// How a node can be part of a formula.
enum class Fusibility : std::uint8_t {
  none,
  elementwise,
  /// It reduces along the last axis of input 0.
  rowwise,
};

/// Whether the node is a formula of float32, float16, bfloat16 and bool values of known rank.
Fusibility fusibility(const Node& node, Lowering& lowering);

/// Writes such a node into `formula`. `term_of` is asked for the inputs that are not scalar constants.
std::optional<kernels::Term> express(const Node& node, kernels::Formula& formula,
                                     FunctionRef<kernels::Term(Value*)> term_of, Lowering& lowering);

}  // namespace isonnx::lower
