#pragma once

#include <isonnx/graph.hpp>

namespace isonnx::ops {

/// The attributes of QuantizeLinear and DequantizeLinear. A type that is not given is `undefined`.
struct QuantizeParams {
  std::int64_t axis = 1;
  /// Zero unless the scales are for blocks.
  std::int64_t block_size = 0;
  DataType output_type = DataType::undefined;
  DataType precision = DataType::undefined;
  bool saturate = true;

  static QuantizeParams of(const Node& node);
};

}  // namespace isonnx::ops
