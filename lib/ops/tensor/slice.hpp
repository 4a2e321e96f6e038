#pragma once

#include "lib/ops/base/arguments.hpp"

namespace isonnx::ops {

/// What a Slice takes from one axis: `count` positions, `step` apart, from `start` on.
struct SliceRange {
  /// Counts negative bounds from the end, and clamps them to an axis of `size`. Throws if `step` is zero.
  static SliceRange of(const Dim& size, const Dim& start, const Dim& end, int64_t step);

  /// Whether it is proved to take all of an axis of `size`, in order.
  bool is_whole(const Dim& size) const { return start == 0 && step == 1 && count == size; }

  /// Where `count` is 0, this is no position.
  Dim start;
  Dim count;
  /// Where `count` is the number 0 or 1, this is 1.
  int64_t step = 1;
};

/// Four lists of one length, as the node gives them, with its omitted axes and steps filled in.
struct SliceParams {
  /// Nothing unless they are attributes or constants. Throws if their lengths differ.
  static std::optional<SliceParams> of(const Node& node);

  /// The range of every axis of `shape`, sliced or not. Throws if the axes do not fit it.
  std::vector<SliceRange> ranges(const Dims& shape) const;

  Shape starts;
  Shape ends;
  Shape axes;
  Shape steps;
};

}  // namespace isonnx::ops
