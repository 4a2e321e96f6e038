#pragma once

#include "lib/ops/base/source.hpp"
#include "lib/ops/base/traits.hpp"
#include "lib/ops/base/window.hpp"

namespace isonnx::ops {

/// Transposes that a float32 MatMul does by striding, as their `perm`; empty where there is none.
struct MatMulViews {
  /// The operands are these transposes of inputs 0 and 1.
  Shape a{};
  Shape b{};
  /// The output is this transpose of the product. It keeps the last axis, and rules out a formula after it.
  Shape result{};
};

/// For which of them constant weights are packed. With both, each run takes the one that suits its output's size.
enum class ConvAlgorithms : std::uint8_t { direct, winograd, both };

struct ConvParams {
  WindowParams window;
  std::int64_t groups = 1;
  ConvAlgorithms algorithms = ConvAlgorithms::direct;

  static ConvParams of(const Node& node);

  /// The output's shape for an input and weights, all channels first. Throws if they do not fit.
  Dims output_shape(const Dims& input, const Dims& weights) const;
};

struct GemmParams {
  float alpha = 1;
  float beta = 1;
  bool transposes_a = false;
  bool transposes_b = false;
  /// From opset 29, A and the result have any rank but 0, and `transposes_a` swaps the last two axes.
  bool takes_batch = false;

  static GemmParams of(const Node& node);
};

/// The shape of a MatMul's result. Throws if the operands do not fit.
Dims matmul_shape(const Dims& a, const Dims& b);

/// The MatMul of two tensors, inside the step of `context`.
Tensor multiplied(const ComputeContext& context, const Tensor& a, const Tensor& b);

/// A Conv with these parameters.
std::unique_ptr<Operator> make_conv(const ConvParams& params);

/// A float32 MatMul with these views.
std::unique_ptr<Operator> make_matmul(const MatMulViews& views);

}  // namespace isonnx::ops
