#include <algorithm>
#include <isonnx/operator.hpp>
#include <isonnx/traversal.hpp>
#include <unordered_set>

#include "lib/analysis/function_index.hpp"
#include "lib/analysis/validation.hpp"
#include "passes/catalog.hpp"
#include "passes/functions.hpp"

namespace isonnx::passes {
namespace {

using ops::FunctionIndex;
using std::size_t;

// The tensor that a Constant's attribute stands for. The loader does this, but cannot where it is a reference.
Tensor constant_from(const Attribute& attribute) {
  if (attribute.name == "value_float") return Tensor::scalar(attribute.as<float>());
  if (attribute.name == "value_floats") return Tensor::of(attribute.as<Attribute::Floats>());
  if (attribute.name == "value_int") return Tensor::scalar(attribute.as<std::int64_t>());
  if (attribute.name == "value_ints") return Tensor::of(attribute.as<Attribute::Ints>());
  if (attribute.name == "value_string") return Tensor::strings({attribute.as<std::string>()}, {});
  if (attribute.name != "value_strings") return attribute.as<Tensor>();
  const auto& texts = attribute.as<Attribute::Strings>();
  return Tensor::strings(texts, {std::ssize(texts)});
}

const Attribute* argument_for(std::string_view name, const Node& call, const Function& function) {
  if (const Attribute* given = call.attribute(name)) return given;
  const auto fallback = std::ranges::find(function.attribute_defaults, name, &Attribute::name);
  return fallback == function.attribute_defaults.end() ? nullptr : &*fallback;
}

// The body's values have the function's names, so an output of the graph gets a node to bear its own.
void hand_over(Value& old, Value* result, Node& call, int opset) {
  if (old.is_graph_output()) {
    Node& identity = call.graph().add_node("Identity", &call);
    identity.opset = opset;
    identity.set_input(0, result);
    result = identity.add_output(old.name);
    result->declared = old.declared;
    result->annotations = old.annotations;
  }
  while (old.is_used()) old.uses().back().node->set_input(old.uses().back().index, result);
}

class Inliner {
 public:
  Inliner(const Model& model, const Limits& limits)
      : index(model), limits_(limits), opset_(model.opset() > 0 ? model.opset() : newest_opset) {
    ops::check_structure(model, limits);
  }

  void inline_calls(Graph& graph, size_t level = 0) {
    std::vector<Node*> nodes;
    for (Node& node : graph.nodes()) nodes.push_back(&node);
    for (Node* node : nodes) inline_calls(*node, level);
  }

  const FunctionIndex index;

 private:
  // Graphs passed as attributes may be copied any number of times, so the limits are watched here too.
  void inline_calls(Node& node, size_t level) {
    if (level > limits_.nesting)
      fail(ErrorCode::limit_exceeded, "function calls are nested too deep; the limit is ", limits_.nesting, " levels");
    const Function* function = index.called_by(node);
    if (!function) {
      for (const Subgraph& subgraph : node.subgraphs()) inline_calls(*subgraph.graph, level + 1);
      return;
    }
    for (Node* copy : expand(node, *function)) inline_calls(*copy, level + 1);
  }

  std::vector<Node*> expand(Node& call, const Function& function) {
    const Graph& body = *function.body;
    Cloner cloner;
    for (size_t i = 0; i < body.inputs().size(); ++i) cloner.map(body.inputs()[i], call.input(i));
    for (const Value& constant : body.initializers()) cloner.clone(constant, call.graph());
    std::vector<Node*> copies;
    for (const Node& original : body.nodes()) {
      Node& copy = *copies.emplace_back(&cloner.clone(original, call.graph(), &call));
      bind(copy, call, function);
      admit(copy);
    }
    for (size_t i = 0; i < call.outputs().size(); ++i) {
      if (!call.output(i) || !call.output(i)->is_used()) continue;
      Value* result = cloner(body.outputs()[i]);
      if (!result) fail(ErrorCode::invalid_model, to_string(call), ": output ", i, " is an input that the call omits");
      hand_over(*call.output(i), result, call, opset_);
    }
    call.graph().erase(call);
    return copies;
  }

  // Makes a copy of one of the function's nodes this call's own. A reference that the call leaves unset is dropped.
  void bind(Node& copy, const Node& call, const Function& function) {
    for (const Subgraph& subgraph : copy.subgraphs())
      for (Node& inner : subgraph.graph->nodes()) bind(inner, call, function);
    copy.id = (call.id ^ call.id >> 29) * 0x9e3779b97f4a7c15 + copy.id;
    for (Attribute& attribute : std::exchange(copy.attributes, {})) {
      if (const auto* reference = std::get_if<AttributeReference>(&attribute.content)) {
        if (const Graph* graph = call.subgraph(reference->name)) {
          admit_argument(*graph);
          Cloner().clone(*graph, copy.add_subgraph(attribute.name));
        }
        const Attribute* argument = argument_for(reference->name, call, function);
        if (!argument) continue;
        attribute.content = argument->content;
        attribute.annotations.opaque = argument->annotations.opaque;
        if (copy.is("Constant") && !attribute.name.starts_with("__")) attribute = {"value", constant_from(attribute)};
      }
      copy.attributes.push_back(std::move(attribute));
    }
  }

