#include "lib/ops/text/regex.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "lib/ops/arguments.hpp"
#include "lib/ops/text/unicode.hpp"

namespace isonnx::ops {
namespace {

using Kind = Regex::Instruction::Kind;
using Ranges = std::vector<Regex::CodeRange>;
// Jumps are relative, so a piece of program can be moved and copied.
using Code = std::vector<Regex::Instruction>;

constexpr int deepest_nesting = 100;
constexpr int most_repeats = 1000;
constexpr size_t longest_program = 100'000;
// Each group copies its code, and `{0}` drops it again, so the program's length alone does not bound the parser's work.
constexpr size_t most_copied = 32 * longest_program;
constexpr size_t steps_between_checkpoints = size_t{1} << 18;

// Each class as the first and last characters of its ranges, in ascending order.
constexpr std::pair<std::u32string_view, std::string_view> named_classes[] = {{U"alnum", "09AZaz"},
                                                                              {U"alpha", "AZaz"},
                                                                              {U"ascii", {"\0\x7f", 2}},
                                                                              {U"blank", "\t\t  "},
                                                                              {U"cntrl", {"\0\x1f\x7f\x7f", 4}},
                                                                              {U"digit", "09"},
                                                                              {U"graph", "!~"},
                                                                              {U"lower", "az"},
                                                                              {U"print", " ~"},
                                                                              {U"punct", "!/:@[`{~"},
                                                                              {U"space", "\t\r  "},
                                                                              {U"upper", "AZ"},
                                                                              {U"word", "09AZ__az"},
                                                                              {U"xdigit", "09AFaf"}};

void add_class(Ranges& ranges, std::string_view bounds, bool is_negated) {
  char32_t next = 0;
  for (size_t i = 0; i < bounds.size(); i += 2) {
    const auto first = static_cast<char32_t>(bounds[i]);
    const auto last = static_cast<char32_t>(bounds[i + 1]);
    if (!is_negated) ranges.push_back({first, last});
    if (is_negated && first > next) ranges.push_back({next, first - 1});
    next = last + 1;
  }
  if (is_negated) ranges.push_back({next, last_code_point});
}

bool is_digit(char32_t c) { return c >= '0' && c <= '9'; }
bool is_letter(char32_t c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }
bool is_word(char32_t c) { return is_digit(c) || is_letter(c) || c == '_'; }

class Parser {
 public:
  Parser(std::string_view pattern, std::vector<Regex::CharacterSet>& sets)
      : pattern_(decode_utf8(pattern)), sets_(sets) {}

  Code parse() {
    Code code = alternatives(0);
    expect(at_end(), "an unmatched ')'");
    return code;
  }

 private:
  struct Flags {
    bool ignores_case = false;
    bool dot_takes_newline = false;
    bool is_multiline = false;
  };
  struct Repeats {
    int least;
    /// Negative for no limit.
    int most;
  };

  void expect(bool holds, std::string_view problem, ErrorCode code = ErrorCode::invalid_model) const {
    if (!holds) fail(code, "the pattern has ", problem, " at character ", at_);
  }
  bool at_end() const { return at_ == pattern_.size(); }
  bool sees(std::u32string_view text) const { return std::u32string_view(pattern_).substr(at_).starts_with(text); }
  bool takes(std::u32string_view text) { return sees(text) && (at_ += text.size(), true); }
  char32_t take() {
    expect(!at_end(), "an unexpected end");
    return pattern_[at_++];
  }

  void append(Code& code, const Code& more) {
    copied_ += more.size() + 1;
    expect(code.size() + more.size() <= longest_program && copied_ <= most_copied, "grown too large",
           ErrorCode::limit_exceeded);
    code.insert(code.end(), more.begin(), more.end());
  }
  static int length(const Code& code) { return static_cast<int>(code.size()); }

  Code alternatives(int depth) {
    expect(depth <= deepest_nesting, "groups nested too deep", ErrorCode::limit_exceeded);
    Code code;
    std::vector<size_t> exits;
    Code last = sequence(depth);
    for (; takes(U"|"); last = sequence(depth)) {
      code.push_back({Kind::fork, length(last) + 2});
      append(code, last);
      exits.push_back(code.size());
      code.push_back({Kind::jump});
    }
    append(code, last);
    for (const size_t exit : exits) code[exit].argument = length(code) - static_cast<int>(exit);
    return code;
  }

  Code sequence(int depth) {
    Code code;
    while (!at_end() && (is_quoted_ || (!sees(U"|") && !sees(U")")))) {
      expect(is_quoted_ || !repeats(), "a repetition of nothing");
      Code item = atom(depth);
      if (is_quoted_ && takes(U"\\E")) is_quoted_ = false;
      if (const std::optional<Repeats> count = is_quoted_ ? std::nullopt : repeats()) {
        takes(U"?");  // whether a repetition is lazy does not change what matches
        item = repeated(item, *count);
      }
      append(code, item);
    }
    return code;
  }

