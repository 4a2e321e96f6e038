#pragma once

#include <isonnx/operator.hpp>

namespace isonnx::ops {

/// A float16 or bfloat16 tensor in float32; any other as it is.
Tensor widen_half(Host& host, const Tensor& tensor);

/// Rounds a float32 tensor into a float16 or bfloat16 one of the same count.
void round_to_half(const kernels::Device& device, const Tensor& source, Tensor& target);

/// Runs the compute step with float16 and bfloat16 inputs widened to float32, and rounds each such output once. This
/// is what `widens_halves` in a definition asks for.
void compute_in_float32(const Operator& op, ComputeContext& context);

}  // namespace isonnx::ops
