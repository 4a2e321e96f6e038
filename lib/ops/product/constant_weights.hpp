#pragma once

#include "lib/ops/base/source.hpp"

namespace isonnx::ops {

/// A product's constant weights: as the model stores them until they are packed, and from then on only as panels.
class ConstantWeights {
 public:
  /// What integers stand for; see `kernels::StoredWeights`.
  struct Levels {
    Tensor scales;
    Tensor zero_points;
    kernels::MatrixStrides strides;
    /// Where the elements are bytes that hold the columns' codes, the type of those.
    DataType code_type;
  };

  /// `elements` are float32, float16 or bfloat16, or integers with levels.
  ConstantWeights(Tensor elements, const WeightView& view, Levels levels = {})
      : elements_(std::move(elements)), view_(view), levels_(std::move(levels)) {}

  const kernels::WeightShape& shape() const { return view_.shape; }
  /// Has their scales multiply the sums of runs of terms, if they are large and their blocks suit that. That rounds
  /// otherwise.
  bool scale_sums();
  /// Until they are packed: as the kernels take them.
  kernels::StoredWeights stored() const;
  /// The first call packs them.
  const kernels::PackedWeights& packed(const kernels::Device& device);

 private:
  Tensor elements_;
  WeightView view_;
  Levels levels_;
  kernels::PackedWeights packed_;
};

}  // namespace isonnx::ops
