#pragma once

#include <isonnx/operator.hpp>
#include <memory>
#include <optional>
#include <string_view>

namespace re2 {
class RE2;
}

namespace isonnx::ops {

/// A pattern of RE2, on UTF-8. A match takes time in proportion to the text and the pattern at worst, and cannot be
/// stopped once it has begun.
class Regex {
 public:
  /// Throws if the pattern is malformed or too large.
  explicit Regex(std::string_view pattern);

  /// Whether all of `text` matches.
  bool matches(std::string_view text, Host& host) const;
  /// The longest of the matches that begin first, at byte `from` or later.
  std::optional<std::string_view> find(std::string_view text, std::size_t from, Host& host) const;

 private:
  std::shared_ptr<const re2::RE2> compiled_;
};

}  // namespace isonnx::ops
