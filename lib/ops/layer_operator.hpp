#pragma once

#include <isonnx/datum.hpp>
#include <optional>

#include "kernels/layers.hpp"

namespace isonnx::ops {

/// A convolution or a pool that can run as one of a chain of layers, once it is channels-last.
class LayerOperator {
 public:
  virtual ~LayerOperator() = default;

  /// Whether it can with these attributes.
  virtual bool is_layer() const = 0;
  /// The layer for a float32 image of rank 4, and the operator's further inputs, which its shape function has accepted.
  /// Nothing if its weights are not packed.
  virtual std::optional<kernels::Layer> layer(const Shape& image, std::span<const Datum* const> parameters) const = 0;
};

}  // namespace isonnx::ops
