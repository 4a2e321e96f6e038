#include "lib/ops/math/dropout.hpp"
#include "passes/catalog.hpp"

namespace isonnx::passes {
namespace {

Outcome drop_dropout(Node& dropout, Rewriter& rewriter) {
  if (!dropout.output() || !dropout.output()->is_used()) return no_match();
  if (!ops::DropoutParams::of(dropout).drops_nothing()) return declined("it may be in training mode");
  const bool stays_for_mask = dropout.output(1) && dropout.output(1)->is_used();
  if (stays_for_mask && !Rewriter::can_forward(dropout.output(), dropout.input(0))) return declined("the mask is used");
  rewriter.replace(dropout.output(), dropout.input(0));
  return applied();
}

}  // namespace

Pass eliminate_nop_dropout() {
  return {.name = "eliminate_nop_dropout",
          .summary = "Bypasses a Dropout that is not in training mode, or whose ratio is zero.",
          .roots = {"Dropout"},
          .rewrite = drop_dropout};
}

}  // namespace isonnx::passes
