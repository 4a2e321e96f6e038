#pragma once

#include "tools/files.hpp"

namespace isonnx::tool {

/// The inputs that one `--input` gives. `word` is `NAME=FILE`, or `FILE` alone where that leaves no doubt.
Inputs read_feed(const std::string& word, const std::vector<Port>& ports, const Limits& limits, Files& files);

}  // namespace isonnx::tool
