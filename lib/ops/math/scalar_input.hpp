#pragma once

// Inputs that hold a single parameter, such as a length or an axis.

#include "lib/ops/base/arguments.hpp"

namespace isonnx::ops {

/// Throws unless the input is omitted or may have exactly one element.
inline void require_scalar(const InferContext& context, size_t index) {
  if (!context.has_shape(index)) return;
  require(may_equal(product(context.shape(index)), 1), "input ", index, " must be a scalar, got shape ",
          context.shape(index));
}

/// The value of an int32 or int64 input of one element, as far as it is known.
inline Dim scalar_input(const InferContext& context, size_t index) {
  require_type(context, index, {DataType::int32, DataType::int64});
  require_scalar(context, index);
  const std::optional<Dims> elements = context.elements(index);
  return elements && elements->size() == 1 ? elements->front() : Dim();
}

/// Throws if `size` is a number below `least`; `what` names it.
inline Dim at_least(Dim size, int64_t least, std::string_view what) {
  require(!size.is_number() || size.number() >= least, what, " must be at least ", least, ", got ", size);
  return size;
}

}  // namespace isonnx::ops
