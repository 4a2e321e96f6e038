#pragma once

// Products of 8-bit integers, whose sums are exact.

#include "kernels/product/packed_weights.hpp"
#include "kernels/product/patches.hpp"

namespace isonnx::kernels {

/// The left operand: the patches of a channels-last uint8 or int8 image, or the rows of a matrix if the window has no
/// axes.
struct ByteImage {
  const Tensor& image;
  const Window& window;
  /// Of the image's type; null for zero. Row `i` takes element `first_zero_point + i`, and they repeat.
  const Tensor* zero_points = nullptr;
  int64_t first_zero_point = 0;
};

/// Takes a block of finished sums. It is called from several threads at once.
using SumSink = FunctionRef<void(int64_t row, int64_t column, const SumTile& sums)>;

/// Multiplies by weights that are packed as quads. Each sum is that of `(x - zero point) * (weight - zero point)`, plus
/// the column's bias unless that is null. The result must not be empty.
void integer_gemm(const Device& device, Allocate allocate, const ByteImage& a, const PackedWeights& b,
                  const std::int32_t* bias, SumSink sink);

/// The same without a bias, into bytes. The target has offsets.
void integer_gemm(const Device& device, Allocate allocate, const ByteImage& a, const PackedWeights& b,
                  const Requantization& target);

}  // namespace isonnx::kernels