  void admit(const Node& node) {
    if (!index.called_by(node) && ++added_nodes_ > limits_.nodes)
      fail(ErrorCode::limit_exceeded, "inlining functions adds more nodes than the limit of ", limits_.nodes);
    for (const Subgraph& subgraph : node.subgraphs()) {
      if (std::ranges::count(subgraph.graph->outputs(), nullptr) > 0)
        fail(ErrorCode::invalid_model, to_string(node), ": it gives an input that the function's caller omits");
      for (const Node& inner : subgraph.graph->nodes()) admit(inner);
    }
  }

  // Calls count here, as they can multiply the graphs that they hand on.
  void admit_argument(const Graph& graph) {
    ++argument_nodes_;
    for_each_node(graph, [&](const Node& node) { argument_nodes_ += 1 + node.subgraphs().size(); });
    if (argument_nodes_ > limits_.nodes)
      fail(ErrorCode::limit_exceeded, "the graphs passed to functions have more nodes than the limit of ",
           limits_.nodes);
  }

  const Limits& limits_;
  int opset_;
  size_t added_nodes_ = 0;
  size_t argument_nodes_ = 0;
};

// A graph outside the model whose nodes may read the model's values, and stop doing so when it goes.
class Draft {
 public:
  Draft() = default;
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() { outer_.erase(holder_); }

  Graph& graph() const { return graph_; }

 private:
  Graph outer_;
  Node& holder_ = outer_.add_node("");
  Graph& graph_ = holder_.add_subgraph("");
};

// Passes rely on every node having been checked, and a body can be only once it has the call's inputs and attributes.
std::optional<std::string> first_invalid_node(const Graph& graph) {
  std::optional<std::string> fault;
  for_each_node(graph, [&](const Node& node) {
    try {
      if (!fault && builtin_operators().find(node)) builtin_operators().instantiate(node);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unsupported) fault = error.within(to_string(node)).what();
    }
  });
  return fault;
}

Outcome inline_call(Node& call, Inliner& inliner, Rewriter& rewriter) {
  const Draft draft;
  Cloner into_draft;
  for (Value* output : into_draft.clone(call, draft.graph()).outputs())
    if (output) draft.graph().add_output(output);
  inliner.inline_calls(draft.graph());

  const Node* foreign = nullptr;
  for_each_node(draft.graph(), [&](const Node& node) {
    if (!foreign && node.opset != rewriter.model().opset(node.domain)) foreign = &node;
  });
  if (foreign)
    return declined("its ", foreign->op_type, " is written in opset ", foreign->opset, " of the domain '",
                    foreign->domain, "', which the model does not import");
  if (const std::optional<std::string> fault = first_invalid_node(draft.graph())) return declined(*fault);

  Cloner cloner;
  const std::vector<Value*> results = rewriter.inline_graph(draft.graph(), cloner);
  auto result = results.begin();
  for (Value* output : call.outputs())
    if (output) rewriter.replace(output, *result++);
  rewriter.erase_if_unused(call);
  return applied();
}

Outcome drop_unused_functions(Model& model, const FunctionIndex& index) {
  std::unordered_set<const Function*> used;
  for (std::vector<const Graph*> pending = {&*model.graph}; !pending.empty();) {
    const Graph& graph = *pending.back();
    pending.pop_back();
    for_each_node(graph, [&](const Node& node) {
      const Function* function = index.called_by(node);
      if (function && used.insert(function).second) pending.push_back(&*function->body);
    });
  }
  if (used.size() == model.functions.size()) return no_match();
  const size_t dropped = model.functions.size() - used.size();
  std::vector<Function> kept;
  for (Function& function : model.functions)
    if (used.contains(&function)) kept.push_back(std::move(function));
  model.functions = std::move(kept);
  return applied("dropped ", dropped, " functions that nothing calls");
}

void inline_everywhere(Rewriter& rewriter) {
  Model& model = rewriter.model();
  if (model.functions.empty()) return;
  Inliner inliner(model, rewriter.options().limits);
  rewrite_in_order("inline_functions", rewriter, [&](Node& node) {
    return inliner.index.called_by(node) ? inline_call(node, inliner, rewriter) : no_match();
  });
  rewriter.attempt("inline_functions", model.graph->return_node(),
                   [&] { return drop_unused_functions(model, inliner.index); });
}

}  // namespace

void inline_functions(Model& model, const Limits& limits) {
  if (model.functions.empty()) return;
  Inliner(model, limits).inline_calls(*model.graph);
  model.functions.clear();
  model.graph->purge();
  // Passes write new nodes in the model's opset, which has to express all that the old ones do.
  int opset = 0;
  for_each_node(*model.graph, [&](const Node& node) { opset = std::max(opset, node.domain.empty() ? node.opset : 0); });
  if (opset > model.opset()) model.opsets.push_back({"", opset});
}

Pass inline_functions() {
  return {.name = "inline_functions",
          .summary =
              "Replaces each call of a model-local function by its body, if the model imports the opsets that the body "
              "is written in, and drops the functions that nothing calls.",
          .sweep = inline_everywhere};
}

}  // namespace isonnx::passes
