// Relu and Clip are `minimum(maximum(x, low), high)` in an order where -0 is below +0, and they pass NaN on.

#include <cmath>

#include "lib/ops/math/clip.hpp"
#include "passes/catalog.hpp"
#include "passes/operands.hpp"

namespace isonnx::passes {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

bool is_below(double a, double b) { return a < b || (a == b && std::signbit(a) && !std::signbit(b)); }

struct Bounds {
  double low;
  double high;

  // Nothing unless the node is a Relu, or a Clip between constant numbers.
  static std::optional<Bounds> of(const Node* node) {
    if (node && node->is("Relu")) return Bounds{0, infinity};
    if (!node || !node->is("Clip")) return std::nullopt;
    const ops::ClipParams params = ops::ClipParams::of(*node);
    if (!params.low || !params.high || std::isnan(*params.low) || std::isnan(*params.high)) return std::nullopt;
    return Bounds{*params.low, *params.high};
  }

  double clamp(double x) const { return std::min(std::max(x, low, is_below), high, is_below); }
};

Outcome drop_clamp(Node& node, Rewriter& rewriter) {
  // Abs does nothing just where Relu does nothing.
  const std::optional<Bounds> bounds = node.is("Abs") ? Bounds{0, infinity} : Bounds::of(&node);
  if (!bounds) return no_match();
  const Range x = rewriter.range(node.input(0));
  if (x.low < bounds->low || x.high > bounds->high) return no_match();
  const bool may_change_a_zero = (x.low == 0 && x.may_be_negative_zero && is_below(-0.0, bounds->low)) ||
                                 (x.high == 0 && is_below(bounds->high, 0.0));
  if (may_change_a_zero && !rewriter.is_relaxed()) return needs_relaxed("it may change the sign of a zero");
  rewriter.replace(node.output(), node.input(0));
  return applied();
}

// Clamping is monotone, so the second clamps the first one's bounds. That holds for bounds that cross too.
Outcome merge_clamps(Node& second, Rewriter& rewriter) {
  const Node* first = second.input(0)->producer();
  const std::optional<Bounds> inner = Bounds::of(first);
  const std::optional<Bounds> outer = inner ? Bounds::of(&second) : std::nullopt;
  if (!outer || (first->is("Relu") && second.is("Relu"))) return no_match();
  if (!first->output()->has_one_use()) return declined("the first result is needed too");
  const DataType type = rewriter.facts(second.output()).type;
  if (type == DataType::undefined) return declined("the type is unknown");

  const double high = outer->clamp(inner->high);
  const double low = std::min(outer->clamp(inner->low), high, is_below);
  const auto bound = [&](double number, double if_omitted) {
    return number == if_omitted ? nullptr : rewriter.constant(filled(type, {}, number));
  };
  Node& clip = rewriter.node("Clip", {first->input(0)});
  if (ops::ClipParams::of(clip).has_bound_inputs) {
    rewriter.set_input(clip, 1, bound(low, -infinity));
    if (high != infinity) rewriter.set_input(clip, 2, bound(high, infinity));
  } else {
    rewriter.set_attribute(clip, {"min", low});
    rewriter.set_attribute(clip, {"max", high});
  }
  supersede(second.output(), clip.output(), rewriter);
  return applied();
}

}  // namespace

Pass eliminate_nop_clip() {
  return {.name = "eliminate_nop_clip",
          .summary =
              "Removes a Clip, Relu or Abs whose input is proved to lie within its bounds. Where it could change the "
              "sign of a zero, that needs `relaxed`.",
          .roots = {"Abs", "Clip", "Relu"},
          .rewrite = drop_clamp};
}

Pass fuse_consecutive_clips() {
  return {.name = "fuse_consecutive_clips",
          .summary = "Turns a chain of Relu and Clip with constant bounds into one Clip.",
          .roots = {"Clip", "Relu"},
          .rewrite = merge_clamps};
}

}  // namespace isonnx::passes
