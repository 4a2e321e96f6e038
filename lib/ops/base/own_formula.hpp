#pragma once

#include "lib/ops/base/traits.hpp"

namespace isonnx::ops {

/// The one element of a float32, float16, bfloat16 or bool tensor, as a formula sees it.
float only_element(const Tensor& tensor);

/// The formula by which an operator runs alone. Operand i is input i.
class OwnFormula {
 public:
  /// Null unless the operator has one for inputs of these types and shapes. It reads the inputs of one element.
  static std::unique_ptr<OwnFormula> of(const Operator& op, bool widens_halves, const ComputeContext& context);

  const kernels::Formula& formula() const { return formula_; }
  /// Whether the inputs of one element that went into it still hold the same.
  bool fits(const ComputeContext& context) const;

 private:
  kernels::Formula formula_;
  std::vector<std::pair<std::size_t, float>> scalars_;
};

/// A finished formula on the inputs of `context`, for its output 0. An omitted input is not read.
kernels::FormulaLoop formula_loop(const kernels::Formula& formula, const ComputeContext& context, bool widen);

/// Computes output 0 by the operator's own formula, which it writes for this one call. False if it has none.
bool compute_by_formula(const Operator& op, bool widens_halves, ComputeContext& context);

}  // namespace isonnx::ops
