#pragma once

// UTF-8 and letter case, the same in every locale.

#include <cstdint>
#include <string>
#include <string_view>

namespace isonnx::ops {

/// Throws unless `text` is well-formed UTF-8.
void require_utf8(std::string_view text);

/// The characters of well-formed text, and the byte after the one that starts at `at`.
std::int64_t character_count(std::string_view text);
std::size_t after_character(std::string_view text, std::size_t at);

/// Each character in its other case, where that is one character. They throw unless `text` is well-formed.
std::string to_lower(std::string_view text);
std::string to_upper(std::string_view text);

}  // namespace isonnx::ops
