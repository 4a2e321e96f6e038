#pragma once

#include <isonnx/operator.hpp>

#include "lib/ops/base/formula_context.hpp"

namespace isonnx::ops {

/// The primitives of a formula on whole float32 or float64 tensors, one at a time, with the same bits. It reads like a
/// `FormulaContext`, so that arithmetic which is written for either serves both.
class TensorMath {
 public:
  /// Row reductions run along `axis`, and keep it.
  TensorMath(const ComputeContext& context, DataType type, std::int64_t axis = -1)
      : context_(context), type_(type), axis_(axis) {}

  DataType type() const { return type_; }
  Tensor constant(float value) const;
  /// The operands broadcast.
  Tensor operator()(Opcode opcode, const Tensor& a, const Tensor& b = {}) const;

 private:
  Tensor reduce_rows(Opcode opcode, const Tensor& x) const;

  const ComputeContext& context_;
  DataType type_;
  std::int64_t axis_;
};

/// The same as a formula is written. Its operands are numbered from 0.
struct FormulaMath {
  kernels::Formula& formula;

  Term constant(float value) const { return formula.constant(value); }
  Term operator()(Opcode opcode, Term a, Term b = {}) const { return formula.apply(opcode, a, b); }
};

}  // namespace isonnx::ops
