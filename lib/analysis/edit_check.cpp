#include "lib/analysis/edit_check.hpp"

#include <algorithm>

namespace isonnx::ops {
namespace {

bool can_read(const Node& reader, const Value& value) {
  const Node* place = &reader;
  while (place && &place->graph() != &value.graph()) place = place->graph().owner();
  if (!place) return false;
  if (const Node* producer = value.producer())
    return !producer->is_erased() && producer != place && value.graph().precedes(*producer, *place);
  return value.is_graph_input() || value.initializer;
}

void require_defined_inputs(const Node& node) {
  for (const Value* input : node.inputs()) {
    if (input ? can_read(node, *input) : !node.is_return()) continue;
    if (node.is_return()) fail(ErrorCode::invalid_model, "an output of graph '", node.graph().name, "' is not defined");
    fail(ErrorCode::invalid_model, node, ": input '", input->name, "' is not defined before it");
  }
}

std::string type_text(const Facts& facts) {
  return join_text(facts.is_sequence ? "a sequence of " : "", facts.type, facts.shape ? join_text(*facts.shape) : "");
}

void require_alike(const Value& value, const Facts& before, const Facts& after) {
  const bool are_known = before.type != DataType::undefined && after.type != DataType::undefined;
  if ((are_known && (before.type != after.type || before.is_sequence != after.is_sequence)) ||
      (before.shape && after.shape && !std::ranges::equal(*before.shape, *after.shape, may_equal)))
    fail(ErrorCode::invalid_model, "'", value.name, "' was ", type_text(before), ", and would be ", type_text(after));
}

// As for `validate`, a node in a subgraph may never run, and so its inputs need not fit it.
void require_fitting_operator(const Node& node, Analysis& analysis, const OperatorRegistry& operators) {
  const std::unique_ptr<Operator> op = operators.instantiate(node);
  if (node.graph().owner() || !node.subgraphs().empty()) return;
  std::vector<Facts> facts(node.inputs().size());
  std::vector<const Facts*> inputs(facts.size());
  for (std::size_t i = 0; i < facts.size(); ++i)
    if (node.input(i)) inputs[i] = &(facts[i] = analysis.facts(*node.input(i)));
  std::vector<Facts> outputs(node.outputs().size());
  InferContext context(inputs, outputs);
  op->infer(context);
  for (const Value* output : node.outputs())
    if (output) require_alike(*output, analysis.facts(*output), outputs[output->index()]);
}

}  // namespace

void check_edits(const Edits& edits, Analysis& analysis, const OperatorRegistry& operators,
                 FunctionRef<bool(const Node&)> calls_a_function) {
  for (const Node* node : edits.touched) require_defined_inputs(*node);
  for (const Node* node : edits.written)
    if (node->domain.empty() && !operators.find(*node) && !calls_a_function(*node))
      fail(ErrorCode::invalid_model, "there is no operator ", node->op_type, " at opset ", node->opset);
  for (const Node* node : edits.touched) {
    if (node->is_return() || !operators.find(*node) || calls_a_function(*node)) continue;
    try {
      require_fitting_operator(*node, analysis, operators);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unsupported) throw error.within(to_string(*node));
    }
  }
  for (const auto& [old, replacement] : edits.replaced)
    require_alike(*old, Facts(analysis.facts(*old)), Facts(analysis.facts(*replacement)));
}

}  // namespace isonnx::ops
