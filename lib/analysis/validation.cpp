#include "lib/analysis/validation.hpp"

#include <isonnx/detail/hash_tables.hpp>
#include <isonnx/inference.hpp>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "lib/analysis/analysis.hpp"
#include "lib/analysis/function_index.hpp"
#include "lib/ops/base/declared_type.hpp"

namespace isonnx {
namespace ops {
namespace {

bool has_reference(const Node& node) {
  return std::ranges::any_of(node.attributes, [](const Attribute& attribute) {
    return std::holds_alternative<AttributeReference>(attribute.content);
  });
}

void check_opsets(const std::vector<OpsetImport>& opsets) {
  if (const int version = opset_version(opsets, ""); version > newest_opset)
    fail(ErrorCode::unsupported, "the model imports opset ", version, ", and the newest known is ", newest_opset,
         "; export it for an older opset");
}

class StructureCheck {
 public:
  StructureCheck(const Model& model, const Limits& limits) : functions_(model), limits_(limits) {}

  // What a graph comes to once its functions are inlined.
  struct Size {
    std::size_t nodes = 0;
    std::size_t levels = 0;
  };

  Size check(const Graph& graph, std::size_t depth) {
    check_depth(depth);
    for (const Value* input : graph.inputs()) define(*input);
    for (const Value& constant : graph.initializers()) define(constant);
    Size size;
    for (const Node& node : graph.nodes()) {
      for (const Value* input : node.inputs())
        if (input && !defined_.contains(input))
          fail(ErrorCode::invalid_model, node, ": input '", input->name, "' is not defined before it");
      const Function* function = functions_.called_by(node);
      if (function) check_call(node, *function);
      add(size, function ? check(*function, depth + 1) : Size{.nodes = 1}, function ? 1 : 0);
      for (const Subgraph& subgraph : node.subgraphs()) add(size, check(*subgraph.graph, depth + 1), 1);
      for (const Value* output : node.outputs())
        if (output) define(*output);
    }
    for (const Value* output : graph.outputs())
      if (!output || !defined_.contains(output))
        fail(ErrorCode::invalid_model, "an output of graph '", graph.name, "' is not defined");
    forget(graph);
    return size;
  }

  Size check(const Function& function, std::size_t depth) {
    const auto [entry, is_new] = sizes_.try_emplace(&function);
    std::optional<Size>& size = entry->second;
    if (is_new) size = check(*function.body, depth);
    if (!size) fail(ErrorCode::invalid_model, "the function '", function.name, "' is recursive: it calls itself");
    check_depth(depth + size->levels);
    return *size;
  }

 private:
  static void check_call(const Node& node, const Function& function) {
    const Graph& body = *function.body;
    if (node.inputs().size() > body.inputs().size() || node.outputs().size() > body.outputs().size())
      fail(ErrorCode::invalid_model, node, ": the function has ", body.inputs().size(), " inputs and ",
           body.outputs().size(), " outputs, and the call has ", node.inputs().size(), " and ", node.outputs().size());
  }

  void check_depth(std::size_t depth) const {
    if (depth > limits_.nesting)
      fail(ErrorCode::limit_exceeded, "subgraphs and function calls are nested too deep; the limit is ",
           limits_.nesting, " levels");
  }

  // A call counts even if its body is empty: inlining it takes time too.
  void add(Size& total, const Size& part, std::size_t levels_between) const {
    const std::size_t nodes = std::max<std::size_t>(part.nodes, 1);
    if (nodes > limits_.nodes - total.nodes)
      fail(ErrorCode::limit_exceeded, "with its functions inlined, the model has more nodes than the limit of ",
           limits_.nodes);
    total.nodes += nodes;
    total.levels = std::max(total.levels, part.levels + levels_between);
  }

