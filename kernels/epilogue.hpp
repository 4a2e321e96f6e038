#pragma once

#include "kernels/formula.hpp"
#include "kernels/product_kernels.hpp"

namespace isonnx::kernels {

/// What follows the sums of a product, block by block while they are in cache: a bias, then a formula whose operand 0
/// is the biased sum. A formula that `RegisterEpilogue` can express never leaves the registers.
class Epilogue {
 public:
  /// Either may be null. The bias has one value per column. Both must outlive the epilogue.
  Epilogue(const float* bias = nullptr, const FormulaLoop* formula = nullptr);

  /// The same for a product whose first row is row `row` of the formula's result.
  Epilogue from_row(int64_t row) const;

  /// The part for the kernel, for a block that starts at (`row`, `column`).
  RegisterEpilogue registers_at(int64_t row, int64_t column) const;

  /// Does the rest, on a block that the kernel has stored.
  void finish(int64_t row, int64_t column, const Tile& block) const {
    if (formula_) formula_->run(first_row_ + row, column, block, true);
  }

  bool needs_whole_rows() const { return formula_ && formula_->formula().needs_whole_rows(); }

 private:
  RegisterEpilogue registers_;
  const FormulaLoop* formula_;
  int64_t first_row_ = 0;
};

}  // namespace isonnx::kernels
