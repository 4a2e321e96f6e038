#pragma once

#include <isonnx/rewriter.hpp>

namespace isonnx::passes {

/// Replaces a node whose inputs are all constant by its results, unless they are too large or take too long.
Outcome fold_node(Node& node, Rewriter& rewriter);

/// Whether the node is a Transpose, a Cast or a DequantizeLinear of a constant: what a product may be able to do
/// itself as it packs its weights.
bool converts_a_constant(const Node& node);

}  // namespace isonnx::passes
