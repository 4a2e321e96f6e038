#pragma once

#include <isonnx/verify.hpp>

#include "lib/verify/draws.hpp"
#include "lib/verify/input_roles.hpp"

namespace isonnx::verification {

/// A tensor of one kind of values that are valid for `role`. Each `style` is another variety of the kind, such as
/// another magnitude; style 0 mixes them.
Tensor draw_tensor(DataType type, const Shape& shape, InputKind kind, Draws& draws, const InputRole& role = {},
                   size_t style = 0);

}  // namespace isonnx::verification
