#include "lib/runtime/lowering.hpp"

#include <algorithm>
#include <isonnx/inference.hpp>

namespace isonnx::runtime {

Lowering::Lowering(Model& model, const OperatorRegistry& operators, const RewriteOptions& options, Report& report,
                   LoweredOperators& lowered)
    : model_(model), operators_(operators), rewriter_(model, *this, options, report), operators_of_(lowered) {
  // The analysis cannot see through lowered nodes, so it is asked about everything beforehand.
  const std::unique_ptr<Analysis> analysis = make_analysis(model, operators);
  for_each_node(*model.graph, [&](Node& node) {
    if (node.is("Transpose")) node.remove_attribute("__for_layout");  // the mark of those that lowering adds
    for (const std::vector<Value*>* values : {&node.inputs(), &node.outputs()})
      for (const Value* value : *values)
        if (value && !facts_.contains(value)) facts_[value] = analysis->facts(*value);
  });
}

const Facts& Lowering::facts(const Value& value) {
  if (const auto found = facts_.find(&value); found != facts_.end()) return found->second;
  if (value.constant()) return facts_[&value] = Facts::of(*value.constant());
  const Node* node = value.producer();
  const Operator* op = node ? operator_of(*node) : nullptr;
  if (!op) return facts_[&value];
  std::vector<const Facts*> inputs;
  for (const Value* input : node->inputs()) inputs.push_back(input ? &facts(*input) : nullptr);
  std::vector<Facts> outputs(node->outputs().size());
  try {
    InferContext context(inputs, outputs);
    op->infer(context);
  } catch (const Error&) {  // a branch that is never taken may be ill-shaped; if it is taken, the run says so
    return facts_[&value];
  }
  return facts_[&value] = std::move(outputs[value.index()]);
}

const Dims* Lowering::shape_if(const Value* value, DataType type) {
  if (!value) return nullptr;
  const Facts& known = facts(value);
  return known.type == type && known.shape && !known.is_sequence && !known.is_optional ? &*known.shape : nullptr;
}

const Operator* Lowering::operator_of(const Node& node) {
  if (const auto found = operators_of_.find(&node); found != operators_of_.end()) return found->second.op.get();
  if (node.is("Constant")) return nullptr;
  try {
    std::unique_ptr<Operator> op = operators_.instantiate(node);
    return (operators_of_[&node] = {std::move(op), *operators_.find(node)}).op.get();
  } catch (const Error&) {  // planning reports it
    return nullptr;
  }
}

std::unique_ptr<Operator> Lowering::take_operator(const Node& node) {
  operator_of(node);
  return std::move(operators_of_[&node].op);
}

void Lowering::bind(Node& node, std::unique_ptr<Operator> op, OperatorDefinition definition) {
  node.domain = "isonnx";
  node.op_type = definition.name;
  operators_of_[&node] = {std::move(op), std::move(definition)};
}

Value* Lowering::add(std::unique_ptr<Operator> op, OperatorDefinition definition, const std::vector<Value*>& inputs) {
  Node& node = rewriter_.node(definition.name, inputs);
  bind(node, std::move(op), std::move(definition));
  return node.output();
}

Value* Lowering::add(std::string op_type, const std::vector<Value*>& inputs, Attributes attributes) {
  Node& node = rewriter_.node(std::move(op_type), inputs, std::move(attributes));
  node.opset = newest_opset;
  return node.output();
}

void Lowering::replace(Value* old, Value* replacement) {
  set_facts(replacement, facts(old));
  if (!replacement->is_used() && replacement->producer() && old->producer()) {
    replacement->producer()->name = old->producer()->name;
    replacement->name = old->name;
  }
  rewriter_.replace(old, replacement);
}

void Lowering::sweep(std::string_view name, const Rewrite& rewrite, Order order) {
  std::vector<Node*> nodes;
  for_each_node(*model_.graph, [&](Node& node) { nodes.push_back(&node); });
  if (order == Order::backward) std::ranges::reverse(nodes);
  for (Node* node : nodes) {
    if (node->is_erased() || !node->output() || !node->is_used()) continue;
    root_ = node;
    rewriter_.attempt(name, *node, [&] { return rewrite(*node, *this); });
  }
}

}  // namespace isonnx::runtime
