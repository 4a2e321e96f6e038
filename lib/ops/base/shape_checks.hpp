#pragma once

// Checks of whole shapes. Each passes an input that is omitted or of unknown rank, and any size that may yet fit.

#include <algorithm>

#include "lib/ops/base/arguments.hpp"

namespace isonnx::ops {

inline void require_shape(const InferContext& context, size_t input, const Dims& shape) {
  if (!context.has_shape(input)) return;
  require(std::ranges::equal(context.shape(input), shape, may_equal), "input ", input, " must have shape ", shape,
          ", got ", context.shape(input));
}

inline void require_broadcasts_to(const InferContext& context, size_t input, const Dims& shape) {
  if (!context.has_shape(input)) return;
  const Dims& own = context.shape(input);
  const auto fits = [](const Dim& from, const Dim& to) { return from == 1 || may_equal(from, to); };
  require(own.size() <= shape.size() && std::equal(own.rbegin(), own.rend(), shape.rbegin(), fits), "input ", input,
          " must broadcast to ", shape, ", got shape ", own);
}

/// `factor` must be positive; `what` names the size.
inline void require_multiple(const Dim& size, int64_t factor, std::string_view what) {
  require(!size.is_number() || size.number() % factor == 0, what, " must be a multiple of ", factor, ", got ", size);
}

}  // namespace isonnx::ops
