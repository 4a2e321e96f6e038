#include "lib/verify/trace.hpp"

#include <algorithm>

namespace isonnx::verification {
namespace {

void collect_reads(const Node& node, const Graph& main, Values& reads) {
  for (const Value* input : node.inputs())
    if (input && &input->graph() == &main) reads.push_back(input);
  for (const Subgraph& subgraph : node.subgraphs()) {
    for (const Node& inner : subgraph.graph->nodes()) collect_reads(inner, main, reads);
    collect_reads(subgraph.graph->return_node(), main, reads);
  }
}

}  // namespace

ValueType type_of(const Datum& datum) {
  if (datum.is_nothing()) return ValueType::optional(ValueType::tensor(DataType::float32));
  if (datum.is_sequence()) return ValueType::sequence(ValueType::tensor(datum.type()));
  if (datum.is_maps()) {
    const ValueType map = ValueType::map(datum.maps().keys().type(), datum.type());
    return datum.maps().is_sequence() ? ValueType::sequence(map) : map;
  }
  const Shape& shape = datum.tensor().shape();
  return ValueType::tensor(datum.type(), {shape.begin(), shape.end()});
}

Trace::Trace(const Model& model, const Inputs& inputs, const Backend& backend) : model_(model) {
  find_live_nodes();
  std::vector<Alias> aliases;
  for (const Value* input : model.graph->inputs()) {
    const auto given = std::ranges::find(inputs, input->name, &NamedDatum::name);
    data_[input] = given != inputs.end() ? given->datum : Datum(input->initializer);
    if (given == inputs.end()) continue;
    values_.push_back(input);
    variable_.insert(input);
    aliases.push_back({input->name, input});
  }
  for (const Value& constant : model.graph->initializers()) data_[&constant] = constant.initializer;
  for (const Node& node : model.graph->nodes())
    if (node.output() && node.output()->constant()) data_[node.output()] = *node.output()->constant();

  UniqueNames unique;
  for (const NamedDatum& input : inputs) unique(input.name);
  std::vector<Alias> outputs;
  for (const Node* node : nodes_) {
    const bool varies = std::ranges::any_of(reads(*node), [&](const Value* read) { return variable_.contains(read); });
    for (const Value* output : node->outputs()) {
      if (!output || !output->is_used()) continue;
      values_.push_back(output);
      outputs.push_back({unique(output->name), output});
      if (varies) variable_.insert(output);
    }
  }
  for (const Value* value : values_) positions_.emplace(value, positions_.size() + 1);
  if (outputs.empty()) return;
  const Outputs results = backend(excerpt(nodes_, aliases, inputs, outputs))(inputs);
  for (std::size_t i = 0; i < outputs.size(); ++i) data_[outputs[i].value] = results.datum(i);
}

void Trace::find_live_nodes() {
  const Graph& graph = *model_.graph;
  std::unordered_set<const Value*> needed(graph.outputs().begin(), graph.outputs().end());
  const auto is_needed = [&](const Value* value) { return value && !value->constant() && needed.contains(value); };
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    if (std::ranges::none_of(node->outputs(), is_needed)) continue;
    Values& reads = reads_[&*node];
    collect_reads(*node, graph, reads);
    needed.insert(reads.begin(), reads.end());
    nodes_.push_back(&*node);
  }
  std::ranges::reverse(nodes_);
}

std::size_t Trace::position(const Value* value) const {
  const auto found = positions_.find(value);
  return found == positions_.end() ? 0 : found->second;
}

Values Trace::cone(const Value* root, FunctionRef<bool(const Value*)> boundary) const {
  Values found;
  std::unordered_set<const Value*> seen = {root};
  for (Values pending = {root}; !pending.empty();) {
    const Value* value = pending.back();
    pending.pop_back();
    if (position(value) == 0) continue;
    found.push_back(value);
    if (!source(value) || boundary(value)) continue;
    for (const Value* read : reads(*source(value)))
      if (seen.insert(read).second) pending.push_back(read);
  }
  std::ranges::sort(found, {}, [this](const Value* value) { return position(value); });
  return found;
}

Model Trace::excerpt(const Nodes& nodes, const std::vector<Alias>& aliases, const Inputs& inputs,
                     const std::vector<Alias>& outputs) const {
  Model part{.ir_version = std::max<std::int64_t>(model_.ir_version, 4),
             .opsets = model_.opsets,
             .functions = model_.functions,
             .producer_name = "isonnx"};
  Graph& graph = *part.graph;
  graph.name = "excerpt";
  std::unordered_map<const Value*, Value*> copies;
  for (const NamedDatum& input : inputs) {
    Value* port = graph.add_input(input.name, type_of(input.datum));
    for (const Alias& alias : aliases) {
      if (alias.name != input.name) continue;
      copies[alias.value] = port;
      if (alias.value->declared.kind == ValueType::Kind::optional) port->declared = alias.value->declared;
    }
  }
  const auto copy_of = [&](const Value* value) {
    Value*& copy = copies[value];
    if (copy) return copy;
    // What is neither given nor a tensor is an optional input that was left out.
    return copy = (*this)[value].is_tensor() ? graph.add_initializer(value->name, (*this)[value].tensor())
                                             : graph.add_input(value->name, value->declared);
  };

  Cloner cloner;
  for (const Node* node : nodes) {
    for (const Value* read : reads(*node)) cloner.map(read, copy_of(read));
    const Node& copy = cloner.clone(*node, graph);
    for (Value* output : copy.outputs()) {
      if (!output) continue;
      output->declared = {};
      copies.try_emplace(node->output(output->index()), output);
    }
  }
  for (const Alias& output : outputs) {
    Value* result = copy_of(output.value);
    if (!result->producer() || result->is_graph_output()) {
      Node& identity = graph.add_node("Identity");
      if (part.opset() == 0) part.opsets.push_back({"", newest_opset});
      identity.opset = part.opset();
      identity.set_input(0, result);
      result = identity.add_output("");
    }
    result->name = output.name;
    if (const auto known = data_.find(output.value); known != data_.end()) result->declared = type_of(known->second);
    graph.add_output(result);
  }
  return part;
}

}  // namespace isonnx::verification
