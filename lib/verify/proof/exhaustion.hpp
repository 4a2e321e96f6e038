#pragma once

#include <chrono>
#include <isonnx/verify.hpp>

namespace isonnx::verification {

using Clock = std::chrono::steady_clock;

/// What came of trying every element of a type.
struct Exhaustion {
  /// Whether all were tried, and both sides gave the same bits for each.
  bool holds = false;
  /// One on which they differ, if that is why not.
  Tensor witness{};
};

/// The models map a list "x" of `type`, which has 32 bits or fewer, element by element.
Exhaustion try_every_element(const Model& a, const Model& b, DataType type, const VerifyOptions& options,
                             Clock::time_point deadline);

}  // namespace isonnx::verification
