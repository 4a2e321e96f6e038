// The repro ends in the node that is blamed. That node is opened: a call is inlined, an If gives way to the branch that
// it takes, and a loop to its body, fed as in the first iteration that differs. The result is diagnosed anew.

#include <algorithm>

#include "lib/verify/diagnosis.hpp"
#include "lib/verify/taps.hpp"
#include "lib/verify/trace.hpp"
#include "passes/functions.hpp"

namespace isonnx::verification {
namespace {

using Data = std::vector<Datum>;

Node* last_node(const Model& model) { return model.graph->outputs()[0]->producer(); }

// Makes one of the body's outputs the model's.
void open_body(Model& model, Node& owner, const Graph& body, const std::vector<Value*>& arguments, std::size_t output) {
  Graph& graph = *model.graph;
  Cloner cloner;
  for (std::size_t i = 0; i < arguments.size(); ++i) cloner.map(body.inputs()[i], arguments[i]);
  for (const Value& constant : body.initializers()) cloner.clone(constant, graph);
  for (const Node& node : body.nodes()) cloner.clone(node, graph, &owner);
  graph.return_node().set_input(0, cloner(body.outputs()[output]));
  if (!owner.is_used()) graph.erase(owner);
}

std::string open_call(Model& model, const Limits& limits) {
  const Node* call = last_node(model);
  const Function* function = call ? model.function_called_by(*call) : nullptr;
  if (!function) return {};
  std::string place = join_text("function '", function->name, "', called by ", *call);
  std::vector<Function> all = std::exchange(model.functions, {*function});
  passes::inline_functions(model, limits);
  model.functions = std::move(all);
  if (Node* renaming = last_node(model); renaming->is("Identity") && renaming->input(0)->producer())
    model.graph->return_node().set_input(0, renaming->input(0));
  return place;
}

std::string open_branch(Model& model, const Inputs& inputs, const Backend& backend) {
  Node* node = last_node(model);
  if (!node || !node->is("If")) return {};
  const bool condition = element_value(Trace(model, inputs, backend)[node->input(0)].tensor(), 0) != 0;
  const char* branch = condition ? "then_branch" : "else_branch";
  std::string place = join_text(branch, " of ", *node);
  open_body(model, *node, *node->subgraph(branch), {}, model.graph->outputs()[0]->index());
  return place;
}

Datum own_copy(const Datum& datum) {
  if (!datum.is_sequence()) return datum.is_tensor() ? datum.tensor().clone() : Datum();
  std::vector<Tensor> tensors = datum.tensors();
  for (Tensor& tensor : tensors) tensor = tensor.clone();
  return Datum::sequence(datum.type(), std::move(tensors));
}

// For each run of the last node's body: its inputs, and then its outputs.
std::vector<Data> iterations_of(Model model, const Inputs& inputs, SessionOptions options) {
  Graph& body = *last_node(model)->subgraphs()[0].graph;
  std::vector<Value*> values = body.inputs();
  values.insert(values.end(), body.outputs().begin(), body.outputs().end());
  std::vector<Data> iterations;
  Taps taps;
  taps.watch(body.return_node(), values, [&](const ComputeContext& context) {
    Data& data = iterations.emplace_back();
    for (std::size_t i = 0; i < context.input_count(); ++i) data.push_back(own_copy(context.datum(i)));
  });
  options.level = Level::none;
  taps.session(std::move(model), options).run(inputs, {.run_number = 0});
  return iterations;
}

void lift_iteration(Repro& repro, const Data& arguments, std::size_t output) {
  UniqueNames unique;
  for (const NamedDatum& input : repro.inputs) unique(input.name);
  const std::size_t known = repro.inputs.size();
  for (const Value* input : last_node(repro.a)->subgraphs()[0].graph->inputs())
    repro.inputs.push_back({unique(input->name), arguments[repro.inputs.size() - known]});
  for (Model* model : {&repro.a, &repro.b}) {
    std::vector<Value*> ports;
    for (const NamedDatum& input : std::span(repro.inputs).subspan(known))
      ports.push_back(model->graph->add_input(input.name, type_of(input.datum)));
    Node& owner = *last_node(*model);
    open_body(*model, owner, *owner.subgraphs()[0].graph, ports, output);
  }
}

std::string open_iteration(Repro& repro, const VerifyOptions& options) {
  const Node* a = last_node(repro.a);
  const Node* b = last_node(repro.b);
  if (!a || !b || a->subgraphs().size() != 1 || b->subgraphs().size() != 1) return {};
  const std::size_t inputs = a->subgraphs()[0].graph->inputs().size();
  if (b->subgraphs()[0].graph->inputs().size() != inputs) return {};
  const std::vector<Data> in_a = iterations_of(repro.a, repro.inputs, options.session);
  const std::vector<Data> in_b = iterations_of(repro.b, repro.inputs, options.session);
  for (std::size_t trip = 0; trip < std::min(in_a.size(), in_b.size()); ++trip) {
    for (std::size_t i = 0; i < std::min(in_a[trip].size(), in_b[trip].size()); ++i) {
      if (!compare(in_b[trip][i], in_a[trip][i], options.tolerance)) continue;
      if (i < inputs) return {};
      std::string place = join_text("iteration ", trip, " of ", *a);
      lift_iteration(repro, in_a[trip], i - inputs);
      return place;
    }
  }
  return {};
}

// Says what was opened. Nothing, if nothing can be.
std::string open_last_node(Repro& repro, const Backend& backend, const VerifyOptions& options) {
  const auto either = [](const std::string& a, const std::string& b) { return a.empty() ? b : a; };
  std::string place = either(open_call(repro.a, options.session.limits), open_call(repro.b, options.session.limits));
  if (place.empty())
    place = either(open_branch(repro.a, repro.inputs, backend), open_branch(repro.b, repro.inputs, backend));
  return place.empty() ? open_iteration(repro, options) : place;
}

}  // namespace

void diagnose_inside(const VerifyOptions& options, Counterexample& found) {
  const Backend backend = session_backend(options.session, options.timeout);
  try {
    while (found.divergence && found.repro && found.repro->a.graph->outputs().size() == 1) {
      Repro inner = *found.repro;
      std::vector<std::string> within = found.divergence->within;
      if (within.emplace_back(open_last_node(inner, backend, options)).empty()) return;
      const Trial trial = {found.kind, inner.inputs, backend(inner.a)(inner.inputs)};
      std::optional<Counterexample> seen = departure(backend(inner.b), trial, options.tolerance);
      if (seen) diagnose_models(inner.a, inner.b, backend, trial, options.tolerance, *seen);
      if (!seen || !seen->divergence) return;
      found.repro = std::move(seen->repro);
      found.divergence = std::move(seen->divergence);
      found.divergence->within = std::move(within);
    }
  } catch (const Error&) {  // a part that cannot run alone stays closed
  }
}

}  // namespace isonnx::verification
