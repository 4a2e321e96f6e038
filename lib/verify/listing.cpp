#include "lib/verify/listing.hpp"

#include <algorithm>
#include <isonnx/printable.hpp>
#include <isonnx/verify.hpp>

namespace isonnx {
namespace verification {
namespace {

std::string content_text(const Attribute::Content& content) {
  return std::visit(
      []<class T>(const T& value) {
        if constexpr (std::same_as<T, AttributeReference>) {
          return "@" + value.name;
        } else if constexpr (std::same_as<T, Tensor>) {
          return tensor_text(value);
        } else {
          return join_text(value);
        }
      },
      content);
}

std::string attributes_text(const Node& node) {
  std::vector<std::string> parts;
  for (const Attribute& attribute : node.attributes)
    parts.push_back(join_text(" ", attribute.name, "=", content_text(attribute.content)));
  std::ranges::sort(parts);
  std::string text;
  for (const std::string& part : parts) text += part;
  return text;
}

std::string values_text(const std::vector<Value*>& values, bool shows_constants) {
  std::string text;
  for (const Value* value : values) {
    if (!text.empty()) text += ", ";
    text += !value ? "-" : shows_constants && value->constant() ? tensor_text(*value->constant()) : value->name;
  }
  return text;
}

void list(const Graph& graph, const std::string& indent, std::string& text) {
  const auto add_line = [&](const auto&... parts) { text += printable(join_text(indent, parts...)) + "\n"; };
  for (const Value* input : graph.inputs())
    add_line("input ", input->name, ": ", input->declared,
             input->initializer ? " = " + tensor_text(input->initializer) : "");
  for (const Node& node : graph.nodes()) {
    add_line(node_text(node));
    for (const Subgraph& subgraph : node.subgraphs()) {
      add_line("  ", subgraph.attribute, ":");
      list(*subgraph.graph, indent + "    ", text);
    }
  }
  add_line("return ", values_text(graph.outputs(), false));
}

}  // namespace

std::string tensor_text(const Tensor& tensor) {
  const std::int64_t shown = tensor.count() <= 10 ? tensor.count() : 3;
  std::string text = join_text(tensor, "{");
  for (std::int64_t i = 0; i < shown; ++i) text += join_text(i > 0 ? ", " : "", element_text(tensor, i));
  return text + (shown < tensor.count() ? ", ...}" : "}");
}

std::string operator_name(const Node& node) {
  return node.domain.empty() ? node.op_type : node.domain + "." + node.op_type;
}

std::string operation_text(const Node& node) { return operator_name(node) + attributes_text(node); }

std::string node_text(const Node& node) {
  return join_text(values_text(node.outputs(), false), " = ", operator_name(node), "(",
                   values_text(node.inputs(), true), ")", attributes_text(node));
}

}  // namespace verification

std::string listing(const Model& model) {
  std::string text = join_text("  opset ", model.opset(), "\n");
  verification::list(*model.graph, "  ", text);
  text.pop_back();
  return text;
}

}  // namespace isonnx
