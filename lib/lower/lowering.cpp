#include "lib/lower/lowering.hpp"

#include <algorithm>
#include <isonnx/inference.hpp>

namespace isonnx::lower {

Lowering::Lowering(Model& model, const OperatorRegistry& operators, const RewriteOptions& options, Report& report,
                   LoweredSteps& lowered, std::span<TiedPorts> ties)
    : model_(model), operators_(operators), rewriter_(model, *this, options, report), steps_(lowered), ties_(ties) {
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
  if (!node || !step_of(*node)) return facts_[&value];
  const std::vector<const Facts*> inputs = input_facts(*node);
  std::vector<Facts> outputs(node->outputs().size());
  try {
    InferContext context(inputs, outputs);
    std::vector<Facts> parts;
    steps::infer(*step_of(*node), context, parts);
  } catch (const Error&) {  // a branch that is never taken may be ill-shaped; if it is taken, the run says so
    return facts_[&value];
  }
  return facts_[&value] = std::move(outputs[value.index()]);
}

std::vector<const Facts*> Lowering::input_facts(const Node& node) {
  std::vector<const Facts*> inputs;
  inputs.reserve(node.inputs().size());
  for (const Value* input : node.inputs()) inputs.push_back(input ? &facts(*input) : nullptr);
  return inputs;
}

const Dims* Lowering::shape_if(const Value* value, DataType type) {
  if (!value) return nullptr;
  const Facts& known = facts(value);
  return known.type == type && known.shape && !known.is_sequence && !known.is_optional ? &*known.shape : nullptr;
}

steps::Step* Lowering::step_of(const Node& node) {
  if (const auto found = steps_.find(&node); found != steps_.end()) return &found->second;
  if (node.is("Constant")) return nullptr;
  try {
    std::unique_ptr<Operator> op = operators_.instantiate(node);
    return &(steps_[&node] = steps::Step::of({.op = std::move(op)}, *operators_.find(node)));
  } catch (const Error&) {  // planning reports it
    return nullptr;
  }
}

const Operator* Lowering::operator_of(const Node& node) {
  const steps::Step* step = step_of(node);
  return step && step->parts.size() == 1 ? step->parts[0].op.get() : nullptr;
}

const ops::Traits& Lowering::traits_of(const Node& node) {
  const Operator* op = operator_of(node);
  return op ? ops::Traits::of(*op) : ops::Traits::none();
}

steps::Step Lowering::take_step(const Node& node) {
  steps::Step step = std::move(*step_of(node));
  std::vector<steps::Operand>& operands = step.parts[0].operands;
  if (step.parts.size() > 1) return step;
  operands.resize(node.inputs().size());
  for (std::size_t i = 0; i < operands.size(); ++i) operands[i] = {i};
  return step;
}

Value* Lowering::add(steps::Step step, const std::vector<Value*>& inputs) {
  Node& node = rewriter_.node(step.definition.name, inputs);
  mark_lowered(node);
  steps_[&node] = std::move(step);
  return node.output();
}

Value* Lowering::add(std::unique_ptr<Operator> op, OperatorDefinition definition, const std::vector<Value*>& inputs) {
  return add(steps::Step::of({.op = std::move(op)}, std::move(definition)), inputs);
}

Outcome Lowering::absorb(Node& root, const std::vector<const Node*>& producers, std::string label) {
  std::vector<steps::Step> absorbed(root.inputs().size());
  std::vector<Value*> inputs;
  for (std::size_t i = 0; i < absorbed.size(); ++i) {
    const Node* producer = i < producers.size() ? producers[i] : nullptr;
    if (!producer) {
      inputs.push_back(root.input(i));
      continue;
    }
    inputs.insert(inputs.end(), producer->inputs().begin(), producer->inputs().end());
    absorbed[i] = take_step(*producer);
    for (steps::Part& part : absorbed[i].parts)
      if (part.place.empty()) part.place = to_string(*producer);
  }
  steps::Step step = steps::compose(take_step(root), std::move(absorbed));
  step.definition = {.name = label};
  replace(root.output(), add(std::move(step), inputs));
  return applied(label);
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

const Node* private_producer(const Node& reader, std::size_t input) {
  const Value* value = reader.input(input);
  const Node* producer = value ? value->producer() : nullptr;
  return producer && value->has_one_use() && &producer->graph() == &reader.graph() ? producer : nullptr;
}

}  // namespace isonnx::lower
