// Passes that change how a model is called. They keep the bits of its outputs.

#include <isonnx/optimize.hpp>
#include <unordered_set>

#include "passes/catalog.hpp"

namespace isonnx {
namespace passes {
namespace {

// Quantization annotations and training graphs are kept as opaque bytes, and refer to values by name.
bool may_be_named_in_opaque_fields(const Model& model, const Value& value) {
  return model.annotations.opaque.find(value.name) != std::string::npos ||
         model.graph->annotations.opaque.find(value.name) != std::string::npos;
}

Outcome number_ports(Model& model, Rewriter& rewriter) {
  Graph& graph = *model.graph;
  std::vector<std::pair<Value*, std::string>> renamed;
  std::unordered_set<std::string> kept;
  std::unordered_set<const Value*> named;
  for (std::size_t i = 0; Value * input : graph.inputs()) {
    const std::string name = join_text("input_", i++);
    named.insert(input);
    if (input->initializer) kept.insert(input->name);
    if (!input->initializer && input->name != name) renamed.emplace_back(input, name);
  }
  std::vector<std::size_t> repeated;
  for (std::size_t i = 0; Value * output : graph.outputs()) {
    const std::string name = join_text("output_", i);
    if (!named.insert(output).second) {
      repeated.push_back(i);
    } else if (output->name != name) {
      renamed.emplace_back(output, name);
    }
    ++i;
  }
  if (renamed.empty() && repeated.empty()) return no_match();
  for (const auto& [value, name] : renamed) {
    if (kept.contains(name)) return declined("an input with a default is named '", name, "'");
    if (may_be_named_in_opaque_fields(model, *value)) return declined("an annotation may name '", value->name, "'");
  }
  // An output that is an input or another output too needs a value of its own to bear its name.
  for (const std::size_t i : repeated) {
    Value* copy = rewriter.op("Identity", {graph.outputs()[i]});
    copy->declared = graph.outputs()[i]->declared;
    rewriter.set_input(graph.return_node(), i, copy);
    renamed.emplace_back(copy, join_text("output_", i));
  }
  for (const auto& [value, name] : renamed) value->name = name;
  return applied("renamed ", renamed.size(), " values");
}

Outcome narrow_input(Value& input, Rewriter& rewriter) {
  if (input.initializer || input.declared.kind != ValueType::Kind::tensor || input.declared.type != DataType::int64)
    return no_match();
  if (input.is_graph_output()) return declined("'", input.name, "' is an output too, which would change its type");
  if (rewriter.opset() < 6) return declined("Cast names its type in another way before opset 6");
  const std::vector<Use> uses(input.uses().begin(), input.uses().end());
  if (!uses.empty()) {
    rewriter.insert_before(*input.graph().nodes().begin());
    Value* widened = rewriter.op("Cast", {&input}, {{"to", static_cast<std::int64_t>(DataType::int64)}});
    for (const Use use : uses) rewriter.set_input(*use.node, use.index, widened);
  }
  input.declared.type = DataType::int32;
  return applied("'", input.name, "' is int32");
}

Pass rename_input_output() {
  return {.name = "rename_input_output",
          .summary =
              "Names the inputs input_0, input_1, ... and the outputs output_0, output_1, ..., by position. An "
              "input with a default keeps its name.",
          .sweep = [](Rewriter& rewriter) {
            Model& model = rewriter.model();
            rewriter.attempt("rename_input_output", model.graph->return_node(),
                             [&] { return number_ports(model, rewriter); });
          }};
}

Pass rewrite_input_dtype() {
  return {.name = "rewrite_input_dtype",
          .summary = "Makes each int64 input int32, and casts it back. An input with a default keeps its type.",
          .sweep = [](Rewriter& rewriter) {
            Graph& graph = *rewriter.model().graph;
            for (Value* input : graph.inputs())
              rewriter.attempt("rewrite_input_dtype", graph.return_node(),
                               [&] { return narrow_input(*input, rewriter); });
          }};
}

}  // namespace
}  // namespace passes

const std::vector<Pass>& interface_passes() {
  static const std::vector<Pass> all = {passes::rename_input_output(), passes::rewrite_input_dtype()};
  return all;
}

}  // namespace isonnx
