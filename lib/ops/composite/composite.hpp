#pragma once

// Operators that are defined by others. One function serves shape inference, constant folding and sessions, which put
// the parts in the node's place (passes/composites.hpp).

#include <functional>

#include "lib/ops/composite/composer.hpp"

namespace isonnx::ops {

/// Writes the parts of a node, and gives each output that it has. It is first called with nothing known of the inputs,
/// and must then read all of the node's attributes. Its checks of shapes hold only as far as those are known.
using Composition = std::function<void(Composer&)>;

/// Adds a composite operator. `widens_halves` is not for these: see `Composer::widened`.
void add_composite(OperatorRegistry& registry, OperatorDefinition definition, Composition composition);

/// Null unless the operator is a composite.
const Composition* composition_of(const OperatorDefinition& definition);

}  // namespace isonnx::ops
