#pragma once

#include <isonnx/model.hpp>
#include <isonnx/options.hpp>

namespace isonnx::passes {

/// Replaces every call of a model-local function by its body, and drops the functions. The new nodes keep their
/// functions' opsets, so the result is fit to run but not always to save. Throws if a function is recursive, or if the
/// result would pass a limit.
void inline_functions(Model& model, const Limits& limits);

}  // namespace isonnx::passes
