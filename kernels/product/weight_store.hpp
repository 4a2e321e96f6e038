#pragma once

// The packed weights that the sessions of this process hold, so that equal ones are held once. The store keeps none
// alive, and it only finds candidates: whoever takes one must have compared its bytes.

#include <isonnx/tensor.hpp>
#include <vector>

#include "kernels/product/weight_format.hpp"

namespace isonnx::kernels {

/// What lasting weights own.
struct PanelStorage {
  Tensor memory;
  /// Whether they are floats, and none is an infinity or a NaN.
  bool is_finite = false;
};

/// Weights with equal keys are packed alike, and are likely to be equal.
struct WeightKey {
  Isa isa;
  DataType type;
  bool has_scales;
  WeightShape shape;
  /// Of a few hundred elements, however the source lies in memory.
  std::uint64_t hash;

  bool operator==(const WeightKey&) const = default;
};

WeightKey weight_key(Isa isa, const StoredWeights& source, const WeightShape& shape);

/// A few of the living panels with this key.
std::vector<std::shared_ptr<const PanelStorage>> stored_panels(const WeightKey& key);

void store_panels(const WeightKey& key, const std::shared_ptr<const PanelStorage>& panels);

}  // namespace isonnx::kernels
