#pragma once

// 3x3 convolutions of bytes in Winograd's form, with a quarter of the products, of 16-bit factors. The sums are exactly
// those of the direct form. A panel of its weights is two arrays:
//   [point][pair][stride] of two int16   the transformed differences from the zero point, paired like the input
//   [stride] of int32                    the sum of each column's differences

#include "kernels/product/integer_gemm.hpp"

namespace isonnx::kernels {

/// Whether filters that `takes_winograd` gain from it on this CPU, and no input could make one of their sums too large.
bool suits_integer_winograd(const Device& device, const StoredWeights& source, const WeightShape& shape);

WeightFormat integer_winograd_format(const Device& device);

/// As `integer_gemm`, for weights in that format.
void convolve_by_integer_winograd(const Device& device, const ByteImage& a, const PackedWeights& b,
                                  const std::int32_t* bias, SumSink sink);

}  // namespace isonnx::kernels
