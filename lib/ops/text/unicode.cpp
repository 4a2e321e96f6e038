#include "lib/ops/text/unicode.hpp"

#include <utf8proc.h>

#include "lib/ops/base/arguments.hpp"

namespace isonnx::ops {
namespace {

struct Character {
  utf8proc_int32_t code;
  std::size_t end;
};

Character character_at(std::string_view text, std::size_t at) {
  utf8proc_int32_t code = 0;
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  const utf8proc_ssize_t length = utf8proc_iterate(bytes + at, static_cast<utf8proc_ssize_t>(text.size() - at), &code);
  require(length > 0, "a string is not valid UTF-8 at byte ", at);
  return {code, at + static_cast<std::size_t>(length)};
}

std::string in_case(std::string_view text, utf8proc_int32_t (*change)(utf8proc_int32_t)) {
  std::string result;
  for (Character each = {0, 0}; each.end < text.size();) {
    each = character_at(text, each.end);
    utf8proc_uint8_t bytes[4];
    // utf8proc alone takes the sharp s to its rare capital, which Unicode's one-to-one mapping does not.
    result.append(bytes, bytes + utf8proc_encode_char(each.code == U'\xdf' ? each.code : change(each.code), bytes));
  }
  return result;
}

}  // namespace

void require_utf8(std::string_view text) { character_count(text); }

std::int64_t character_count(std::string_view text) {
  std::int64_t count = 0;
  for (std::size_t at = 0; at < text.size(); at = after_character(text, at)) ++count;
  return count;
}

std::size_t after_character(std::string_view text, std::size_t at) { return character_at(text, at).end; }

std::string to_lower(std::string_view text) { return in_case(text, utf8proc_tolower); }
std::string to_upper(std::string_view text) { return in_case(text, utf8proc_toupper); }

}  // namespace isonnx::ops
