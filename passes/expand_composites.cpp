#include <isonnx/inference.hpp>

#include "lib/ops/composite/composite.hpp"
#include "passes/catalog.hpp"
#include "passes/composites.hpp"

namespace isonnx::passes {
namespace {

const ops::Composition* composition_at(const Node& node) {
  const OperatorDefinition* definition = builtin_operators().find(node);
  return definition ? ops::composition_of(*definition) : nullptr;
}

Outcome put_parts(Node& node, Rewriter& rewriter, std::vector<Node*>& parts) {
  // Its parts would not show an attribute that the composition does not read.
  builtin_operators().instantiate(node);
  std::vector<Facts> facts(node.inputs().size());
  std::vector<const Facts*> inputs(facts.size());
  for (std::size_t i = 0; i < facts.size(); ++i)
    if (node.input(i)) inputs[i] = &(facts[i] = rewriter.facts(node.input(i)));
  std::vector<Facts> outputs(node.outputs().size());
  ops::Composer composer(node, inputs, outputs);
  (*composition_at(node))(composer);
  if (!composer.is_decided()) return no_match();

  Cloner cloner;
  for (std::size_t i = 0; i < facts.size(); ++i)
    if (node.input(i)) cloner.map(composer[i], node.input(i));
  rewriter.inline_graph(composer.graph(), cloner);
  for (const Node& part : composer.graph().nodes()) parts.push_back(cloner(part.output())->producer());
  for (Value* output : node.outputs())
    if (output) rewriter.replace(output, cloner(composer.result(output->index())));
  rewriter.erase_if_unused(node);
  return applied();
}

void expand_node(Node& node, const Pass& folding, Rewriter& rewriter) {
  if (node.is_erased()) return;
  if (!composition_at(node)) {
    rewriter.attempt(folding.name, node, [&] { return folding.rewrite(node, rewriter); });
    return;
  }
  std::vector<Node*> parts;
  try {
    rewriter.attempt("expand_composites", node, [&] { return put_parts(node, rewriter, parts); });
  } catch (const Error& error) {
    if (error.code() == ErrorCode::internal) throw;
    return;  // the node says so itself, if it runs
  }
  for (Node* part : parts) expand_node(*part, folding, rewriter);
}

}  // namespace

void expand_composites(Model& model, const OperatorRegistry& operators, const RewriteOptions& options) {
  std::vector<Node*> composites;
  for_each_node(*model.graph, [&](Node& node) {
    if (composition_at(node)) composites.push_back(&node);
  });
  if (composites.empty()) return;
  // Passes write new nodes in the model's opset, which has to express all that the parts do.
  if (model.opset() < newest_opset) model.opsets.push_back({"", newest_opset});
  const std::unique_ptr<Analysis> analysis = make_analysis(model, operators);
  Report report;
  Rewriter rewriter(model, *analysis, options, report);
  const Pass folding = fold_constants();
  for (Node* node : composites) expand_node(*node, folding, rewriter);
  model.graph->purge();
}

}  // namespace isonnx::passes
