#pragma once

#include "lib/ops/math/conversion.hpp"

namespace isonnx::ops {

/// The parameters of a Cast or a CastLike.
struct CastParams {
  /// `undefined` for CastLike, whose second input has the type.
  DataType to = DataType::undefined;
  Float8Rules rules{};

  static CastParams of(const Node& node);
};

}  // namespace isonnx::ops
