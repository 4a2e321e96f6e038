#pragma once

#include <isonnx/rewriter.hpp>

namespace isonnx::passes {

/// Whether the type is bool, or a real number of 8 bits or more other than a float8.
constexpr bool is_ordinary_number(DataType type) {
  return type == DataType::boolean || (is_integer(type) && bit_width(type) >= 8) ||
         (is_floating(type) && bit_width(type) >= 16);
}

/// Whether casting `value` to `type` is proved to keep every element as the number that it is.
bool is_lossless_cast(const Value* value, DataType type, const Rewriter& rewriter);

}  // namespace isonnx::passes
