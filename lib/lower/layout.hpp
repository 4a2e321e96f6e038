#pragma once

#include "lib/lower/lowering.hpp"

namespace isonnx::lower {

/// A value as `Transpose(source, perm)`.
struct TransposedValue {
  Value* source;
  Shape perm;
};

/// Nothing unless a Transpose of known rank makes the value.
std::optional<TransposedValue> as_transposed(const Value* value, Lowering& lowering);

/// `Transpose(value, perm)`: folded into a constant or into another Transpose where it can be. A value of lower rank
/// first gets leading axes of size 1. The value's rank must be known.
Value* transposed(Value* value, const Shape& perm, Lowering& lowering);

/// For a node that has been edited to give `Transpose(output, perm)` in place of each output: puts the Transposes that
/// undo this between it and its readers.
void restore_layout(Node& node, const Shape& perm, Lowering& lowering);

}  // namespace isonnx::lower
