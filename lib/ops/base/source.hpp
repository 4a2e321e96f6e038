#pragma once

#include <functional>
#include <isonnx/operator.hpp>
#include <variant>

#include "kernels/conv/layers.hpp"
#include "kernels/product/batched_product.hpp"

namespace isonnx::ops {

/// Input 0 times packed weights or, without them, times input 1.
struct MatrixSource {
  kernels::BatchedProduct geometry;
  const kernels::PackedWeights* weights;
};

/// A convolution or a pool of the channels-last input 0.
struct WindowSource {
  kernels::Layer layer;
};

/// The bytes of input 0, less the zero points of input 2, times packed quads.
struct IntegerSource {
  const kernels::PackedWeights* weights;
  /// Input 0 as a channels-last image or, if the window has no axes, as a matrix.
  Shape image;
  kernels::Window window{};
  /// Each sum becomes `fma(sum, factors[column], offsets[column])`; without factors, it is only converted.
  const float* factors = nullptr;
  const float* offsets = nullptr;
};

/// An operator's own loop over input 0, which applies the epilogue to its result piece by piece.
struct LoopSource {
  std::function<void(const ComputeContext& step, const Tensor& input, float* result, const kernels::Epilogue&)> run;
};

/// How kernels make an operator's float32 result for inputs of given shapes. Its columns are the result's last axis.
struct Source {
  std::variant<MatrixSource, WindowSource, IntegerSource, LoopSource> kernel;
  /// Whether input 2 holds a float32 to add to each column.
  bool has_bias = false;
};

/// A tensor of weights as the right operand of a product.
struct WeightView {
  kernels::WeightShape shape{};
  /// Whether its first axis is the columns, and the others the depth. Else it is a matrix of depth by columns.
  bool is_column_major = false;
};

inline kernels::StoredWeights stored_as(const Tensor& weights, const WeightView& view) {
  if (view.is_column_major) return {weights.type(), weights.bytes(), 1, view.shape.depth};
  return {weights.type(), weights.bytes(), view.shape.groups * view.shape.columns, 1};
}

}  // namespace isonnx::ops
