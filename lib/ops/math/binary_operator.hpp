#pragma once

#include "lib/ops/base/arguments.hpp"
#include "lib/ops/base/traits.hpp"
#include "lib/ops/math/broadcast_map.hpp"

namespace isonnx::ops {

/// What operators of two broadcasting inputs share. Before opset 7, the second input could line up with any axis of the
/// first rather than with its end.
class BinaryOperator : public OperatorWithTraits {
 public:
  std::optional<Term> express(const FormulaContext& f) const final {
    return axis_ && !f.scalar(1) ? std::nullopt : formula(f);
  }

 protected:
  /// Reads the old attributes `broadcast` and `axis`.
  explicit BinaryOperator(const Node& node);
  /// `axis` is where the second input starts.
  explicit BinaryOperator(std::optional<int64_t> axis) : axis_(axis) {}

  virtual std::optional<Term> formula(const FormulaContext& /*f*/) const { return std::nullopt; }

  /// The shape of the result, if the ranks are known. Throws if the inputs do not broadcast.
  std::optional<Dims> result_shape(const InferContext& context) const;

  /// A view of `second` that broadcasts against input 0 as in NumPy.
  Tensor lined_up(const ComputeContext& context, const Tensor& second) const;

  /// Computes the output from input 0 and `second`, which has the shape of input 1.
  template <class Result, class A, class B, class Function>
  void map(ComputeContext& context, const Tensor& second, Function function, int64_t cost = 1) const {
    const Tensor view = axis_ ? lined_up(context, second) : Tensor();
    map_elements<Result, A, B>(context, {&context.input(0), axis_ ? &view : &second}, context.output(), function, cost);
  }

  /// The same where both inputs and the output have one type.
  template <class T, class Function>
  void map(ComputeContext& context, Function function, int64_t cost = 1) const {
    map<T, T, T>(context, context.input(1), function, cost);
  }

 private:
  size_t missing_axes(size_t first_rank, size_t second_rank) const;

  std::optional<int64_t> axis_;
};

}  // namespace isonnx::ops
