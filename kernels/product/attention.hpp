#pragma once

#include "kernels/product/batched_product.hpp"

namespace isonnx::kernels {

/// `finish(formula(Q·K)·V)`, a block of rows at a time, with the bits of the steps done one after the other. The two
/// products must have the same rows and batches; the second one's left operand is the first one's dense result. The
/// keys are multiplied by `key_scale` as they are loaded.
void attend(const Device& device, const BatchedProduct& scores, const Epilogue& formula, const BatchedProduct& mixing,
            const float* queries, const float* keys, const float* values, float* result, const Epilogue& finish = {},
            float key_scale = 1);

}  // namespace isonnx::kernels
