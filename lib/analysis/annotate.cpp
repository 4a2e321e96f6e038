// Writes inferred facts into a model's declared types.

#include <unordered_map>

#include "lib/analysis/analysis.hpp"

namespace isonnx {
namespace {

// The names that the main graph's inputs give their sizes, by symbol.
using SizeNames = std::unordered_map<std::string, std::string>;

SizeNames size_names(const Graph& graph, Analysis& analysis) {
  SizeNames names;
  for (const Value* input : graph.inputs()) {
    const std::optional<Dims>& shape = analysis.facts(*input).shape;
    for (std::size_t axis = 0; shape && input->declared.shape && axis < shape->size(); ++axis)
      if (!(*shape)[axis].is_number()) names[to_string((*shape)[axis])] = (*input->declared.shape)[axis].name;
  }
  return names;
}

ValueType declaration_of(const Facts& facts, const SizeNames& names) {
  const bool is_map = facts.mapped_type != DataType::undefined;
  if (facts.type == DataType::undefined && !is_map) return {};
  ValueType type = is_map ? ValueType::map(facts.key_type, facts.mapped_type) : ValueType::tensor(facts.type);
  if (facts.shape) {
    std::vector<DeclaredDim>& dims = type.shape.emplace();
    for (const Dim& dim : *facts.shape) {
      const auto name = dim.is_number() ? names.end() : names.find(to_string(dim));
      dims.push_back(dim.is_number() ? DeclaredDim(dim.number())
                                     : DeclaredDim(name == names.end() ? "" : name->second));
    }
  }
  if (facts.is_sequence) type = ValueType::sequence(std::move(type));
  return facts.is_optional ? ValueType::optional(std::move(type)) : type;
}

bool contradicts(const ValueType& declared, const Facts& facts) {
  if (declared.kind != ValueType::Kind::tensor || facts.type == DataType::undefined) return false;
  if (declared.type != facts.type) return true;
  if (!declared.shape || !facts.shape) return false;
  return !std::ranges::equal(*declared.shape, *facts.shape, [](const DeclaredDim& hint, const Dim& dim) {
    return !hint.is_fixed() || may_equal(hint.size.value_or(0), dim);
  });
}

// All but the main graph's inputs and outputs, and the outputs of loop bodies: what those declare is the shape of the
// loop's output after no iterations.
void for_each_inner_value(Graph& graph, FunctionRef<void(Value&)> visit) {
  for (Value* input : graph.inputs())
    if (graph.owner()) visit(*input);
  const bool is_branch = graph.owner() && graph.owner()->is("If");
  for (Node& node : graph.nodes()) {
    for (Value* output : node.outputs())
      if (output && (is_branch || !output->is_graph_output())) visit(*output);
    for (const Subgraph& subgraph : node.subgraphs()) for_each_inner_value(*subgraph.graph, visit);
  }
}

void declare_outputs(Graph& graph, Analysis& analysis, const SizeNames& names) {
  for (Value* output : graph.outputs())
    if (output->declared.kind == ValueType::Kind::unknown)
      output->declared = declaration_of(analysis.facts(*output), names);
}

}  // namespace

void annotate_shapes(Model& model, const OperatorRegistry& operators) {
  const std::unique_ptr<Analysis> analysis = make_analysis(model, operators);
  const SizeNames names = size_names(*model.graph, *analysis);
  for_each_inner_value(*model.graph, [&](Value& value) {
    const Facts& facts = analysis->facts(value);
    if (facts.type != DataType::undefined) value.declared = declaration_of(facts, names);
  });
  declare_outputs(*model.graph, *analysis, names);
  for_each_node(*model.graph, [&](Node& node) {
    for (const Subgraph& subgraph : node.subgraphs()) declare_outputs(*subgraph.graph, *analysis, names);
  });
}

std::vector<ValueType> inferred_output_types(const Model& model, const OperatorRegistry& operators) {
  const std::unique_ptr<Analysis> analysis = make_analysis(model, operators);
  const SizeNames names = size_names(*model.graph, *analysis);
  std::vector<ValueType> types;
  for (const Value* output : model.graph->outputs()) {
    ValueType& type = types.emplace_back(output->declared);
    if (type.shape && std::ranges::all_of(*type.shape, &DeclaredDim::is_fixed)) continue;
    const ValueType inferred = declaration_of(analysis->facts(*output), names);
    if (type.kind == ValueType::Kind::unknown) type = inferred;
    if (type.kind != ValueType::Kind::tensor || !inferred.shape) continue;
    if (!type.shape) type.shape = inferred.shape;
    for (std::size_t axis = 0; type.shape->size() == inferred.shape->size() && axis < type.shape->size(); ++axis)
      if (DeclaredDim& dim = (*type.shape)[axis];
          !dim.is_fixed() && ((*inferred.shape)[axis].is_fixed() || dim.name.empty()))
        dim = (*inferred.shape)[axis];
  }
  return types;
}

void ops::correct_stale_hints(Model& model, Analysis& analysis) {
  for_each_inner_value(*model.graph, [&](Value& value) {
    const Facts& facts = analysis.facts(value);
    if (contradicts(value.declared, facts)) value.declared = declaration_of(facts, {});
  });
}

}  // namespace isonnx
