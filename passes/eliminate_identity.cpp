#include "passes/catalog.hpp"

namespace isonnx::passes {
namespace {

Outcome bypass_identity(Node& identity, Rewriter& rewriter) {
  Value* output = identity.output();
  if (!output || !output->is_used()) return no_match();
  const bool has_other_readers =
      std::ranges::any_of(output->uses(), [](const Use& use) { return !use.node->is_return(); });
  if (!has_other_readers && !Rewriter::can_forward(output, identity.input(0)))
    return declined("it gives a graph output a name of its own");
  rewriter.replace(output, identity.input(0));
  return applied();
}

}  // namespace

Pass eliminate_identity() {
  return {.name = "eliminate_identity",
          .summary =
              "Removes Identity, except where it makes a graph output of an input, of another output, or of a value "
              "from an outer graph.",
          .roots = {"Identity"},
          .rewrite = bypass_identity};
}

}  // namespace isonnx::passes
