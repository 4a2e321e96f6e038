// Passes over where constants are kept.

#include <isonnx/traversal.hpp>

#include "passes/catalog.hpp"
#include "passes/operands.hpp"

namespace isonnx::passes {
namespace {

Outcome extract(Node& node, Rewriter& rewriter) {
  Value* output = node.output();
  if (!output || !output->constant() || !output->is_used()) return no_match();
  if (rewriter.model().ir_version < 4) return declined("below IR version 4, an initializer has to be an input too");
  if (must_stay_sparse(output, rewriter)) return declined("as an initializer, it would be of a sparse type");
  rewriter.replace(output, rewriter.constant(*output->constant(), output->name));
  return applied();
}

Outcome erase_unused(Graph& graph, Rewriter& rewriter) {
  std::size_t count = 0;
  for (Value& constant : graph.initializers()) {
    if (constant.is_used()) continue;
    rewriter.erase_if_unused(&constant);
    ++count;
  }
  return count > 0 ? applied("removed ", count) : no_match();
}

void erase_unused_everywhere(Rewriter& rewriter) {
  for_each_graph(rewriter.model(), [&](Graph& graph) {
    rewriter.attempt("eliminate_unused_initializer", graph.return_node(),
                     [&] { return erase_unused(graph, rewriter); });
  });
}

}  // namespace

Pass extract_constant_to_initializer() {
  return {.name = "extract_constant_to_initializer",
          .summary = "Turns Constant nodes into initializers, from IR version 4 on.",
          .roots = {"Constant"},
          .rewrite = extract};
}

Pass eliminate_unused_initializer() {
  return {.name = "eliminate_unused_initializer",
          .summary = "Removes initializers that nothing reads. The default of an input stays.",
          .sweep = erase_unused_everywhere};
}

}  // namespace isonnx::passes
