#pragma once

#include "lib/lower/lowering.hpp"

namespace isonnx::lower {

/// An operator that is one primitive of a formula, on float32 inputs that broadcast.
std::unique_ptr<Operator> make_primitive(kernels::Opcode opcode);

/// Adds a node that rounds a float32 value to the nearest of float16 or bfloat16, and leaves it float32.
Value* add_rounding(Value* value, DataType half, Lowering& lowering);

/// Whether it is such a node.
bool is_rounding(const Node* node);

}  // namespace isonnx::lower
