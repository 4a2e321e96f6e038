#pragma once

#include <optional>

#include "kernels/formula/formula.hpp"
#include "kernels/product/float_kernels.hpp"

namespace isonnx::kernels {

/// What follows the sums of a product, block by block while they are in cache: a bias, then a formula whose operand 0
/// is the biased sum. A formula that `RegisterEpilogue` can express never leaves the registers.
class Epilogue {
 public:
  /// Either may be null. The bias has one value per column. Both must outlive the epilogue.
  Epilogue(const float* bias = nullptr, const FormulaLoop* formula = nullptr);

  /// Takes another bias, if it had one. The formula's operands are read from wherever it has last been bound.
  void rebind(const float* bias) { bias_ = bias; }

  /// The same for a product whose first row is row `row` of the formula's result.
  Epilogue from_row(int64_t row) const;

  /// The part for the kernel, for a block that starts at (`row`, `column`). It may point into this object.
  RegisterEpilogue registers_at(int64_t row, int64_t column) const;

  /// Does the rest, on a block that the kernel has stored.
  void finish(int64_t row, int64_t column, const Tile& block) const {
    if (runs_formula_) formula_->run(first_row_ + row, column, block, true);
  }

  /// Does all of it on a block of sums that is in memory.
  void apply(int64_t row, int64_t column, const Tile& sums) const;

  bool needs_whole_rows() const { return runs_formula_ && formula_->formula().needs_whole_rows(); }

 private:
  friend class RegisterFitter;

  /// Which operands of the formula the kernel reads. Operand 0 is the sum, and here stands for none.
  struct Operands {
    int bias = 0;
    int scale = 0;
    int shift = 0;
    int addend = 0;
  };

  const float* bias_;
  const FormulaLoop* formula_;
  bool runs_formula_;
  /// All but the pointers.
  RegisterEpilogue registers_;
  std::optional<HardGate> gate_;
  Operands operands_;
  int64_t first_row_ = 0;
};

}  // namespace isonnx::kernels
