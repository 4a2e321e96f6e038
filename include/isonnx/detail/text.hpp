#pragma once

#include <charconv>
#include <concepts>
#include <string>
#include <string_view>

namespace isonnx {
namespace detail {

template <class T>
void append(std::string& text, const T& part) {
  if constexpr (std::convertible_to<T, std::string_view>) {
    text += std::string_view(part);
  } else if constexpr (std::same_as<T, char>) {
    text += part;
  } else if constexpr (std::floating_point<T>) {
    char digits[32];
    text.append(digits, std::to_chars(digits, digits + sizeof digits, part).ptr);
  } else if constexpr (std::integral<T>) {
    text += std::to_string(part);
  } else if constexpr (requires { part.begin(); }) {
    const char* separator = "";
    text += '[';
    for (const auto& element : part) {
      text += separator;
      append(text, element);
      separator = ", ";
    }
    text += ']';
  } else {
    text += to_string(part);
  }
}

}  // namespace detail

/// Joins strings, numbers, ranges (as `[1, 2]`) and anything that has a `to_string`.
template <class... Parts>
std::string join_text(const Parts&... parts) {
  std::string text;
  (detail::append(text, parts), ...);
  return text;
}

}  // namespace isonnx
