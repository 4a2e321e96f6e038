#pragma once

#include <array>
#include <vector>

#include "kernels/formula/chain.hpp"

namespace isonnx::kernels {

class Formula;

/// A formula as a chain on one accumulator, which runs several times faster than step by step. Of one with row
/// reductions, it has the steps after the last value per row.
class FormulaChain {
 public:
  FormulaChain() = default;
  /// For a finished formula. It is empty where that has no chain, or a single step.
  explicit FormulaChain(const Formula& formula);

  bool empty() const { return links_.empty(); }
  std::size_t first_step() const { return static_cast<std::size_t>(first_); }

  /// Computes a tile of `formula`, from which this was made. `values` has each step that is not in the chain.
  void run(const ChainKernels& kernels, const Formula& formula, const TileOperand* values, const Tile& target) const;

 private:
  struct Link {
    ChainLink::Action action;
    Opcode opcode = Opcode::copy;
    /// The steps that it reads or keeps; -1 where there is none.
    std::array<int, 2> steps = {-1, -1};
  };

  bool append(const Formula& formula, int index, int accumulator);

  bool holds(const Formula& formula, int index) const;

  int first_ = 0;
  std::vector<Link> links_;
};

}  // namespace isonnx::kernels
