#pragma once

#include <algorithm>

#include "lib/ops/base/arguments.hpp"

namespace isonnx::passes {

/// Axes in ascending order: counted from the front if the rank is known, else as they are written.
inline Shape sorted_axes(Shape axes, std::optional<std::size_t> rank) {
  for (std::int64_t& axis : axes)
    if (rank && axis < 0) axis += static_cast<std::int64_t>(*rank);
  std::ranges::sort(axes);
  return axes;
}

/// The sorted axes that a Reduce operator works along, for an input of `rank`. Nothing if they are not known.
/// Throws if they do not fit the rank.
inline std::optional<Shape> reduced_axes(const Node& reduce, std::optional<std::size_t> rank) {
  std::optional<Shape> axes = ops::IntsArgument(reduce, "axes", 1, reduce.is("ReduceSum") ? 13 : 18).get(reduce);
  if (!axes) return std::nullopt;
  if (axes->empty() && reduce.get<std::int64_t>("noop_with_empty_axes", 0) == 0) {
    if (!rank) return std::nullopt;
    while (axes->size() < *rank) axes->push_back(std::ssize(*axes));
  }
  return sorted_axes(rank ? ops::normalize_axes(*axes, *rank) : *axes, rank);
}

}  // namespace isonnx::passes
