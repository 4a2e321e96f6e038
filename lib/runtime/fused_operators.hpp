#pragma once

#include "lib/ops/product/product.hpp"

namespace isonnx::runtime {

/// A finished formula of a step's inputs.
struct StepFormula {
  kernels::Formula formula;
  /// The rank of its result. Scalar constants are part of the formula, and may have had more axes than any operand.
  std::size_t rank = 0;

  /// The shape that `shape` and the inputs from `first` up to `last` broadcast to.
  Dims result_shape(Dims shape, const InferContext& context, std::size_t first, std::size_t last) const;
};

/// The operands of a formula, without an allocation if they are few.
class OperandList {
 public:
  /// The inputs from `first` up to `last`. With `after_product`, operand 0 is left for a product.
  OperandList(const ComputeContext& context, std::size_t first, std::size_t last, bool after_product);
  OperandList(const OperandList&) = delete;
  OperandList& operator=(const OperandList&) = delete;

  std::span<kernels::FormulaOperand> get() const { return operands_; }

 private:
  std::array<kernels::FormulaOperand, 8> few_;
  std::vector<kernels::FormulaOperand> many_;
  std::span<kernels::FormulaOperand> operands_;
};

/// A formula of all inputs.
class FusedFormula : public Operator {
 public:
  explicit FusedFormula(StepFormula formula) : formula_(std::move(formula)) {}

  void infer(InferContext& context) const override;
  void compute(ComputeContext& context) const override;

 private:
  StepFormula formula_;
};

/// A product of the first inputs, and a formula of that (operand 0) and the other inputs.
class FusedProduct : public Operator {
 public:
  FusedProduct(std::unique_ptr<Operator> product, std::size_t product_inputs, StepFormula tail);

  void infer(InferContext& context) const override;
  void compute(ComputeContext& context) const override;
  void prepare(PrepareContext& context) override;
  double flops(const ComputeContext& context) const override {
    return context.output_spec().shape ? product_->flops(context) : 0;
  }

  const ops::ProductOperator& product() const { return *product_; }
  std::size_t product_inputs() const { return product_inputs_; }
  const StepFormula& tail() const { return tail_; }

 private:
  std::unique_ptr<ops::ProductOperator> product_;
  std::size_t product_inputs_;
  StepFormula tail_;
};

/// Prepares `op` with the inputs of the step from `first` to before `last`, after `images` that are no constants.
void prepare_inside(Operator& op, PrepareContext& context, std::size_t images, std::size_t first, std::size_t last);

/// The only output of `op` for `inputs`, computed inside the step of `context`.
Tensor run_inside(const Operator& op, const ComputeContext& context, std::span<const Datum* const> inputs);

}  // namespace isonnx::runtime
