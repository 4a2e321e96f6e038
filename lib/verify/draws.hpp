#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>

#include "lib/verify/elements.hpp"

namespace isonnx::verification {

using std::int64_t;
using std::size_t;

/// Seeded choices that are the same on every machine.
class Draws {
 public:
  explicit Draws(std::uint64_t seed) : state_(scramble(seed)) {}

  std::uint64_t bits() { return scramble(state_++); }
  /// From 0 up to, not including, `count`; 0 if there is no such number.
  int64_t below(int64_t count) {
    return count > 0 ? static_cast<int64_t>(bits() % static_cast<std::uint64_t>(count)) : 0;
  }
  /// From `low` to `high`, both included.
  int64_t between(int64_t low, int64_t high) { return low + below(high - low + 1); }
  bool one_in(int64_t count) { return below(count) == 0; }
  /// Between -2 and 2, with a whole significand, so that any other order of summing shows.
  double ordinary() { return static_cast<double>(bits() >> 11) * 0x1p-51 - 2; }

  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }

 private:
  std::uint64_t state_;
};

}  // namespace isonnx::verification
