// Passes of onnxoptimizer that are accepted by name, so that its users' lists work, and that say why they do nothing.

#include "passes/catalog.hpp"

namespace isonnx::passes {
namespace {

Pass pointless(const std::string& name, const std::string& reason) {
  return {.name = name, .summary = "Does nothing: " + reason + ".", .sweep = [=](Rewriter& rewriter) {
            rewriter.attempt(name, rewriter.model().graph->return_node(),
                             [&] { return declined("this pass does nothing: ", reason); });
          }};
}

}  // namespace

std::vector<Pass> pointless_passes() {
  return {
      pointless("nop", "that is its purpose"),
      pointless("lift_lexical_references", "the values that a subgraph reads from outside are always tracked"),
      pointless("rename_input_output", "inputs and outputs keep their names"),
      pointless("rewrite_input_dtype", "inputs keep their types"),
      pointless("split_init",
                "a model keeps its outputs, and fold_constants computes what does not depend on an input"),
      pointless("split_predict", "a model keeps its inputs, and fold_constants removes what does not depend on them"),
  };
}

}  // namespace isonnx::passes
