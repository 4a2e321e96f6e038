#pragma once

// Tensors that grow along their first axis without being copied. Such a tensor views the start of a larger block. Any
// number may view one block, and the one that reaches furthest may be extended over what follows it, so the elements
// of a tensor still never change.

#include <isonnx/operator.hpp>

namespace isonnx::ops {

/// The same elements, as a tensor that makes room to grow when it is first extended.
Tensor growable(const Tensor& rows);

/// A copy with room for `capacity` rows, which takes no memory until it is used.
Tensor with_room(const Tensor& rows, std::int64_t capacity);

/// Stands for several such tensors whose second axis is 1, as if they were joined along that and filled up to the
/// longest. It has no elements of its own.
Tensor bundle(std::vector<Tensor> members);
/// Null unless it is a bundle.
const std::vector<Tensor>* members_of(const Tensor& tensor);

/// The first `count` rows, without a copy.
Tensor first_rows(const Tensor& rows, std::int64_t count);

/// If nobody else views the block of `rows`, lets whatever lay behind them be written over.
void reclaim_room(const Tensor& rows);

/// Sets an output, in its inferred shape, to `past` followed by `parts`. Those have `axis` where the other two have
/// their first. Only the parts are copied if `past` is growable and has room.
Tensor append_rows(ComputeContext& context, std::size_t output, const Tensor& past, std::size_t axis,
                   std::span<const Tensor> parts);

/// `past` with further rows up to `shape`, which are yet to be written. If it has no room, the memory is that output's.
Tensor extended(ComputeContext& context, std::size_t output, const Tensor& past, const Shape& shape);

/// The permutation that brings `axis` to the front.
Shape axis_first(std::size_t axis, std::size_t rank);

}  // namespace isonnx::ops
