#pragma once

#include "kernels/batched_product.hpp"

namespace isonnx::kernels {

/// `formula(Q·K)·V`, a block of rows at a time, with the bits of the three steps done one after the other. The two
/// products must have the same rows and batches; the second one's left operand is the first one's dense result.
void attend(const Device& device, const BatchedProduct& scores, const Epilogue& formula, const BatchedProduct& mixing,
            const float* queries, const float* keys, const float* values, float* result);

}  // namespace isonnx::kernels
