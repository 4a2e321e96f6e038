#pragma once

#include <isonnx/model.hpp>

namespace isonnx::verification {

/// Null if there is none.
Value* port_named(const std::vector<Value*>& ports, const std::string& name);

/// A copy of `b` that takes the inputs of `a`, and gives its outputs in the same order. They are paired by name, or
/// else by position. Throws if they cannot be.
Model with_ports_of(const Model& a, Model b);

}  // namespace isonnx::verification
