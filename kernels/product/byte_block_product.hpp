#pragma once

#include "kernels/product/gemm.hpp"

namespace isonnx::kernels {

/// `gemm` for weights whose shape takes bytes. The rows of `a` must be contiguous, and the epilogue must not need them
/// whole.
void multiply_by_byte_blocks(const Device& device, int64_t rows, Matrix a, const PackedWeights& b, float* c,
                             int64_t c_stride, const Epilogue& epilogue);

}  // namespace isonnx::kernels
