#pragma once

#include <array>
#include <span>
#include <vector>

#include "kernels/formula/chain.hpp"

namespace isonnx::kernels {

class Formula;

/// A formula as a chain on one accumulator, which runs several times faster than step by step.
class FormulaChain {
 public:
  FormulaChain() = default;
  /// For a finished formula. It is empty where that has no chain, or a single step.
  explicit FormulaChain(const Formula& formula);

  bool empty() const { return links_.empty(); }

  /// Computes a tile of `formula`, from which this was made.
  void run(const ChainKernels& kernels, const Formula& formula, std::span<const TileOperand> operands,
           const Tile& target) const;

 private:
  struct Link {
    ChainLink::Action action;
    Opcode opcode = Opcode::copy;
    /// The steps that it reads or keeps; -1 where there is none.
    std::array<int, 2> steps = {-1, -1};
  };

  bool append(const Formula& formula, int index, int accumulator);

  std::vector<Link> links_;
};

}  // namespace isonnx::kernels
