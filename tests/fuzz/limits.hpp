#pragma once

#include <isonnx/options.hpp>

namespace isonnx::fuzz {

/// Tight, so that a try is short, and so that memory which escapes the budget stands out.
inline constexpr Limits limits = {.nodes = 2000, .memory = 4 << 20};

}  // namespace isonnx::fuzz
