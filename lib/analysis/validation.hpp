#pragma once

#include <isonnx/model.hpp>
#include <isonnx/options.hpp>

namespace isonnx::ops {

/// The part of `validate` that needs no operators: values are defined before they are read, functions are called with
/// what they take and never by themselves, and nesting, ranks and the nodes after inlining keep to `limits`.
void check_structure(const Model& model, const Limits& limits);

}  // namespace isonnx::ops
