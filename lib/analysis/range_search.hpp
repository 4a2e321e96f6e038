#pragma once

#include <isonnx/operator.hpp>

namespace isonnx::ops {

/// Bounds that hold for `value` on every run, under the library's arithmetic. It looks at a few dozen producers at
/// most, so it takes constant time and has nothing to forget. Of `analysis` it asks only facts.
Range infer_range(const Value& value, Analysis& analysis, const OperatorRegistry& operators);

}  // namespace isonnx::ops
