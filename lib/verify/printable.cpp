#include <cstdio>
#include <isonnx/printable.hpp>

#include "lib/io/utf8.hpp"

namespace isonnx {
namespace {

bool is_harmless(char32_t letter) {
  const bool changes_layout = (letter >= 0x2028 && letter <= 0x202e) || (letter >= 0x2066 && letter <= 0x2069);
  return letter >= ' ' && (letter < 0x7f || letter >= 0xa0) && !changes_layout;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    std::string_view rest = text;
    if (is_harmless(io::take_character(rest).value_or(0))) {
      result += text.substr(0, text.size() - rest.size());
      text = rest;
      continue;
    }
    char escape[8];
    std::snprintf(escape, sizeof escape, "\\x%02x", static_cast<unsigned char>(text.front()));
    result += escape;
    text.remove_prefix(1);
  }
  return result;
}

}  // namespace isonnx
