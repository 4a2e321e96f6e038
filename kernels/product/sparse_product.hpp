#pragma once

// After a Relu, half or more of the terms of a product are zeros, and leaving them out changes no bit. With a finite
// weight such a term is a zero too, which can only change the sign of a chunk's sum while that is zero; and a total
// starts at +0, so it never takes that sign.

#include "kernels/product/gemm.hpp"

namespace isonnx::kernels {

/// Whether the weights allow it, and a sample of A has so many zeros that skipping them is faster.
bool gains_from_skipping_zeros(const Device& device, const RowSource& a, const PackedWeights& b);

/// The columns of `gemm` that lie in whole panels, without the terms that are zeros. The epilogue's part outside the
/// registers needs no whole rows.
void multiply_skipping_zeros(const Device& device, const RowSource& a, const PackedWeights& b, const Tile& c,
                             const Epilogue& epilogue);

}  // namespace isonnx::kernels
