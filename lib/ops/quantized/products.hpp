#pragma once

#include "kernels/quantization.hpp"
#include "lib/ops/product/product.hpp"

namespace isonnx::ops {

constexpr bool is_byte_integer(DataType type) { return type == DataType::uint8 || type == DataType::int8; }

/// The rounding into all levels of uint8 or int8, given the zero point. That is null for zero.
kernels::ByteRounding rounding_into(DataType type, const Tensor* zero_point);

/// A MatMulInteger followed by a Cast to float32.
std::unique_ptr<ProductOperator> make_matmul_integer_to_float(const Node& node);

}  // namespace isonnx::ops
