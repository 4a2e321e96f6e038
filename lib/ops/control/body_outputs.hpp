#pragma once

#include <isonnx/model.hpp>
#include <isonnx/operator.hpp>

namespace isonnx::ops {

/// After no iterations, only the declarations of a body's outputs give the results a type and a shape. This fills in
/// by inference what they leave open, and changes nothing that they state.
void complete_body_outputs(Model& model, const OperatorRegistry& operators);

}  // namespace isonnx::ops
