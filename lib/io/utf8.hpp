#pragma once

// UTF-8 by the standard library's converter.

#include <locale>
#include <optional>
#include <string>
#include <string_view>

namespace isonnx::io {

inline const auto& utf8_converter() {
  return std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic());
}

/// The character that starts `text`, which it removes from there. If the first bytes are none, it leaves them.
inline std::optional<char32_t> take_character(std::string_view& text) {
  std::mbstate_t state{};
  const auto* const first = reinterpret_cast<const char8_t*>(text.data());
  const char8_t* next = first;
  char32_t letter = 0;
  char32_t* written = &letter;
  utf8_converter().in(state, first, first + text.size(), next, &letter, &letter + 1, written);
  if (written == &letter || (letter >= 0xd800 && letter <= 0xdfff)) return std::nullopt;
  text.remove_prefix(static_cast<std::size_t>(next - first));
  return letter;
}

/// Returns false, and appends nothing, if `letter` is no character.
inline bool append_character(std::string& text, char32_t letter) {
  std::mbstate_t state{};
  const char32_t* next = &letter;
  char8_t bytes[4];
  char8_t* end = bytes;
  utf8_converter().out(state, &letter, &letter + 1, next, bytes, bytes + 4, end);
  text.append(bytes, end);
  return end != bytes;
}

}  // namespace isonnx::io
