#include <unordered_set>

#include "lib/lower/stages.hpp"
#include "passes/fold_constants.hpp"

namespace isonnx::lower {

Lowering::Rewrite fold_weights(Lowering& /*lowering*/) {
  return [readers = std::unordered_set<const Node*>()](Node& node, Lowering& lowering) mutable {
    if (!passes::converts_a_constant(node) && !readers.contains(&node)) return no_match();
    // A step that holds its weights has left none in the graph to compute with.
    const steps::Step* step = lowering.step_of(node);
    if (!step || step->parts[0].weights) return no_match();
    for (const Value* output : node.outputs())
      for (const Use& use : output ? output->uses() : std::span<const Use>()) readers.insert(use.node);
    return passes::fold_node(node, lowering.rewriter());
  };
}

}  // namespace isonnx::lower
