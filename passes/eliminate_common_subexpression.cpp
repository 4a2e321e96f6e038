#include <algorithm>
#include <bit>
#include <isonnx/operator.hpp>

#include "passes/catalog.hpp"
#include "passes/traversal.hpp"

namespace isonnx::passes {
namespace {

constexpr std::string_view subexpression_pass_name = "eliminate_common_subexpression";
// Larger constants count as equal only if they share their memory.
constexpr std::size_t most_compared_bytes = 256;

// Bytes that are equal for two nodes only if they compute the same. Each part tells its own length.
class Signature {
 public:
  template <class T>
    requires std::is_scalar_v<T>
  void add(T scalar) {
    bytes.append(reinterpret_cast<const char*>(&scalar), sizeof(T));
  }

  void add(const std::string& text) {
    add(text.size());
    bytes += text;
  }

  template <class T>
  void add(const std::vector<T>& items) {
    add(items.size());
    for (const T& item : items) add(item);
  }

  void add(const Tensor& tensor) {
    add(tensor.type());
    add(tensor.rank());
    for (const std::int64_t size : tensor.shape()) add(size);
    if (tensor.byte_size() > most_compared_bytes || tensor.type() == DataType::string) {
      add(tensor.bytes());
    } else if (tensor.count() > 0) {
      bytes.append(tensor.data<char>(), tensor.byte_size());
    }
  }

  void add(const ValueType& type) { add(to_string(type)); }
  void add(const AttributeReference& reference) { add(reference.name); }

  void add_operand(const Value* value) {
    const Tensor* contents = value ? value->constant() : nullptr;
    add(contents != nullptr);
    contents ? add(*contents) : add(value);
  }

  std::string bytes;
};

bool commutes(const Node& node) {
  constexpr std::string_view op_types[] = {"Add", "Mul", "And", "Or", "Xor", "Equal"};
  return node.domain.empty() && node.opset >= 7 && std::ranges::count(op_types, node.op_type) > 0;
}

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
