#include "passes/catalog.hpp"
#include "passes/operands.hpp"

namespace isonnx::passes {
namespace {

// At every opset, the two operators read their axis alike.
Outcome fuse_log_softmax(Node& log, Rewriter& rewriter) {
  const Node* softmax = log.input(0)->produced_by("Softmax");
  if (!softmax) return no_match();
  if (!sole_reader(softmax->output())) return declined("the probabilities are needed too");
  Node& fused = rewriter.node("LogSoftmax", {softmax->input(0)}, softmax->attributes);
  fused.opset = softmax->opset;
  supersede(log.output(), fused.output(), rewriter);
  return applied();
}

}  // namespace

Pass fuse_consecutive_log_softmax() {
  return {.name = "fuse_consecutive_log_softmax",
          .level = Level::relaxed,
          .summary = "Turns the Log of a Softmax that nothing else reads into LogSoftmax.",
          .roots = {"Log"},
          .rewrite = fuse_log_softmax};
}

}  // namespace isonnx::passes
