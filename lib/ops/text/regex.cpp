#include "lib/ops/text/regex.hpp"

#include <re2/re2.h>

#include "lib/ops/base/arguments.hpp"
#include "lib/ops/text/unicode.hpp"

namespace isonnx::ops {

Regex::Regex(std::string_view pattern) {
  RE2::Options options;
  options.set_log_errors(false);
  options.set_longest_match(true);
  compiled_ = std::make_shared<const RE2>(std::string(pattern), options);
  require_valid(compiled_->ok(), "the pattern is not valid: ", compiled_->error());
}

bool Regex::matches(std::string_view text, Host& host) const {
  require_utf8(text);
  // A check stands for about a millisecond, which keeps a long match out of constant folding.
  for (auto checks = (std::ssize(text) * compiled_->ProgramSize() >> 17) + 1; checks > 0; --checks)
    host.check_cancelled();
  return RE2::FullMatch({text.data(), text.size()}, *compiled_);
}

std::optional<std::string_view> Regex::find(std::string_view text, std::size_t from, Host& host) const {
  host.check_cancelled();
  re2::StringPiece match;
  if (!compiled_->Match({text.data(), text.size()}, from, text.size(), RE2::UNANCHORED, &match, 1)) return std::nullopt;
  return std::string_view(match.data(), match.size());
}

}  // namespace isonnx::ops
