#pragma once

// Seeded inputs on which to compare two models.

#include <isonnx/session.hpp>
#include <string>
#include <vector>

namespace isonnx::testing {

/// One value for each input of a model.
struct Trial {
  /// The kind of values, for messages.
  std::string description;
  /// Whether the numbers are finite, of moderate size, and free of ties.
  bool is_ordinary = false;
  Inputs inputs;
};

/// Trials of every kind of value, at several sizes of the dynamic axes. The model's inputs must be tensors.
std::vector<Trial> make_trials(const Model& model);

}  // namespace isonnx::testing
