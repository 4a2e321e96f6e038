#pragma once

// Conversions between float32, int32 sums and 8-bit integers. Bytes are passed as uint8 whatever their type.

#include <cstdint>

#include "kernels/kernel_table.hpp"

namespace isonnx::kernels {

/// The scales and zero points of a run of elements: one of each, or one for each element.
struct RunParameters {
  const float* scales;
  /// Null for zero.
  const std::uint8_t* zero_points;
  bool is_per_element;
  bool is_signed;
};

/// How a real number, in units of the scale, becomes a byte: it is rounded to even, moved by the zero point, and
/// held between the bounds. A NaN gives `low`.
struct ByteRounding {
  std::int32_t zero_point;
  std::int32_t low;
  std::int32_t high;
};

/// Rows of int32 sums, each readable up to a whole number of vectors.
struct SumTile {
  std::int32_t* data;
  int64_t row_stride;
  int64_t rows;
  int64_t columns;
};

/// How sums become the bytes of a matrix: `fma(sum, factors[column], offsets[column])`, rounded. Null offsets are zero.
struct Requantization {
  const float* factors;
  const float* offsets;
  ByteRounding rounding;
  std::uint8_t* y;
  int64_t row_stride;
};

/// `a * (b * product_factor + a_factor) + (b * b_factor + offset)` as three fused multiply-adds, where each byte is
/// first XORed with its `flip`, which makes a signed one unsigned.
struct ByteSum {
  float a_factor;
  float b_factor;
  float offset;
  std::int32_t a_flip;
  std::int32_t b_flip;
  float product_factor = 0;
};

struct QuantizationKernels {
  /// `round(x / scale) + zero_point`, held between `low` and `high`. A NaN gives 0.
  void (*quantize)(const float* x, int64_t count, const RunParameters& parameters, float low, float high,
                   std::uint8_t* y);
  /// `(x - zero_point) * scale`.
  void (*dequantize)(const std::uint8_t* x, int64_t count, const RunParameters& parameters, float* y);
  /// Lowers `range[0]` and raises `range[1]` until they take in all elements that are not NaN.
  void (*widen_range)(const float* x, int64_t count, float* range);

  void (*requantize)(const SumTile& sums, const Requantization& target);
  /// `fma(sum, factors[column], offsets[column])`. Null factors are one, and null offsets zero.
  void (*sums_to_floats)(const SumTile& sums, const float* factors, const float* offsets, float* y, int64_t row_stride);
  void (*add)(const std::uint8_t* a, const std::uint8_t* b, int64_t count, const ByteSum& sum,
              const ByteRounding& rounding, std::uint8_t* y);
  /// Copies bytes, each XORed with `flip`.
  void (*copy_flipped)(const std::uint8_t* x, int64_t count, std::uint8_t flip, std::uint8_t* y);
};

ISONNX_DECLARE_KERNEL_TABLE(QuantizationKernels);

}  // namespace isonnx::kernels
