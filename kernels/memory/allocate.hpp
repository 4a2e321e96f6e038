#pragma once

#include <isonnx/detail/function_ref.hpp>
#include <isonnx/tensor.hpp>

namespace isonnx::kernels {

/// Where a kernel gets a temporary whose size grows with its operands, so that the run's budget counts it.
using Allocate = FunctionRef<Tensor(DataType type, const Shape& shape)>;

}  // namespace isonnx::kernels
