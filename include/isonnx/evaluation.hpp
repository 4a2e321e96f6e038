#pragma once

// What a pass needs to work with constants and bounds, by the library's own arithmetic.

#include <isonnx/facts.hpp>

namespace isonnx {

/// The only output of a standard operator of the newest opset. An empty `Tensor` is an omitted input.
ISONNX_API Tensor compute(std::string_view op_type, const std::vector<Tensor>& inputs, Attributes attributes = {});

/// The tensor, cast to `type`.
inline Tensor converted(const Tensor& tensor, DataType type) {
  return tensor.type() == type ? tensor : compute("Cast", {tensor}, {{"to", type}});
}

/// The bounds of a tensor's elements.
ISONNX_API Range range_of(const Tensor& tensor);

/// The bounds of all that a type can hold.
ISONNX_API Range range_of(DataType type);

/// Whether the type is bool, or a real number of 8 bits or more other than a float8.
constexpr bool is_ordinary_number(DataType type) {
  return type == DataType::boolean || (is_integer(type) && bit_width(type) >= 8) ||
         (is_floating(type) && bit_width(type) >= 16);
}

/// Whether a Cast keeps each element within `held` as the number that it is.
ISONNX_API bool is_lossless_cast(DataType from, const Range& held, DataType to);

}  // namespace isonnx
