#pragma once

#include <isonnx/operator.hpp>

#include "kernels/batched_product.hpp"
#include "lib/ops/window.hpp"

namespace isonnx::ops {

/// A formula to apply to a float32 product. Operand 0 stands for the product, and the others broadcast to its shape.
struct Tail {
  const kernels::Formula& formula;
  std::span<const kernels::FormulaOperand> operands;
};

/// Transposes that a float32 MatMul does by striding, as their `perm`; empty where there is none.
struct MatMulViews {
  /// The operands are these transposes of inputs 0 and 1.
  Shape a{};
  Shape b{};
  /// The output is this transpose of the product. It keeps the last axis, and rules out a tail.
  Shape result{};

  /// For inputs and an output of these shapes. The output's is read only where `result` is set.
  kernels::BatchedProduct geometry(const Shape& left, const Shape& right, const Shape& output) const;
};

/// A product that can finish each block of its result with a formula.
class ProductOperator : public Operator {
 public:
  /// `tail` may be null.
  virtual void compute_with(ComputeContext& context, const Tail* tail) const = 0;
  void compute(ComputeContext& context) const final { compute_with(context, nullptr); }
  /// Null unless it is a MatMul.
  virtual const MatMulViews* matmul_views() const { return nullptr; }
};

/// The epilogue of a bias and a tail, either of which may be null, for a result whose columns are its last axis.
class BoundTail {
 public:
  BoundTail(const ComputeContext& context, const float* bias, const Tail* tail) {
    if (tail) loop_.emplace(context.device(), tail->formula, tail->operands, context.output_shape(), false);
    epilogue_ = {bias, loop_ ? &*loop_ : nullptr};
  }

  const kernels::Epilogue& epilogue() const { return epilogue_; }

 private:
  std::optional<kernels::FormulaLoop> loop_;
  kernels::Epilogue epilogue_;
};

/// Applies a tail, which may be null, to all of output 0.
void apply_tail(ComputeContext& context, const Tail* tail);

struct ConvParams {
  WindowParams window;
  std::int64_t groups = 1;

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

/// A float32 Conv whose input 0 and output are channels-last.
std::unique_ptr<ProductOperator> make_channels_last_conv(const ConvParams& params);

/// A float32 MatMul with these views.
std::unique_ptr<ProductOperator> make_matmul(const MatMulViews& views);

}  // namespace isonnx::ops
