#pragma once

#include <isonnx/datum.hpp>

#include "compat/entry.hpp"

/// A copy shares the elements, which the client may write to.
struct OrtValue {
  /// The strings of a tensor, and the views of them that are its elements.
  struct Texts {
    void set(std::size_t index, std::string text) { views[index] = strings[index] = std::move(text); }

    std::vector<std::string> strings;
    std::vector<std::string_view> views;
  };

  /// Takes a copy of a tensor that is not writable, such as a weight.
  explicit OrtValue(isonnx::Datum contents);

  isonnx::Datum datum;
  /// Null unless it is a tensor of strings.
  std::shared_ptr<Texts> texts;
};

namespace isonnx::compat {

/// Throws for a type that ONNX Runtime packs several to a byte, or lacks.
DataType element_type_of(ONNXTensorElementDataType type);
ONNXTensorElementDataType ort_type_of(DataType type);

}  // namespace isonnx::compat
