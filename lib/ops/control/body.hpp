#pragma once

// The checks that operators with subgraphs share.

#include "lib/ops/base/arguments.hpp"

namespace isonnx::ops {

/// The graph attribute `attribute`. Throws if it is missing, or has other numbers of inputs or outputs.
inline const Graph& checked_subgraph(const Node& node, std::string_view attribute, size_t inputs, size_t outputs) {
  const Graph* graph = node.subgraph(attribute);
  require_valid(graph != nullptr, "attribute '", attribute, "' is missing");
  require_valid(graph->inputs().size() == inputs, "'", attribute, "' must have ", inputs, " inputs, got ",
                graph->inputs().size());
  require_valid(graph->outputs().size() == outputs, "'", attribute, "' must have ", outputs, " outputs, got ",
                graph->outputs().size());
  return *graph;
}

/// Hands a loop-carried value on to the next iteration. Throws if it has changed its type. An empty optional has
/// none, so what follows it must have the `declared` one, if there is one.
inline void carry(Datum& carried, Datum next, DataType declared = DataType::undefined) {
  require(!carried.is_nothing() || next.is_nothing() || declared == DataType::undefined || declared == next.type(),
          "a loop-carried value must keep its type, but is declared as ", declared, " and is now ", next);
  require(carried.is_nothing() || next.is_nothing() ||
              (carried.type() == next.type() && carried.is_sequence() == next.is_sequence()),
          "a loop-carried value must keep its type, but was ", carried, " and is now ", next);
  carried = std::move(next);
}

/// The only element of a bool tensor.
inline bool read_condition(const Tensor& condition) {
  require(condition.type() == DataType::boolean && condition.count() == 1, "a condition must be one bool, got ",
          condition);
  return read_int(condition) != 0;
}

}  // namespace isonnx::ops