  std::optional<int> number() {
    std::optional<int> value;
    while (!at_end() && is_digit(pattern_[at_]))
      value = std::min(10 * value.value_or(0) + static_cast<int>(take() - '0'), most_repeats + 1);
    return value;
  }

  std::optional<Repeats> repeats() {
    if (takes(U"*")) return Repeats{0, -1};
    if (takes(U"+")) return Repeats{1, -1};
    if (takes(U"?")) return Repeats{0, 1};
    const size_t start = at_;
    if (const std::optional<int> least = takes(U"{") ? number() : std::nullopt) {
      const int most = takes(U",") ? number().value_or(-1) : *least;
      if (takes(U"}")) {
        expect(std::max(*least, most) <= most_repeats && (most < 0 || most >= *least), "a bad repetition count");
        return Repeats{*least, most};
      }
    }
    at_ = start;  // any other brace is a literal
    return std::nullopt;
  }

  Code repeated(const Code& item, Repeats count) {
    Code code;
    for (int i = 0; i < std::max({count.least, count.most, count.most < 0 ? 1 : 0}); ++i) {
      if (i >= count.least) code.push_back({Kind::fork, length(item) + (count.most < 0 ? 2 : 1)});
      append(code, item);
    }
    if (count.most < 0) code.push_back({Kind::fork, -length(item)});
    return code;
  }

  Code consume(Ranges ranges, bool is_negated = false) {
    sets_.push_back({std::move(ranges), is_negated, flags_.ignores_case});
    return {{Kind::consume, static_cast<int>(sets_.size()) - 1}};
  }
  Code literal(char32_t c) { return consume({{c, c}}); }

  Code atom(int depth) {
    if (is_quoted_) return literal(take());
    if (takes(U"(")) return group(depth);
    if (takes(U"[")) return bracketed();
    if (takes(U".")) return consume(flags_.dot_takes_newline ? Ranges() : Ranges{{'\n', '\n'}}, true);
    if (takes(U"^")) return {{flags_.is_multiline ? Kind::line_begin : Kind::text_begin}};
    if (takes(U"$")) return {{flags_.is_multiline ? Kind::line_end : Kind::text_end}};
    if (takes(U"\\A")) return {{Kind::text_begin}};
    if (takes(U"\\z")) return {{Kind::text_end}};
    if (takes(U"\\b")) return {{Kind::word_boundary}};
    if (takes(U"\\B")) return {{Kind::no_word_boundary}};
    if (takes(U"\\Q")) {
      is_quoted_ = true;
      return {};
    }
    if (Ranges ranges; takes_escaped_class(ranges)) return consume(std::move(ranges));
    return literal(character());
  }

  Code group(int depth) {
    const Flags outer = flags_;
    expect(!sees(U"?=") && !sees(U"?!") && !sees(U"?<=") && !sees(U"?<!"), "a lookaround, which RE2 lacks,");
    if (takes(U"?P<") || takes(U"?<")) {
      while (!takes(U">")) expect(is_word(take()), "a bad group name");
    } else if (takes(U"?")) {
      for (bool value = true; !takes(U":");) {
        switch (take()) {
          case ')': return {};  // the flags hold for the rest of the enclosing group
          case '-': value = false; break;
          case 'i': flags_.ignores_case = value; break;
          case 's': flags_.dot_takes_newline = value; break;
          case 'm': flags_.is_multiline = value; break;
          case 'U': break;
          default: expect(false, "an unknown flag");
        }
      }
    }
    Code code = alternatives(depth + 1);
    expect(takes(U")"), "no closing ')'");
    flags_ = outer;
    return code;
  }

  Code bracketed() {
    const bool is_negated = takes(U"^");
    Ranges ranges;
    do {
      expect(!at_end(), "no closing ']'");
      if (takes_escaped_class(ranges) || takes_named_class(ranges)) continue;
      const char32_t first = character();
      const char32_t last = !sees(U"-]") && takes(U"-") ? character() : first;
      expect(first <= last, "a range that runs backward");
      ranges.push_back({first, last});
    } while (!takes(U"]"));
    return consume(std::move(ranges), is_negated);
  }

  bool takes_escaped_class(Ranges& ranges) {
    if (!sees(U"\\") || at_ + 1 == pattern_.size()) return false;
    const char32_t letter = pattern_[at_ + 1];
    const char32_t small = is_letter(letter) ? letter | 0x20 : 0;
    expect(small != 'p' && letter != 'C', "a Unicode class or \\C, which are not supported,", ErrorCode::unsupported);
    if (small != 'd' && small != 's' && small != 'w') return false;
    add_class(ranges, small == 'd' ? "09" : small == 's' ? "\t\n\f\r  " : "09AZ__az", letter != small);
    at_ += 2;
    return true;
  }

  bool takes_named_class(Ranges& ranges) {
    if (!takes(U"[:")) return false;
    const bool is_negated = takes(U"^");
    const auto* found = std::ranges::find_if(named_classes, [&](const auto& entry) { return sees(entry.first); });
    expect(found != std::end(named_classes) && takes(found->first) && takes(U":]"), "an unknown character class");
    add_class(ranges, found->second, is_negated);
    return true;
  }