  void define(const Value& value) {
    defined_.insert(&value);
    const Tensor* tensor = value.initializer ? &value.initializer : value.constant();
    const bool binds = value.is_graph_input() && value.declared.shape;
    const std::size_t rank = std::max(tensor ? tensor->rank() : 0, binds ? value.declared.shape->size() : 0);
    if (rank > limits_.rank)
      fail(ErrorCode::limit_exceeded, "'", value.name, "' has rank ", rank, "; the limit is ", limits_.rank);
  }

  void forget(const Graph& graph) {
    if (!graph.owner()) return;
    for (const Value* input : graph.inputs()) defined_.erase(input);
    for (const Value& constant : graph.initializers()) defined_.erase(&constant);
    for (const Node& node : graph.nodes())
      for (const Value* output : node.outputs()) defined_.erase(output);
  }

  FunctionIndex functions_;
  const Limits& limits_;
  detail::HashSet<const Value*> defined_;
  // Without a size while the function is being checked.
  std::unordered_map<const Function*, std::optional<Size>> sizes_;
};

void check_ports(const Graph& graph) {
  std::unordered_map<std::string_view, const Value*> by_name;
  for (const std::vector<Value*>* ports : {&graph.inputs(), &graph.outputs()})
    for (const Value* port : *ports)
      if (by_name.try_emplace(port->name, port).first->second != port)
        fail(ErrorCode::invalid_model, "two inputs or outputs are named '", port->name, "'");
  // Passes rely on what an input is declared as, whether it is given or not.
  for (const Value* input : graph.inputs())
    if (input->initializer && !fits(input->initializer, input->declared))
      fail(ErrorCode::invalid_model, "input '", input->name, "' is declared as ", input->declared,
           ", but its default is ", input->initializer);
}

// Valid parameters that are not implemented are for a session to refuse.
void check_parameters(const Graph& graph, bool is_function, const FunctionIndex& functions,
                      const OperatorRegistry& operators) {
  for_each_node(graph, [&](const Node& node) {
    if (has_reference(node) && !is_function)
      fail(ErrorCode::invalid_model, node, ": an attribute refers to that of a function, outside any function");
    if (has_reference(node) || functions.called_by(node) || !operators.find(node)) return;
    try {
      operators.instantiate(node);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unsupported) throw error.within(to_string(node));
    }
  });
}

}  // namespace

void check_structure(const Model& model, const Limits& limits) {
  StructureCheck structure(model, limits);
  structure.check(*model.graph, 0);
  for (const Function& function : model.functions) structure.check(function, 1);
  check_ports(*model.graph);
}

}  // namespace ops

void validate(const Model& model, const Limits& limits, const OperatorRegistry& operators) {
  ops::check_opsets(model.opsets);
  ops::check_structure(model, limits);
  const ops::FunctionIndex functions(model);
  ops::check_parameters(*model.graph, false, functions, operators);
  for (const Function& function : model.functions) {
    try {
      ops::check_opsets(function.opsets);
      ops::check_parameters(*function.body, true, functions, operators);
    } catch (const Error& error) {
      throw error.within(join_text("function '", function.name, "'"));
    }
  }
  ops::check_operators(model, operators);
}

std::vector<std::string> unsupported_operators(const Model& model, const OperatorRegistry& operators) {
  const ops::FunctionIndex functions(model);
  std::set<std::string> missing;
  std::unordered_set<const Function*> reached;
  std::vector<const Graph*> graphs = {&*model.graph};
  while (!graphs.empty()) {
    const Graph& graph = *graphs.back();
    graphs.pop_back();
    for_each_node(graph, [&](const Node& node) {
      if (const Function* function = functions.called_by(node)) {
        if (reached.insert(function).second) graphs.push_back(&*function->body);
      } else if (!operators.find(node)) {
        missing.insert(
            join_text(node.domain, node.domain.empty() ? "" : ".", node.op_type, " (opset ", node.opset, ")"));
      }
    });
  }
  return {missing.begin(), missing.end()};
}

}  // namespace isonnx
