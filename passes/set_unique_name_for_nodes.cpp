#include <unordered_set>

#include "passes/catalog.hpp"

namespace isonnx::passes {
namespace {

Outcome name_nodes(Graph& graph) {
  std::unordered_set<std::string> taken;
  std::vector<Node*> nameless;
  for_each_node(graph, [&](Node& node) {
    if (node.name.empty() || !taken.insert(node.name).second) nameless.push_back(&node);
  });
  std::size_t number = 0;
  for (Node* node : nameless) {
    do {
      node->name = join_text(node->op_type, "_", number++);
    } while (!taken.insert(node->name).second);
  }
  return nameless.empty() ? no_match() : applied("named ", nameless.size(), " nodes");
}

}  // namespace

Pass set_unique_name_for_nodes() {
  return {.name = "set_unique_name_for_nodes",
          .summary = "Names each node that has no name, or that of an earlier node, after its operator.",
          .sweep = [](Rewriter& rewriter) {
            Graph& graph = *rewriter.model().graph;
            rewriter.attempt("set_unique_name_for_nodes", graph.return_node(), [&] { return name_nodes(graph); });
          }};
}

}  // namespace isonnx::passes
