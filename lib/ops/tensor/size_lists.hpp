#pragma once

// Inputs that give a number for each axis: shapes, pads, repeats.

#include "lib/ops/base/arguments.hpp"

namespace isonnx::ops {

/// Throws if a list is too long to be about any tensor's axes. This bounds the work on it.
inline void require_list_length(size_t length) {
  constexpr size_t longest = 1024;
  if (length > longest) fail(ErrorCode::limit_exceeded, "a list of ", length, " axes is over the limit of ", longest);
}

/// The elements of such an input, which may be symbolic; nothing if it is omitted or even their count is unknown.
inline std::optional<Dims> size_list(const InferContext& context, size_t index) {
  if (!context.has_input(index)) return std::nullopt;
  require_type(context, index, {DataType::int64, DataType::int32});
  if (context.has_shape(index)) {
    const Dims& shape = context.shape(index);
    require(shape.size() <= 1, "input ", index, " must be a list, got shape ", shape);
    if (!shape.empty() && shape[0].is_number()) require_list_length(static_cast<size_t>(shape[0].number()));
  }
  return context.elements(index);
}

/// Throws if one of `sizes` is a negative number.
inline void require_sizes(const Dims& sizes, std::string_view what) {
  for (const Dim& size : sizes)
    require(!size.is_number() || size.number() >= 0, what, " cannot be negative, got ", sizes);
}

/// 0, 1, ..., count - 1.
inline Shape first_axes(size_t count) {
  Shape axes;
  while (axes.size() < count) axes.push_back(static_cast<int64_t>(axes.size()));
  return axes;
}

}  // namespace isonnx::ops
