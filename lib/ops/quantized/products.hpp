#pragma once

#include "kernels/quantization.hpp"
#include "lib/ops/product/product.hpp"

namespace isonnx::ops {

constexpr bool is_byte_integer(DataType type) { return type == DataType::uint8 || type == DataType::int8; }

/// The rounding into all levels of uint8 or int8, given the zero point. That is null for zero.
kernels::ByteRounding rounding_into(DataType type, const Tensor* zero_point);

/// Writes blocks of sums into output 0 as float32, and applies a tail, which may be null. Call `finish` after the last.
class FloatSumWriter {
 public:
  /// Each sum becomes `fma(sum, factors[column], offsets[column])`; without factors, it is only converted.
  FloatSumWriter(ComputeContext& context, const Tail* tail, std::int64_t columns, const float* factors = nullptr,
                 const float* offsets = nullptr);

  void operator()(std::int64_t row, std::int64_t column, const kernels::SumTile& sums) const;
  void finish() const;

 private:
  ComputeContext& context_;
  const Tail* tail_;
  float* output_;
  std::int64_t columns_;
  const float* factors_;
  const float* offsets_;
  /// Absent where the tail cannot run block by block.
  std::optional<kernels::FormulaLoop> loop_;
};

/// A MatMulInteger followed by a Cast to float32.
std::unique_ptr<ProductOperator> make_matmul_integer_to_float(const Node& node);

}  // namespace isonnx::ops
