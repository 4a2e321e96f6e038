#pragma once

// Walks over a model and its subgraphs, for passes that remember what they have seen earlier.

#include <isonnx/rewriter.hpp>

namespace isonnx {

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

/// Whether `value` has several readers, and ends a long chain of the nodes that `link_behind` finds. A pass that steps
/// past one link at a time would walk all of it for each reader.
inline bool ends_long_shared_chain(const Value* value, FunctionRef<const Node*(const Value*)> link_behind) {
  constexpr int longest = 16;
  if (value->has_one_use()) return false;
  for (int length = 0; length <= longest; ++length) {
    const Node* link = link_behind(value);
    if (!link) return false;
    value = link->input(0);
  }
  return true;
}

/// Calls `visit` on the main graph and on every subgraph. It must not erase nodes.
inline void for_each_graph(Model& model, FunctionRef<void(Graph&)> visit) {
  visit(*model.graph);
  for_each_node(*model.graph, [&](Node& node) {
    for (const Subgraph& subgraph : node.subgraphs()) visit(*subgraph.graph);
  });
}

}  // namespace isonnx
