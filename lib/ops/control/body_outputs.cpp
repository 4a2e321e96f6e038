#include "lib/ops/control/body_outputs.hpp"

#include <isonnx/inference.hpp>

namespace isonnx::ops {
namespace {

void complete(ValueType& declared, const Facts& facts) {
  if (facts.type == DataType::undefined || facts.is_sequence || facts.is_optional) return;
  if (declared.kind == ValueType::Kind::unknown) declared = ValueType::tensor(facts.type);
  if (declared.kind != ValueType::Kind::tensor || !facts.shape) return;
  if (!declared.shape) declared.shape.emplace(facts.shape->size());
  if (declared.shape->size() != facts.shape->size()) return;
  for (std::size_t axis = 0; axis < facts.shape->size(); ++axis) {
    const Dim& size = (*facts.shape)[axis];
    if (size.is_number() && !(*declared.shape)[axis].is_fixed()) (*declared.shape)[axis] = size.number();
  }
}

}  // namespace

void complete_body_outputs(Model& model, const OperatorRegistry& operators) {
  std::unique_ptr<Analysis> analysis;
  for_each_node(*model.graph, [&](const Node& node) {
    const Graph* body = node.domain.empty() ? node.subgraph("body") : nullptr;
    if (!body) return;
    if (!analysis) analysis = make_analysis(model, operators);
    for (Value* output : body->outputs())
      if (output->graph().owner() || !output->is_graph_input()) complete(output->declared, analysis->facts(*output));
  });
}

}  // namespace isonnx::ops
