#include "lib/lower/stages.hpp"
#include "lib/ops/reduce/guarded_arg.hpp"

namespace isonnx::lower {

Outcome guard_monotone_arg(Node& node, Lowering& lowering) {
  if (!node.is("ArgMax") && !node.is("ArgMin")) return no_match();
  const Node* function = node.input(0)->producer();
  if (!function || !function->domain.empty() || !node.input(0)->has_one_use() || &function->graph() != &node.graph())
    return no_match();
  const Dims* shape = lowering.shape_if(function->input(0));
  if (!shape || !lowering.shape_if(node.output(), DataType::int64)) return no_match();
  std::unique_ptr<Operator> op = ops::make_guarded_arg(*function, node, shape->size());
  if (!op) return no_match();
  const std::string label = function->op_type + "+" + node.op_type;
  lowering.replace(node.output(), lowering.add(std::move(op), {.name = label}, {function->input(0)}));
  return applied(function->op_type, " is computed only for near ties");
}

}  // namespace isonnx::lower
