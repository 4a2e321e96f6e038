#include <algorithm>
#include <bit>
#include <isonnx/operator.hpp>
#include <isonnx/traversal.hpp>

#include "passes/catalog.hpp"
#include "passes/signature.hpp"

namespace isonnx::passes {
namespace {

constexpr std::string_view subexpression_pass_name = "eliminate_common_subexpression";

std::string signature_of(const Node& node) {
  Signature signature;
  signature.add(node.op_type);
  signature.add(node.domain);
  signature.add(node.opset);
  signature.add(node.outputs().size());
  for (const Value* output : node.outputs()) signature.add(output != nullptr);

  std::vector<const Attribute*> attributes;
  for (const Attribute& attribute : node.attributes) attributes.push_back(&attribute);
  std::ranges::sort(attributes, {}, &Attribute::name);
  signature.add(attributes.size());
  for (const Attribute* attribute : attributes) {
    signature.add(attribute->name);
    signature.add(attribute->content.index());
    std::visit([&](const auto& content) { signature.add(content); }, attribute->content);
  }

  if (!commutes(node)) {
    for (const Value* input : node.inputs()) signature.add_operand(input);
    return std::move(signature.bytes);
  }
  Signature left;
  Signature right;
  left.add_operand(node.input(0));
  right.add_operand(node.input(1));
  return signature.bytes + std::min(left.bytes, right.bytes) + std::max(left.bytes, right.bytes);
}

// A node for each hash of a signature, in one block of memory. It has room for every node of the graph.
class NodeTable {
 public:
  explicit NodeTable(const Graph& graph) {
    std::size_t count = 0;
    for_each_node(graph, [&](const Node&) { ++count; });
    slots_.resize(std::bit_ceil(2 * count + 1));
  }

  Node*& operator[](const std::string& signature) {
    const std::size_t hash = std::hash<std::string>()(signature);
    for (std::size_t at = hash;; ++at) {
      auto& [known, node] = slots_[at & (slots_.size() - 1)];
      if (!node) known = hash;
      if (known == hash) return node;
    }
  }

 private:
  std::vector<std::pair<std::size_t, Node*>> slots_;
};

void merge_equal_nodes(Rewriter& rewriter) {
  NodeTable seen(*rewriter.model().graph);
  const auto merge = [&](Node& node) {
    if (node.is("Constant") || node.is("Identity") || !node.subgraphs().empty() || !node.is_used()) return no_match();
    const OperatorDefinition* definition = builtin_operators().find(node);
    if (!definition) return no_match();
    const std::string signature = signature_of(node);
    Node*& twin = seen[signature];
    if (!is_in_scope(twin, node) || signature_of(*twin) != signature) {
      twin = &node;
      return no_match();
    }
    if (definition->is_random) return declined("it draws other numbers than ", to_string(*twin));
    for (const Value* output : node.outputs())
      if (output && !Rewriter::can_forward(output, twin->output(output->index())) &&
          (rewriter.opset() == 0 || rewriter.facts(output).key_type != DataType::undefined))
        return declined("its output would need an Identity, which takes no maps and needs the standard opset");
    for (Value* output : node.outputs())
      if (output) rewriter.replace(output, twin->output(output->index()));
    return applied("merged with ", to_string(*twin));
  };
  rewrite_in_order(subexpression_pass_name, rewriter, merge);
}

}  // namespace

Pass eliminate_common_subexpression() {
  return {.name = std::string(subexpression_pass_name),
          .summary =
              "Merges nodes with the same operator, attributes and inputs, also from a subgraph into the graphs around "
              "it. Random and unknown operators are never merged.",
          .sweep = merge_equal_nodes};
}

}  // namespace isonnx::passes
