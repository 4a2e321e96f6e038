#pragma once

// Each source file of operators adds its definitions to a registry through one of these.

#include <isonnx/operator.hpp>

namespace isonnx::ops {

void define_constant(OperatorRegistry& registry);
void define_grid(OperatorRegistry& registry);
void define_non_max_suppression(OperatorRegistry& registry);
void define_resize(OperatorRegistry& registry);
void define_roi_pooling(OperatorRegistry& registry);

}  // namespace isonnx::ops
