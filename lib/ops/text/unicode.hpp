#pragma once

// UTF-8 and letter case, the same in every locale.

#include <string>
#include <string_view>

namespace isonnx::ops {

inline constexpr char32_t last_code_point = 0x10ffff;

/// The code points of `text`. Throws unless it is well-formed UTF-8.
std::u32string decode_utf8(std::string_view text);
std::string encode_utf8(std::u32string_view text);

/// The other case of a Latin, Greek, Cyrillic or Armenian letter that has it as one code point; else the same.
char32_t to_lower(char32_t letter);
char32_t to_upper(char32_t letter);

}  // namespace isonnx::ops
