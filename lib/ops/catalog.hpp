#pragma once

// Each source file of operators adds its definitions to a registry through one of these.

#include <isonnx/operator.hpp>

namespace isonnx::ops {

void define_constant(OperatorRegistry& registry);

}  // namespace isonnx::ops
