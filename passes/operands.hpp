#pragma once

// Reading the operands of arithmetic, and computing new constants from them.

#include <isonnx/evaluation.hpp>
#include <isonnx/rewriter.hpp>
#include <optional>

namespace isonnx::passes {

/// Whether it is float32 or float64. A half is rounded after each operator, so it notices where two become one.
constexpr bool is_full_float(DataType type) { return type == DataType::float32 || type == DataType::float64; }

/// The node that makes `value`, if it is the standard operator `op_type` with two operands and the broadcasting of
/// opset 7 and later. Else null.
Node* arithmetic_behind(const Value* value, std::string_view op_type);

/// The node that reads `value`, if nothing else does and it lies in the same graph. Merging the two then neither
/// repeats work nor moves it into a loop.
Node* sole_reader(const Value* value);

/// Whether a changed copy of this constant would add much to the model, since others go on reading it.
bool is_large_and_shared(const Value* constant);

/// Whether this is a constant that the file stores sparse. What is computed from it would be stored dense.
bool must_stay_sparse(const Value* value, const Rewriter& rewriter);

/// The operands of a binary operator, one of which is a constant.
struct ConstantOperand {
  Value* variable;
  Value* constant;

  /// The constant may stand first only if the operator commutes. Nothing before opset 7, where broadcasting differs.
  static std::optional<ConstantOperand> of(const Node& node);

  const Tensor& contents() const { return *constant->constant(); }
};

/// The number in a constant of one element.
std::optional<double> single_number(const Value* value);

/// The number that every element of a tensor holds, bit for bit.
std::optional<double> uniform_number(const Tensor& tensor);

/// Whether broadcasting `operand` against `value` is proved to leave the shape of `value` as it is.
bool keeps_shape(const Facts& value, const Facts& operand);

/// Whether a tensor holds neither an infinity nor a NaN.
bool is_finite(const Tensor& tensor);

/// A tensor that holds `number` throughout.
Tensor filled(DataType type, const Shape& shape, double number);

/// Adds a node like `original`, with other inputs and one output.
Node& rebuild(const Node& original, const std::vector<Value*>& inputs, Rewriter& rewriter);

/// Replaces `old` by `successor`, a value that this rewrite has made, and which takes over its name.
void supersede(Value* old, Value* successor, Rewriter& rewriter);

}  // namespace isonnx::passes
