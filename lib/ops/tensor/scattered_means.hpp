#pragma once

#include <isonnx/operator.hpp>

namespace isonnx::ops {

/// Adds each of `terms` to the one of `totals` that the node's indices name.
using ScatterAdd = FunctionRef<void(Tensor& totals, const Tensor& terms)>;

/// The mean of each element of `data` and its updates, in float64, int64 or uint64. Integers are rounded down.
Tensor scattered_means(const ComputeContext& context, const Tensor& data, const Tensor& updates, ScatterAdd add);

}  // namespace isonnx::ops
