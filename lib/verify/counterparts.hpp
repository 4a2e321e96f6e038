#pragma once

// Which values of two graphs stand for each other, when names may have changed and nodes have been rewritten.

#include <optional>
#include <unordered_map>

#include "lib/verify/trace.hpp"

namespace isonnx::verification {

/// A value of side A and its counterpart on side B.
struct ValuePair {
  const Value* a;
  const Value* b;
};

/// The runs of two models on one input.
class Counterparts {
 public:
  /// All arguments must outlive this.
  Counterparts(const Trace& a, const Trace& b, const Backend& backend, const std::optional<Tolerance>& tolerance);

  /// The first value of side A that holds the same as `value`, which may be of either side. Null if there is none.
  const Value* original_of(const Value* value) const;

  /// From counterparts that differ, goes upstream to those where that starts.
  ValuePair first_to_differ(ValuePair pair) const;

 private:
  // What a pair depends on, short of the values that both sides have.
  struct Suspects {
    Values a;
    Values b;
  };

  void find_originals();
  bool have_names_survived() const;
  bool could_be_the_cause(const ValuePair& pair) const;
  Suspects suspects_of(const ValuePair& pair) const;

  std::optional<ValuePair> by_key(const Suspects& suspects,
                                  FunctionRef<std::string(const Value*, const Trace&)> key_of) const;
  std::optional<ValuePair> by_closeness(const Suspects& suspects) const;
  std::optional<ValuePair> by_structure(const ValuePair& pair, const Suspects& suspects) const;
  std::optional<ValuePair> by_substitution(const ValuePair& pair, const Suspects& suspects) const;

  const Trace& a_;
  const Trace& b_;
  const Backend& backend_;
  const std::optional<Tolerance>& tolerance_;
  std::unordered_map<const Value*, const Value*> originals_;
};

}  // namespace isonnx::verification
