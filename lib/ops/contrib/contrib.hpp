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

inline Attributes convolution_attributes(const Composer& c) {
  return c.attributes({"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"});
}

}  // namespace isonnx::ops
