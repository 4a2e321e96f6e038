#include "passes/catalog.hpp"

namespace isonnx::passes {
namespace {

Outcome erase_dead_node(Node& node, Rewriter& rewriter) {
  if (node.is_used()) return no_match();
  rewriter.erase_if_unused(node);
  return applied();
}

}  // namespace

Pass eliminate_deadend() {
  return {
      .name = "eliminate_deadend", .summary = "Removes nodes that no output depends on.", .rewrite = erase_dead_node};
}

}  // namespace isonnx::passes
