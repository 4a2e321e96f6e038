#pragma once

#include "kernels/product/format_quads.hpp"
#include "kernels/product/integer_gemm.hpp"
#include "lib/ops/product/product.hpp"

namespace isonnx::ops {

constexpr bool is_byte_integer(DataType type) { return type == DataType::uint8 || type == DataType::int8; }

/// The rounding into all levels of uint8 or int8, given the zero point. That is null for zero.
kernels::ByteRounding rounding_into(DataType type, const Tensor* zero_point);

/// Integer filters as the right operand of a product; nothing unless such a convolution takes that shape.
std::optional<WeightView> view_of_filters(const Shape& filters, const ConvParams& params, bool may_take_winograd);

/// uint8 or int8 weights, to be packed as quads. There is one zero point, or one for each column from `first` on; null
/// stands for zero.
kernels::StoredWeights stored_bytes(const Tensor& weights, const WeightView& view, const Tensor* zero_points,
                                    std::int64_t first = 0);

/// A product of bytes, with its temporaries from the step's host.
void multiply_bytes(const ComputeContext& context, const kernels::ByteImage& a, const kernels::PackedWeights& b,
                    const std::int32_t* bias, kernels::SumSink sink);

/// A MatMulInteger followed by a Cast to float32.
std::unique_ptr<Operator> make_matmul_integer_to_float(const Node& node);

}  // namespace isonnx::ops
