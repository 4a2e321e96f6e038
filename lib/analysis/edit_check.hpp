#pragma once

#include <isonnx/facts.hpp>
#include <isonnx/operator.hpp>

namespace isonnx::ops {

/// Holds what one rewrite has touched to the rules of `validate`, and each value to the type and shape that it had.
void check_edits(const Edits& edits, Analysis& analysis, const OperatorRegistry& operators,
                 FunctionRef<bool(const Node&)> calls_a_function);

}  // namespace isonnx::ops
