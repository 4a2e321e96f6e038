#pragma once

#include "tools/files.hpp"

namespace isonnx::tool {

/// The inputs that one `--input` gives. `word` is `NAME=FILE`, or `FILE` alone where that leaves no doubt.
Inputs read_feed(const std::string& word, const std::vector<Port>& ports, const Limits& limits, Files& files);

/// The samples that one `--inputs` gives: the folder's own data set, or else those in it and its .npz and .npy files,
/// in the order of their names and the numbers in them. Throws if it has none, and the model needs inputs.
std::vector<Inputs> read_sample_folder(const std::string& folder, const std::vector<Port>& ports, const Limits& limits,
                                       Files& files);

}  // namespace isonnx::tool
