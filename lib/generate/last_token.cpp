#include "lib/generate/last_token.hpp"

#include <algorithm>
#include <isonnx/inference.hpp>

namespace isonnx::generation {
namespace {

// Whether each token's result comes from that token's row of input 0, and from weights.
bool works_by_token(const Node& node, Analysis& analysis) {
  constexpr std::string_view elementwise[] = {"Add", "Cast", "Div", "Identity", "Mul", "Tanh"};
  const bool is_product = node.is("MatMul") || (node.domain == "com.microsoft" &&
                                                (node.op_type == "MatMulNBits" || node.op_type == "MatMulBnb4"));
  if (!is_product && !(node.domain.empty() && std::ranges::count(elementwise, node.op_type) > 0)) return false;
  const auto is_weight = [&](const Value* input) {
    return !input || (is_product && !node.domain.empty()) ||
           analysis.facts(*input).rank().value_or(3) <= (is_product ? 2 : 1);
  };
  return analysis.facts(*node.input(0)).rank() == 3 &&
         std::all_of(node.inputs().begin() + 1, node.inputs().end(), is_weight);
}

}  // namespace

std::optional<std::int64_t> keep_last_token(Model& model, Value& logits, const OperatorRegistry& operators) {
  validate(model, {}, operators);
  const std::unique_ptr<Analysis> analysis = make_analysis(model, operators);
  std::optional<Dims> shape = analysis->facts(logits).shape;
  if (!shape) shape = Facts::of(logits.declared).shape;
  const std::optional<std::int64_t> width =
      shape && !shape->empty() && shape->back().is_number() ? std::optional(shape->back().number()) : std::nullopt;
  if (shape && shape->size() < 3) return width;

  Graph& graph = *model.graph;
  Use cut = *std::ranges::find_if(logits.uses(), [&](const Use& use) { return use.node == &graph.return_node(); });
  for (Value* value = &logits;
       value->has_one_use() && value->producer() && works_by_token(*value->producer(), *analysis);
       value = cut.node->input(0))
    cut = {value->producer(), 0};
  Value* rows = cut.node->input(cut.index);
  Node& last = graph.add_node("Gather", cut.node);
  last.opset = model.opset();
  last.set_attribute({"axis", 1});
  last.set_input(0, rows);
  last.set_input(1, graph.add_initializer("last", Tensor::of<std::int64_t>({-1})));
  Value* row = last.add_output(rows->name + " of the last token");
  if (rows == &logits) std::swap(row->name, rows->name);
  cut.node->set_input(cut.index, row);
  return width;
}

}  // namespace isonnx::generation
