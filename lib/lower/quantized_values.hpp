#pragma once

#include "lib/lower/lowering.hpp"
#include "lib/ops/base/arguments.hpp"
#include "lib/ops/quantized/products.hpp"

namespace isonnx::lower {

/// A uint8 or int8 value and the constants that say which float32 numbers it stands for.
struct Quantized {
  Value* bytes;
  DataType type;
  Tensor scales;
  /// No tensor stands for zero.
  Tensor zero_points;

  float scale(std::int64_t index = 0) const { return scales.data<float>()[index % scales.count()]; }
  kernels::ByteRounding rounding() const { return ops::rounding_into(type, zero_points ? &zero_points : nullptr); }
  bool has_the_levels_of(const Quantized& other) const {
    return type == other.type && scale() == other.scale() && rounding().zero_point == other.rounding().zero_point;
  }
};

/// The bytes that a valid QuantizeLinear gives or a valid DequantizeLinear takes, if both sides are as described above.
std::optional<Quantized> quantized_by(const Node* node, Lowering& lowering);

/// The same if there is one scale, which keeps the order of the levels and is far from overflow and underflow.
std::optional<Quantized> uniformly_quantized_by(const Node* node, Lowering& lowering);

/// Adds a step that looks up the bytes that `quantize` would make of `reals`, with the same bits. Null unless `reals`
/// is an elementwise function of one dequantized value.
Value* look_up(const Value* reals, const Node& quantize, Lowering& lowering);

}  // namespace isonnx::lower
