#pragma once

// Which numbers a value can hold.

#include <isonnx/facts.hpp>

namespace isonnx::ops {

/// Bounds that hold for `value` on every run, under the library's arithmetic. It looks at a few dozen producers at
/// most, so it takes constant time and has nothing to forget. Of `analysis` it asks only facts.
Range infer_range(const Value& value, Analysis& analysis);

/// The bounds of a tensor's elements.
Range range_of(const Tensor& tensor);

/// The bounds of all that a type can hold.
Range range_of(DataType type);

}  // namespace isonnx::ops
