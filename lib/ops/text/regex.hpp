#pragma once

#include <cstdint>
#include <isonnx/detail/function_ref.hpp>
#include <optional>
#include <string_view>
#include <vector>

namespace isonnx::ops {

/// A regular expression in RE2's syntax, less `\p` and `\C`. It follows all ways to match at once, so the time is
/// linear in the text whatever the pattern.
class Regex {
 public:
  /// Throws if the pattern is malformed, unsupported or too large.
  explicit Regex(std::string_view pattern);

  /// Whether all of the UTF-8 `text` matches. A long match calls `checkpoint` every few milliseconds, which may throw.
  bool matches(std::string_view text, FunctionRef<void()> checkpoint = [] {}) const;

  struct Match {
    std::size_t begin;
    std::size_t end;
  };

  /// The longest of the matches that begin first, at `from` or later.
  std::optional<Match> find(std::u32string_view text, std::size_t from, FunctionRef<void()> checkpoint) const {
    return search(text, from, text.size(), checkpoint);
  }

  struct CodeRange {
    char32_t first;
    char32_t last;
  };

  struct CharacterSet {
    std::vector<CodeRange> ranges{};
    bool is_negated = false;
    bool ignores_case = false;
  };

  struct Instruction {
    enum class Kind : std::uint8_t {
      consume,  ///< a character of set `argument`
      fork,     ///< goes on both with the next instruction and `argument` further
      jump,     ///< goes on `argument` further
      text_begin,
      text_end,
      line_begin,
      line_end,
      word_boundary,
      no_word_boundary,
    };

    Kind kind;
    int argument = 0;
  };

 private:
  std::optional<Match> search(std::u32string_view text, std::size_t first_begin, std::size_t last_begin,
                              FunctionRef<void()> checkpoint) const;

  /// Running off its end is a match.
  std::vector<Instruction> program_;
  std::vector<CharacterSet> sets_;
};

}  // namespace isonnx::ops
