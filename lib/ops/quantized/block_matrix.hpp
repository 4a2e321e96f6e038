#pragma once

// A matrix of codes of 2, 4 or 8 bits, a column after the other, with a scale for each block of a column. The operators
// isonnx.BlockMatMul and isonnx.BlockGather have it as their inputs from 1 on: the codes, the float32 scales, and
// optionally the zero points and each row's block.

#include <array>
#include <isonnx/operator.hpp>

#include "lib/ops/product/constant_weights.hpp"

namespace isonnx::ops {

class BlockMatrix {
 public:
  enum Input : std::size_t { codes = 1, scales, zero_points, groups };
  /// What the codes stand for. With a code book, a byte has its first code on top, and the blocks run across columns.
  enum class Coding : std::uint8_t { integers, float4, normal_float4 };

  /// For each input, its contents; null where it is omitted.
  using Operands = std::array<const Tensor*, groups + 1>;

  explicit BlockMatrix(const Node& node);

  int64_t depth() const { return shape_.depth; }
  int64_t columns() const { return shape_.columns; }

  /// Throws unless the inputs have the types and the counts that the attributes demand.
  void check(const InferContext& context) const;

  /// In the narrowest format that holds them, or else as float32. The matrix must not be empty.
  std::shared_ptr<ConstantWeights> weights(const Operands& operands,
                                           FunctionRef<Tensor(DataType, const Shape&)> allocate) const;
  /// Writes what a column stands for.
  void decode_column(const Operands& operands, int64_t column, float* target) const;

  /// Whether the two stand for the same numbers, given equal operands.
  bool is_read_like(const BlockMatrix& other) const;

 private:
  int64_t blocks() const;
  int zero_point(const Tensor& packed, int64_t column, int64_t block) const;

  kernels::WeightShape shape_;
  int bits_;
  Coding coding_;
};

/// The operands of such a node, if all are constants.
std::optional<BlockMatrix::Operands> constant_block_operands(const Node& node);

}  // namespace isonnx::ops
