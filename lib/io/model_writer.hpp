#pragma once

#include <isonnx/model.hpp>

#include "lib/io/wire.hpp"

namespace isonnx::io {

/// A model as the pieces of its files. They point into the model's tensors.
struct EncodedModel {
  /// With a `location`, large tensors go to `data`, which the model names so.
  explicit EncodedModel(const Model& model, const std::string& location = {});

  Pieces file;
  Pieces data;
};

}  // namespace isonnx::io
