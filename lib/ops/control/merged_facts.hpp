#pragma once

// Facts about a value that may come from more than one place: a branch, an iteration, a sequence's element.

#include <isonnx/operator.hpp>

namespace isonnx::ops {

/// What holds for a value that is either `a` or `b`.
Facts either(const Facts& a, const Facts& b);

/// The same facts without the contents.
Facts without_contents(Facts facts);

/// Infers a loop's "body", whose inputs from `first_input` on are fed, after the first iteration, by `carried` outputs
/// from `first_output` on.
class CarriedInference {
 public:
  CarriedInference(const Node& loop, std::size_t first_input, std::size_t first_output, std::size_t carried);

  /// On entry `inputs` describes the first iteration, and on return every iteration. Returns the body's outputs.
  std::vector<Facts> operator()(const InferContext& context, std::vector<Facts>& inputs) const;

  /// The element type that the body declares for a carried value, or `undefined`.
  DataType declared_type(std::size_t index) const { return declared_types_[index]; }

 private:
  bool may_change_type(std::size_t index, const Facts& facts) const;

  std::size_t first_input_;
  std::size_t first_output_;
  std::size_t carried_;
  int attempts_;
  bool carries_optionals_;
  std::vector<DataType> declared_types_;
};

}  // namespace isonnx::ops
