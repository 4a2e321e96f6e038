#pragma once

// What the analysis adds to the result of an operator's shape function. An omitted input is null.

#include <isonnx/facts.hpp>
#include <span>

#include "lib/ops/base/elements.hpp"
#include "lib/ops/base/evaluate.hpp"

namespace isonnx::ops {

using InputFacts = std::span<const Facts* const>;

/// Sharpens the output's dimensions with what holds because the node succeeds.
void apply_forced_sizes(const Node& node, InputFacts inputs, Facts& output);

/// Whether engines disagree on the shape of the node's result, so that no rewrite may rely on ours: with an empty list
/// of axes, Squeeze removes none here and in ONNX's reference, and all of size 1 in ONNX Runtime.
bool is_disputed(const Node& node, InputFacts inputs);

/// Records the sizes that cannot be zero, given that the node runs and succeeds.
void learn_from_success(const Node& node, InputFacts inputs, const Facts& output);

/// Sets the contents of small outputs: `constant` where all elements are numbers, else `elements`.
void follow_contents(const Node& node, InputFacts inputs, std::span<Facts> outputs, Host& host,
                     const OperatorRegistry& operators);

}  // namespace isonnx::ops
