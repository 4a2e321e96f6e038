#pragma once

// What an operator can offer to the runtime, so that it is fused or runs in another layout with the same bits.

#include <isonnx/operator.hpp>

#include "kernels/formula.hpp"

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
  };

  FormulaContext(kernels::Formula& formula, std::span<const Input> inputs, std::size_t rank)
      : formula_(formula), inputs_(inputs), rank_(rank) {}

  std::size_t input_count() const { return inputs_.size(); }
  bool has_input(std::size_t index) const { return index < inputs_.size() && inputs_[index].term != Term(); }
  Term input(std::size_t index) const { return inputs_[index].term; }
  std::optional<float> scalar(std::size_t index) const { return inputs_[index].scalar; }
  /// The rank of the output.
  std::size_t rank() const { return rank_; }

  Term constant(float value) const { return formula_.constant(value); }
  Term operator()(Opcode opcode, Term a, Term b = {}, Term c = {}) const { return formula_.apply(opcode, a, b, c); }

 private:
  kernels::Formula& formula_;
  std::span<const Input> inputs_;
  std::size_t rank_;
};

/// An operator that, on float32, is a formula of its inputs. A bool input or output is 1 or 0 there.
class Expressible {
 public:
  virtual ~Expressible() = default;

  /// Writes output 0 as a formula whose inputs broadcast as in NumPy; nothing where these parameters have none. A
  /// reduction of the last axis that keeps that axis gives its one value per row.
  virtual std::optional<Term> express(const FormulaContext& f) const = 0;
  /// Whether that input must have one element, where a formula would let it broadcast.
  virtual bool takes_scalar(std::size_t /*index*/) const { return false; }
};

/// If every input and output 0 are float32 and `op` has a formula, computes output 0 by it and returns true.
/// The formula is written anew at each call, since it may depend on the output's rank and on inputs of one element.
bool compute_by_formula(const Expressible& op, ComputeContext& context);

/// An operator over [N, C, spatial axes...] that can also work on [N, spatial axes..., C].
class ChannelsLastCapable {
 public:
  virtual ~ChannelsLastCapable() = default;

  /// Whether it can with these parameters. It is asked only where input 0 is float32 and output 0 is the only output.
  virtual bool can_run_channels_last(const InferContext& /*context*/) const { return true; }
  /// As `Operator::compute`, with input 0 and output 0 (and its shape) channels-last. Other inputs are as they were.
  virtual void compute_channels_last(ComputeContext& context) const = 0;
};

}  // namespace isonnx::ops
