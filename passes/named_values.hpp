#pragma once

// Parts of a model that the IR keeps opaque, and that refer to its values by name.

#include <isonnx/model.hpp>
#include <optional>
#include <string>
#include <vector>

namespace isonnx::passes {

/// Why such a part rules out rewriting the model, if it does.
std::optional<std::string> why_every_value_must_stay(const Model& model);

/// While this lives, the values that the graph's quantization annotations name are outputs of it, so that passes keep
/// their names and what they hold.
class AnnotatedValues {
 public:
  explicit AnnotatedValues(Graph& graph);
  AnnotatedValues(const AnnotatedValues&) = delete;
  AnnotatedValues& operator=(const AnnotatedValues&) = delete;
  ~AnnotatedValues();

 private:
  Graph& graph_;
  std::vector<std::string> names_;
};

}  // namespace isonnx::passes
