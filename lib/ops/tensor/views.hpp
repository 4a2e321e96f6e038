#pragma once

#include "lib/ops/base/arguments.hpp"

namespace isonnx::ops {

/// The run of `whole`'s elements from number `first` on, in `shape`, without a copy.
inline Tensor part_of(const Tensor& whole, int64_t first, const Shape& shape) {
  return {whole.type(), shape, whole.bytes() + static_cast<size_t>(first) * element_size(whole.type()), whole.owner()};
}

/// Gives an output the elements of `source` that lie `strides` apart from number `first` on, read as an array of
/// `shape`, whose count must be the output's. That is a view where they are one run, and a copy otherwise.
void set_strided_output(ComputeContext& context, size_t index, const Tensor& source, int64_t first,
                        const Shape& strides, const Shape& shape);

/// The same for `source`, read as an array of `shape`, with its axis `perm[i]` moved to place i.
void set_transposed_output(ComputeContext& context, const Tensor& source, const Shape& shape, const Shape& perm);

/// A dense copy of the array of `shape` whose elements lie `strides` apart in `source`, from element `offset` on.
Tensor dense_copy(const ComputeContext& context, const Tensor& source, std::int64_t offset, const Shape& strides,
                  const Shape& shape);

/// The Transpose of a tensor, as a temporary of the step.
Tensor transposed(const ComputeContext& context, const Tensor& x, const Shape& perm);

/// Computes output 0 of an operator that works channels-last: `compute` gets input 0 in that layout, and fills a
/// tensor in it.
void through_channels_last(ComputeContext& context, FunctionRef<void(const Tensor& input, Tensor& output)> compute);

}  // namespace isonnx::ops
