#pragma once

// What the operators of ONNX Runtime's own domain share.

#include "lib/ops/composite/composite.hpp"

namespace isonnx::ops {

inline OperatorDefinition microsoft_operator(std::string name, Arity inputs, Arity outputs = {}) {
  return {.name = std::move(name), .domain = "com.microsoft", .inputs = inputs, .outputs = outputs};
}

/// For the inputs that must be there although an optional one comes before them.
inline void require_inputs(const Composer& c, std::initializer_list<size_t> inputs) {
  for (const size_t input : inputs) require_valid(c.has_input(input), "input ", input, " may not be omitted");
}

/// Throws unless the input is omitted or may have one element.
inline void require_one_element(const Composer& c, size_t input) {
  if (!c.has_shape(input)) return;
  require(may_equal(product(c.shape(input)), 1), "input ", input, " must have one element, got shape ", c.shape(input));
}

/// What a simplified layer normalization multiplies by, over the axes from `first` on, as float32.
inline Value* inverse_root_mean_square(Composer& c, Value* x, int64_t first, float epsilon) {
  const std::optional<size_t> rank = c.facts(x).rank();
  if (!rank) return c.undecided(DataType::float32);
  Attribute::Ints axes;
  for (size_t axis = normalize_axis(first, *rank); axis < *rank; ++axis) axes.push_back(static_cast<int64_t>(axis));
  Value* wide = c.widened(x);
  Value* mean = c.op("ReduceMean", {c.op("Mul", {wide, wide}), c.list(axes)});
  return c.cast(c.op("Reciprocal", {c.op("Sqrt", {c.op("Add", {mean, c.number(epsilon, mean)})})}), DataType::float32);
}

inline Attributes convolution_attributes(const Composer& c) {
  return c.attributes({"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"});
}

}  // namespace isonnx::ops
