#include <isonnx/parameters.hpp>

#include "passes/catalog.hpp"

namespace isonnx::passes {
namespace {

Outcome drop_pad(Node& pad, Rewriter& rewriter) {
  const Tensor* given = pad.input(1) ? pad.input(1)->constant() : nullptr;
  const std::optional<PadParams> params = PadParams::of(pad);
  // The value and the axes need not be known.
  const bool pads_nothing = params ? params->pads == Shape::filled(params->pads.size(), 0)
                                   : given && *given == Tensor::zeros(DataType::int64, given->shape());
  if (!pads_nothing) return no_match();
  rewriter.replace(pad.output(), pad.input(0));
  return applied();
}

}  // namespace

Pass eliminate_nop_pad() {
  return {.name = "eliminate_nop_pad",
          .summary = "Removes a Pad whose pads are all zero.",
          .roots = {"Pad"},
          .rewrite = drop_pad};
}

}  // namespace isonnx::passes
