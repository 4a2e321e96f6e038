#include "lib/verify/paired_ports.hpp"

#include <algorithm>

namespace isonnx::verification {
namespace {

using Ports = std::vector<Value*>;

Ports without_defaults(Ports inputs) {
  std::erase_if(inputs, [](const Value* input) { return static_cast<bool>(input->initializer); });
  return inputs;
}

bool are_all_among(const Ports& some, const Ports& all) {
  return std::ranges::all_of(some, [&](const Value* port) { return port_named(all, port->name) != nullptr; });
}

}  // namespace

Value* port_named(const Ports& ports, const std::string& name) {
  const auto found = std::ranges::find(ports, name, &Value::name);
  return found == ports.end() ? nullptr : *found;
}

Model with_ports_of(const Model& a, Model b) {
  Graph& graph = *b.graph;
  const Ports wanted = without_defaults(a.graph->inputs());
  const Ports own = without_defaults(graph.inputs());
  if (!are_all_among(own, wanted)) {
    if (own.size() != wanted.size())
      fail(ErrorCode::invalid_argument, "the inputs cannot be paired: A needs ", wanted.size(), " and B needs ",
           own.size(), ", under other names");
    for (std::size_t i = 0; i < own.size(); ++i) own[i]->name = wanted[i]->name;
  }
  for (const Value* input : wanted)
    if (!port_named(graph.inputs(), input->name)) graph.add_input(input->name, input->declared);

  const Ports outputs = graph.outputs();
  if (outputs.size() != a.graph->outputs().size())
    fail(ErrorCode::invalid_argument, "the outputs cannot be paired: A has ", a.graph->outputs().size(), " and B has ",
         outputs.size());
  if (are_all_among(a.graph->outputs(), outputs) && are_all_among(outputs, a.graph->outputs()))
    for (std::size_t i = 0; i < outputs.size(); ++i)
      graph.return_node().set_input(i, port_named(outputs, a.graph->outputs()[i]->name));
  return b;
}

}  // namespace isonnx::verification