  char32_t character() {
    if (!takes(U"\\")) return take();
    const char32_t c = take();
    if (const size_t control = std::u32string_view(U"afnrtv").find(c); control != std::u32string_view::npos)
      return U"\a\f\n\r\t\v"[control];
    if (c == 'x') return hexadecimal();
    if (c == '0' || (c >= '1' && c <= '7' && sees_octal())) {
      char32_t code = c - '0';
      for (int i = 0; i < 2 && sees_octal(); ++i) code = 8 * code + (take() - '0');
      return code;
    }
    expect(!is_digit(c), "a backreference, which RE2 lacks,");
    expect(c < 0x80 && !is_letter(c), "an unknown escape");
    return c;
  }

  bool sees_octal() const { return !at_end() && pattern_[at_] >= '0' && pattern_[at_] <= '7'; }

  char32_t hexadecimal() {
    const bool is_braced = takes(U"{");
    char32_t code = 0;
    for (int i = 0; is_braced ? i == 0 || !takes(U"}") : i < 2; ++i) {
      const size_t digit = std::u32string_view(U"0123456789abcdef").find(to_lower(take()));
      code = 16 * code + static_cast<char32_t>(digit);
      expect(digit < 16 && code <= last_code_point, "a bad hexadecimal escape");
    }
    return code;
  }

  std::u32string pattern_;
  std::vector<Regex::CharacterSet>& sets_;
  size_t at_ = 0;
  size_t copied_ = 0;
  Flags flags_;
  bool is_quoted_ = false;
};

bool contains(const Regex::CharacterSet& set, char32_t c) {
  const auto lists = [&](char32_t code) {
    return std::ranges::any_of(set.ranges,
                               [&](Regex::CodeRange each) { return code >= each.first && code <= each.last; });
  };
  return (lists(c) || (set.ignores_case && (lists(to_lower(c)) || lists(to_upper(c))))) != set.is_negated;
}

// Whether an instruction that consumes nothing lets a match go on to the next one, before character `at`.
bool lets_pass(Kind kind, std::u32string_view text, size_t at) {
  const auto is_boundary = [&] { return (at > 0 && is_word(text[at - 1])) != (at < text.size() && is_word(text[at])); };
  switch (kind) {
    case Kind::fork: return true;
    case Kind::text_begin: return at == 0;
    case Kind::text_end: return at == text.size();
    case Kind::line_begin: return at == 0 || text[at - 1] == '\n';
    case Kind::line_end: return at == text.size() || text[at] == '\n';
    case Kind::word_boundary: return is_boundary();
    case Kind::no_word_boundary: return !is_boundary();
    default: return false;
  }
}

}  // namespace

Regex::Regex(std::string_view pattern) { program_ = Parser(pattern, sets_).parse(); }

bool Regex::matches(std::string_view utf8, FunctionRef<void()> checkpoint) const {
  const std::u32string text = decode_utf8(utf8);
  const std::optional<Match> match = search(text, 0, 0, checkpoint);
  return match && match->end == text.size();
}

// Of the ways that reach an instruction together, the one that began first goes on. It is on top of `pending`.
std::optional<Regex::Match> Regex::search(std::u32string_view text, size_t first_begin, size_t last_begin,
                                          FunctionRef<void()> checkpoint) const {
  struct Way {
    int place;
    size_t begin;
  };
  std::vector<size_t> reached_at(program_.size() + 1, std::u32string::npos);
  std::vector<Way> pending;
  std::vector<Way> advanced;
  std::optional<Match> best;
  size_t steps = 0;
  for (size_t at = first_begin; !advanced.empty() || (!best && at <= last_begin); ++at) {
    if (!best && at <= last_begin) advanced.push_back({0, at});
    pending.assign(advanced.rbegin(), advanced.rend());
    advanced.clear();
    while (!pending.empty()) {
      const auto [place, begin] = pending.back();
      pending.pop_back();
      const auto index = static_cast<size_t>(place);
      if ((best && begin > best->begin) || std::exchange(reached_at[index], at) == at) continue;
      if (index == program_.size()) {
        best = {begin, at};
        continue;
      }
      const auto [kind, argument] = program_[index];
      steps += 1 + (kind == Kind::consume ? sets_[static_cast<size_t>(argument)].ranges.size() : 0);
      if (steps >= steps_between_checkpoints) {
        checkpoint();
        steps = 0;
      }
      if (kind == Kind::consume && at < text.size() && contains(sets_[static_cast<size_t>(argument)], text[at]))
        advanced.push_back({place + 1, begin});
      if (kind == Kind::fork || kind == Kind::jump) pending.push_back({place + argument, begin});
      if (lets_pass(kind, text, at)) pending.push_back({place + 1, begin});
    }
  }
  return best;
}

}  // namespace isonnx::ops
