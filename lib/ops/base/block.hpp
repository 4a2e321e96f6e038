#pragma once

// Arithmetic on slices of float32 or float64 matrices, one primitive of kernels/formula/elementwise.hpp at a time.

#include <type_traits>

#include "kernels/formula/elementwise.hpp"
#include "lib/ops/base/arguments.hpp"

namespace isonnx::ops {

using kernels::Opcode;

/// Rows that are `stride` elements apart. With a stride of zero, one row stands for all.
template <class T>
struct Block {
  T* data = nullptr;
  int64_t stride = 0;

  /// The part that starts at this row and column.
  Block from(int64_t row, int64_t column) const { return {data + row * stride + column, stride}; }
  Block<const T> read_only() const { return {data, stride}; }
};

/// An operand: a block, or one number that outlives the operation.
template <class T>
struct BlockOperand {
  BlockOperand() = default;
  BlockOperand(Block<T> block) : data(block.data), stride(block.stride), repeats(false) {}
  BlockOperand(Block<const T> block) : data(block.data), stride(block.stride), repeats(false) {}
  BlockOperand(const T& number) : data(&number) {}

  const T* data = nullptr;
  int64_t stride = 0;
  bool repeats = true;
};

/// Applies primitives to blocks of one size. A result may be one of the operands.
template <class T>
struct BlockArithmetic {
  const kernels::ElementwiseKernels& primitives;
  int64_t rows;
  int64_t columns;

  /// The same for blocks that are `factor` times as wide.
  BlockArithmetic widened(int64_t factor) const { return {primitives, rows, factor * columns}; }

  void operator()(Block<T> result, Opcode opcode, BlockOperand<T> a, BlockOperand<T> b = {},
                  BlockOperand<T> c = {}) const {
    if constexpr (std::is_same_v<T, float>) {
      const kernels::TileOperand operands[] = {
          {a.data, a.stride, a.repeats}, {b.data, b.stride, b.repeats}, {c.data, c.stride, c.repeats}};
      primitives.apply(opcode, operands, {result.data, result.stride, rows, columns});
    } else {
      for (int64_t row = 0; row < rows; ++row) {
        const auto in_row = [&](const BlockOperand<T>& x) {
          return kernels::DoubleOperand{x.data + row * x.stride, x.repeats};
        };
        const kernels::DoubleOperand operands[] = {in_row(a), in_row(b), in_row(c)};
        primitives.apply_to_doubles(opcode, operands, result.data + row * result.stride, columns);
      }
    }
  }
};

}  // namespace isonnx::ops
