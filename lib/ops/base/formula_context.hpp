#pragma once

#include <optional>

#include "kernels/formula/formula.hpp"

namespace isonnx::ops {

using kernels::Opcode;
using kernels::Term;

/// Where an operator writes its formula.
class FormulaContext {
 public:
  struct Input {
    /// No term, for an omitted input.
    Term term{};
    /// Its value, if it is known and has one element.
    std::optional<float> scalar{};
    /// Whether the formula depends on that.
    mutable bool is_scalar_read = false;
  };

  FormulaContext(kernels::Formula& formula, std::span<const Input> inputs, std::size_t rank)
      : formula_(formula), inputs_(inputs), rank_(rank) {}

  std::size_t input_count() const { return inputs_.size(); }
  bool has_input(std::size_t index) const { return index < inputs_.size() && inputs_[index].term != Term(); }
  Term input(std::size_t index) const { return inputs_[index].term; }
  std::optional<float> scalar(std::size_t index) const {
    inputs_[index].is_scalar_read = true;
    return inputs_[index].scalar;
  }
  /// The rank of the output.
  std::size_t rank() const { return rank_; }

  Term constant(float value) const { return formula_.constant(value); }
  Term operator()(Opcode opcode, Term a, Term b = {}, Term c = {}) const { return formula_.apply(opcode, a, b, c); }

 private:
  kernels::Formula& formula_;
  std::span<const Input> inputs_;
  std::size_t rank_;
};

/// The primitive that rounds a float32 to float16 or to bfloat16.
constexpr Opcode rounding_to(DataType half) {
  return half == DataType::float16 ? Opcode::as_float16 : Opcode::as_bfloat16;
}

}  // namespace isonnx::ops
