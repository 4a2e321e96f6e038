#pragma once

// Permutations as Transpose takes them: axis i of the result is axis perm[i] of the source.

#include <isonnx/shape.hpp>
#include <numeric>

namespace isonnx::ops {

/// The dimensions or strides of the transpose.
template <class List>
List permuted(const List& list, const Shape& perm) {
  List result = list;
  for (std::size_t axis = 0; axis < perm.size(); ++axis) result[axis] = list[static_cast<std::size_t>(perm[axis])];
  return result;
}

/// The permutation that undoes `perm`.
inline Shape inverse(const Shape& perm) {
  Shape result = perm;
  for (std::size_t axis = 0; axis < perm.size(); ++axis)
    result[static_cast<std::size_t>(perm[axis])] = static_cast<std::int64_t>(axis);
  return result;
}

/// From [N, C, spatial...] to [N, spatial..., C], for a rank of 2 or more.
inline Shape to_channels_last(std::size_t rank) {
  Shape perm = Shape::filled(rank, 0);
  std::iota(perm.begin() + 1, perm.end(), 2);
  perm.back() = 1;
  return perm;
}

/// From [N, spatial..., C] to [N, C, spatial...].
inline Shape to_channels_first(std::size_t rank) { return inverse(to_channels_last(rank)); }

}  // namespace isonnx::ops
