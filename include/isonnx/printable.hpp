#pragma once

#include <isonnx/export.hpp>
#include <string>
#include <string_view>

namespace isonnx {

/// `text` with control characters, direction overrides and bytes that are not UTF-8 written as `\xNN`. A model's names
/// may hold any bytes, and in this form they can neither start a line nor drive a terminal.
ISONNX_API std::string printable(std::string_view text);

}  // namespace isonnx
