#include "lib/ops/text/unicode.hpp"

#include <bit>

#include "lib/ops/arguments.hpp"

namespace isonnx::ops {
namespace {

// Every `step`-th code point from `first` to `last` is a capital, whose small letter is at the same distance from
// `first_small`.
struct Capitals {
  char32_t first;
  char32_t last;
  char32_t step;
  char32_t first_small;
};

constexpr Capitals capitals[] = {
    // Latin
    {'A', 'Z', 1, 'a'},
    {0xc0, 0xd6, 1, 0xe0},
    {0xd8, 0xde, 1, 0xf8},
    {0x100, 0x12e, 2, 0x101},
    {0x132, 0x136, 2, 0x133},
    {0x139, 0x147, 2, 0x13a},
    {0x14a, 0x176, 2, 0x14b},
    {0x178, 0x178, 1, 0xff},
    {0x179, 0x17d, 2, 0x17a},
    {0x18f, 0x18f, 1, 0x259},
    {0x1a0, 0x1a4, 2, 0x1a1},
    {0x1af, 0x1af, 1, 0x1b0},
    {0x1cd, 0x1db, 2, 0x1ce},
    {0x1de, 0x1ee, 2, 0x1df},
    {0x1f8, 0x21e, 2, 0x1f9},
    {0x222, 0x232, 2, 0x223},
    {0x1e00, 0x1e94, 2, 0x1e01},
    {0x1ea0, 0x1efe, 2, 0x1ea1},
    {0xff21, 0xff3a, 1, 0xff41},
    // Greek; the second entry for sigma gives the final form its capital
    {0x386, 0x386, 1, 0x3ac},
    {0x388, 0x38a, 1, 0x3ad},
    {0x38c, 0x38c, 1, 0x3cc},
    {0x38e, 0x38f, 1, 0x3cd},
    {0x391, 0x3a1, 1, 0x3b1},
    {0x3a3, 0x3ab, 1, 0x3c3},
    {0x3a3, 0x3a3, 1, 0x3c2},
    // Cyrillic and Armenian
    {0x400, 0x40f, 1, 0x450},
    {0x410, 0x42f, 1, 0x430},
    {0x460, 0x480, 2, 0x461},
    {0x48a, 0x4be, 2, 0x48b},
    {0x4c1, 0x4cd, 2, 0x4c2},
    {0x4d0, 0x52e, 2, 0x4d1},
    {0x531, 0x556, 1, 0x561}};

char32_t change_case(char32_t letter, char32_t Capitals::* from, char32_t Capitals::* to) {
  for (const Capitals& run : capitals) {
    const char32_t distance = letter - run.*from;
    if (distance <= run.last - run.first && distance % run.step == 0) return run.*to + distance;
  }
  return letter;
}

// The first code point that takes 1, 2, 3 and 4 bytes.
constexpr char32_t first_of_length[] = {0, 0x80, 0x800, 0x10000};

}  // namespace

std::u32string decode_utf8(std::string_view text) {
  std::u32string decoded;
  for (size_t at = 0; at < text.size();) {
    const auto lead = static_cast<unsigned char>(text[at]);
    const int ones = std::countl_one(lead);
    const size_t length = ones == 0 ? 1 : static_cast<size_t>(ones);
    bool is_valid = ones != 1 && length <= 4 && length <= text.size() - at;
    char32_t code = lead & (0xffU >> ones);
    for (size_t i = 1; is_valid && i < length; ++i) {
      const auto next = static_cast<unsigned char>(text[at + i]);
      is_valid = next >> 6 == 2;
      code = code << 6 | (next & 0x3fU);
    }
    require(is_valid && code >= first_of_length[length - 1] && code <= last_code_point && code >> 11 != 0xd800 >> 11,
            "a string is not valid UTF-8 at byte ", at);
    decoded += code;
    at += length;
  }
  return decoded;
}

std::string encode_utf8(std::u32string_view text) {
  std::string encoded;
  for (const char32_t code : text) {
    int tail = 3;
    while (code < first_of_length[tail]) --tail;
    encoded += static_cast<char>(tail == 0 ? code : 0xff80U >> tail | code >> 6 * tail);
    while (tail-- > 0) encoded += static_cast<char>(0x80 | (code >> 6 * tail & 0x3f));
  }
  return encoded;
}

char32_t to_lower(char32_t letter) { return change_case(letter, &Capitals::first, &Capitals::first_small); }
char32_t to_upper(char32_t letter) { return change_case(letter, &Capitals::first_small, &Capitals::first); }

}  // namespace isonnx::ops
