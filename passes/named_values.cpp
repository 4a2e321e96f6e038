#include "passes/named_values.hpp"

#include <isonnx/detail/wire_field.hpp>
#include <unordered_set>

namespace isonnx::passes {
namespace {

// The numbers of ONNX's fields.
constexpr int model_training_info = 20;
constexpr int graph_quantization_annotation = 14;
constexpr int annotation_tensor_name = 1;
constexpr int annotation_parameters = 2;
constexpr int entry_value = 2;

std::unordered_set<std::string_view> annotated_names(const Graph& graph) {
  using detail::delimited_fields;
  std::unordered_set<std::string_view> names;
  for (const std::string_view annotation : delimited_fields(graph.annotations.opaque, graph_quantization_annotation)) {
    for (const std::string_view name : delimited_fields(annotation, annotation_tensor_name)) names.insert(name);
    for (const std::string_view parameter : delimited_fields(annotation, annotation_parameters))
      for (const std::string_view name : delimited_fields(parameter, entry_value)) names.insert(name);
  }
  return names;
}

// All but the inputs and outputs, whose names are safe.
std::vector<Value*> inner_values_of(Graph& graph) {
  std::vector<Value*> values;
  for (Value& constant : graph.initializers()) values.push_back(&constant);
  for (const Node& node : graph.nodes()) values.insert(values.end(), node.outputs().begin(), node.outputs().end());
  std::erase_if(values, [](const Value* value) { return !value || value->is_graph_output(); });
  return values;
}

}  // namespace

std::optional<std::string> why_every_value_must_stay(const Model& model) {
  if (!detail::delimited_fields(model.annotations.opaque, model_training_info).empty())
    return "its training_info updates the initializers, and takes gradients through the nodes as they are";
  std::optional<std::string> reason;
  const auto check = [&](const Node& node) {
    for (const Subgraph& subgraph : node.subgraphs())
      if (!annotated_names(*subgraph.graph).empty())
        reason = join_text("a subgraph of ", node, " has quantization annotations, which name its values");
  };
  for_each_node(*model.graph, check);
  for (const Function& function : model.functions) for_each_node(*function.body, check);
  return reason;
}

AnnotatedValues::AnnotatedValues(Graph& graph) : graph_(graph) {
  std::unordered_set<std::string_view> wanted = annotated_names(graph);
  if (wanted.empty()) return;
  for (Value* value : inner_values_of(graph)) {
    if (wanted.erase(value->name) == 0) continue;
    names_.push_back(value->name);
    graph.add_output(value);
  }
}

AnnotatedValues::~AnnotatedValues() {
  if (names_.empty()) return;
  // A value that a pass has added or inlined under such a name could take it when the model is saved.
  const std::unordered_set<std::string_view> taken(names_.begin(), names_.end());
  for (Value* value : inner_values_of(graph_))
    while (taken.contains(value->name)) value->name += "_1";
  const std::size_t first = graph_.outputs().size() - names_.size();
  for (std::size_t i = 0; i < names_.size(); ++i) graph_.outputs()[first + i]->name = names_[i];
  graph_.return_node().truncate_inputs(first);
}

}  // namespace isonnx::passes
