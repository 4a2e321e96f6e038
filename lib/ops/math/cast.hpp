#pragma once

#include "lib/ops/math/conversion.hpp"

namespace isonnx::ops {

/// The element type that an attribute gives by number. Without a fallback, the attribute must be there.
DataType type_attribute(const Node& node, std::string_view name, std::optional<DataType> fallback = std::nullopt);

/// The parameters of a Cast or a CastLike.
struct CastParams {
  /// `undefined` for CastLike, whose second input has the type.
  DataType to = DataType::undefined;
  Float8Rules rules{};

  static CastParams of(const Node& node);
};

}  // namespace isonnx::ops
