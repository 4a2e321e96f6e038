#pragma once

#include <string_view>

#include "lib/io/source.hpp"

namespace isonnx::io {

/// For a file that could not be read: what it seems to be, and what to do about that. Empty if nothing is recognized.
std::string_view mistaken_kind(Source& source);

}  // namespace isonnx::io
