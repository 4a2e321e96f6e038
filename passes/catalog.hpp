#pragma once

// Each built-in pass is made by a function of its name, in a file of its name.

#include <isonnx/pass.hpp>

namespace isonnx::passes {

Pass eliminate_deadend();

/// The passes that run unless others are named, in the order in which they are tried.
std::vector<Pass> default_pipeline();

}  // namespace isonnx::passes
