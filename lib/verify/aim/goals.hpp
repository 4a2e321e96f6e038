#pragma once

// What the inputs have to bring about, deep in the models, for an unmatched node to matter.

#include "lib/verify/proof/prover.hpp"

namespace isonnx::verification {

/// A signed distance for each element of an inner value. Something changes where one of them passes zero.
struct Goal {
  std::size_t side = 0;
  /// The node that it is measured in front of.
  Node* place = nullptr;
  /// Null for a goal that only asks whether `place`, the return node of a subgraph, is reached.
  Value* value = nullptr;
  /// The distance is from this other value, or else from the landmark.
  Value* other = nullptr;
  double landmark = 0;
  /// With a `length`, only position `index` counts, on the last axis of that length.
  std::int64_t length = 0;
  std::int64_t index = 0;
  /// Instead, the distance is that between the two largest elements along this axis, with the sign of their order.
  std::optional<std::int64_t> contest_axis{};
};

/// The distances of one goal in one run.
struct Reading {
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();
  bool has_zero = false;

  bool is_reached() const { return low <= high; }
  /// One character for each way in which the distances can lie about zero.
  char state() const { return static_cast<char>('a' + (low < 0) + 2 * has_zero + 4 * (high > 0)); }
  /// Adds those of a goal whose value and other value are the context's inputs.
  void add(const Goal& goal, const ComputeContext& context);
};

struct Aims {
  /// Those nearest to an unmatched node come first.
  std::vector<Goal> goals;
  /// The numbers that the unmatched nodes name, and the places where their constants differ.
  std::vector<double> near_landmarks;
  /// Those, and the numbers that the nodes around them name.
  std::vector<double> landmarks;
};

Aims aims_at(Remainder& remainder, const OperatorRegistry& operators);

}  // namespace isonnx::verification
