#pragma once

#include "lib/ops/math/expression.hpp"

namespace isonnx::ops {

/// The float attributes of a function, in its own order.
struct Coefficients {
  double alpha = 0;
  double beta = 0;
};

/// A real function of each element of one input.
class UnaryFunction : public OperatorWithTraits {
 public:
  /// A generic lambda `function(x, coefficients)` of the operations in expression.hpp: a formula on float32.
  template <class Function>
    requires std::is_invocable_v<Function, expression::Traced, Coefficients>
  explicit UnaryFunction(Function function, Coefficients coefficients = {})
      : traced_(function), in_double_(function), coefficients_(coefficients) {}

  void infer(InferContext& context) const override;
  void compute(ComputeContext& context) const override;
  std::optional<Term> express(const FormulaContext& f) const override;

 protected:
  /// Integers that a subclass lets in are computed in double, and converted back as by Cast.
  virtual bool takes_integers() const { return false; }

  Term trace(expression::Traced x) const { return traced_(x, coefficients_).term(); }
  /// Applies the function to a float64 tensor. `result` may be `x`.
  void evaluate(const ComputeContext& context, const Tensor& x, Tensor& result) const;

 private:
  expression::Traced (*traced_)(expression::Traced x, Coefficients coefficients);
  expression::Strip (*in_double_)(expression::Strip x, Coefficients coefficients);
  Coefficients coefficients_;
};

/// The definition of an operator that is a `UnaryFunction`.
inline OperatorDefinition unary_definition(std::string name, int since = 1, std::string domain = {}) {
  return {.name = std::move(name),
          .domain = std::move(domain),
          .since = since,
          .widens_halves = true,
          .works_in_place = true};
}

}  // namespace isonnx::ops
