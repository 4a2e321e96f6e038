#include "tools/census.hpp"

#include <isonnx/sparse.hpp>

namespace isonnx::tool {

Census::Census(const Model& model) {
  add(*model.graph);
  for (const Function& function : model.functions) add(*function.body);
}

void Census::add(const Tensor& tensor) {
  if (const SparseForm* form = sparse_form(tensor)) {
    add(form->values);
    add(form->indices);
    return;
  }
  if (tensor.type() != DataType::string) {
    tensor_bytes += static_cast<std::uint64_t>(tensor.count() * bit_width(tensor.type()) + 7) / 8;
    return;
  }
  for (const std::string_view text : tensor.values<std::string_view>()) tensor_bytes += text.size();
}

void Census::add(const Graph& graph) {
  for (const Value* input : graph.inputs()) {
    initializers += input->initializer ? 1 : 0;
    add(input->initializer);
  }
  initializers += graph.initializers().size();
  for (const Value& constant : graph.initializers()) add(constant.initializer);
  nodes += graph.nodes().size();
  for (const Node& node : graph.nodes()) {
    ++operators[node.domain.empty() ? node.op_type : node.domain + "." + node.op_type];
    for (const Attribute& attribute : node.attributes)
      if (const auto* tensor = std::get_if<Tensor>(&attribute.content)) add(*tensor);
    for (const Subgraph& subgraph : node.subgraphs()) add(*subgraph.graph);
  }
}

JsonObject Census::json() const {
  JsonObject counts;
  for (const auto& [name, count] : operators) counts.push_back({name, count});
  return {{"nodes", nodes}, {"initializers", initializers}, {"tensor_bytes", tensor_bytes}, {"operators", counts}};
}

}  // namespace isonnx::tool
