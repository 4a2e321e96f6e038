#pragma once

// For passes that remember what they have seen earlier in the model.

#include <isonnx/rewriter.hpp>

namespace isonnx::passes {

/// Attempts `rewrite` at every node in the order of the model, with a node's subgraphs right after it.
inline void rewrite_in_order(std::string_view pass, Rewriter& rewriter, FunctionRef<Outcome(Node&)> rewrite) {
  std::vector<Node*> nodes;
  for_each_node(*rewriter.model().graph, [&](Node& node) { nodes.push_back(&node); });
  for (Node* node : nodes)
    if (!node->is_erased()) rewriter.attempt(pass, *node, [&] { return rewrite(*node); });
}

/// Whether `reader` may read the outputs of `earlier`, a node without subgraphs that came before it in that order.
inline bool is_in_scope(const Node* earlier, const Node& reader) {
  if (!earlier || earlier->is_erased()) return false;
  const Node* inner = &reader;
  while (inner && &inner->graph() != &earlier->graph()) inner = inner->graph().owner();
  return inner != nullptr;
}

/// Calls `visit` on the main graph and on every subgraph. It must not erase nodes.
inline void for_each_graph(Model& model, FunctionRef<void(Graph&)> visit) {
  visit(*model.graph);
  for_each_node(*model.graph, [&](Node& node) {
    for (const Subgraph& subgraph : node.subgraphs()) visit(*subgraph.graph);
  });
}

}  // namespace isonnx::passes
