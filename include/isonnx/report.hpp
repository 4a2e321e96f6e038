#pragma once

#include <algorithm>
#include <isonnx/detail/text.hpp>
#include <string>
#include <vector>

namespace isonnx {

/// What came of trying a pass at one place.
struct Outcome {
  enum class Kind { no_match, declined, needs_relaxed, applied };

  Kind kind = Kind::no_match;
  std::string reason{};
};

/// The pattern is not here. This is not reported.
inline Outcome no_match() { return {}; }

/// The pattern is here, but a condition fails. The parts say which.
template <class... Parts>
Outcome declined(const Parts&... reason) {
  return {Outcome::Kind::declined, join_text(reason...)};
}

/// The rewrite could change bits, and level `relaxed` would allow it.
template <class... Parts>
Outcome needs_relaxed(const Parts&... reason) {
  return {Outcome::Kind::needs_relaxed, join_text(reason...)};
}

/// The model was edited. The parts, if any, say how.
template <class... Parts>
Outcome applied(const Parts&... note) {
  return {Outcome::Kind::applied, join_text(note...)};
}

/// What a run of passes did, and what it left alone.
struct Report {
  /// One rewrite that was made or refused.
  struct Entry {
    std::string pass;
    /// The root of the match.
    std::string place;
    std::string reason;
    /// For a refusal: whether level `relaxed` would lift it.
    bool needs_relaxed = false;
  };

  /// Every rewrite in order. With `max_rewrites` set to N, a run makes the first N.
  std::vector<Entry> applied;
  /// Every match that is left in the final model, and why.
  std::vector<Entry> declined;

  /// How often `pass` was applied.
  std::size_t count(std::string_view pass) const {
    return static_cast<std::size_t>(
        std::count_if(applied.begin(), applied.end(), [&](const Entry& entry) { return entry.pass == pass; }));
  }
};

}  // namespace isonnx
