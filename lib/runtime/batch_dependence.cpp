#include <isonnx/batch_dependence.hpp>

#include "passes/functions.hpp"

namespace isonnx {
namespace {

// Describes every node, and renames it to its number in `nodes`, by which its inlined copies are known.
void number_nodes(Graph& graph, const std::string& place, std::vector<BatchDependence>& nodes) {
  for (Node& node : graph.nodes()) {
    const std::string description = to_string(node);
    nodes.push_back({.name = node.name, .op_type = node.op_type, .domain = node.domain, .place = description + place});
    node.name = std::to_string(nodes.size() - 1);
    for (const Subgraph& subgraph : node.subgraphs())
      number_nodes(*subgraph.graph, join_text(" in a subgraph of ", description, place), nodes);
  }
}

}  // namespace

std::vector<BatchDependence> batch_dependent_nodes(const Model& model, const Limits& limits,
                                                   const OperatorRegistry& operators) {
  Model inlined = model;
  std::vector<BatchDependence> nodes;
  number_nodes(*inlined.graph, "", nodes);
  for (Function& function : inlined.functions)
    number_nodes(*function.body, join_text(" in function '", function.name, "'"), nodes);
  // Only a call settles the attributes and constants of a function's nodes.
  passes::inline_functions(inlined, limits);
  for_each_node(*inlined.graph, [&](const Node& node) {
    const OperatorDefinition* definition = operators.find(node);
    if (!definition || !definition->batch_dependence || node.name.empty()) return;
    const std::string_view reason = definition->batch_dependence(node);
    if (!reason.empty()) nodes[std::stoul(node.name)].reason = reason;
  });
  std::erase_if(nodes, [](const BatchDependence& node) { return node.reason.empty(); });
  return nodes;
}

}  // namespace isonnx
