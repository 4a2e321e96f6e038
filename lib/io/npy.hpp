#pragma once

#include "lib/io/source.hpp"

namespace isonnx::io {

/// Whether `source` starts as a NumPy .npy file does.
bool is_npy(Source& source);

/// Reads versions 1 to 3, in either byte order and either axis order.
Tensor read_npy(Source& source, const Limits& limits);

}  // namespace isonnx::io
