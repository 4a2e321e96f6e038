// Passes over Reshape and the other operators that only change a shape.

#include <algorithm>
#include <isonnx/traversal.hpp>

#include "lib/analysis/refinements.hpp"
#include "lib/ops/base/dim.hpp"
#include "lib/ops/base/permutation.hpp"
#include "lib/ops/product/product.hpp"
#include "lib/ops/tensor/reshape.hpp"
#include "lib/ops/tensor/transpose.hpp"
#include "passes/catalog.hpp"
#include "passes/layout.hpp"
#include "passes/operands.hpp"

namespace isonnx::passes {
namespace {

using std::int64_t;
using std::size_t;

// The entries of a Reshape's target, as far as they are known.
std::optional<Dims> target_of(const Node& view, const Rewriter& rewriter) {
  if (!view.is("Reshape")) return std::nullopt;
  if (const std::optional<Shape> numbers = ops::ReshapeParams::of(view).shape.get(view)) return to_dims(*numbers);
  return ops::elements_of(rewriter.facts(view.input(1)));
}

// A constant target that gives the view's result from `source`.
std::optional<Shape> target_from(const Value* source, const Node& view, const Rewriter& rewriter) {
  const std::optional<Dims>& result = rewriter.facts(view.output()).shape;
  if (!result) return std::nullopt;
  const Dims target = target_of(view, rewriter).value_or(Dims());
  const auto open = std::ranges::find(target, Dim(-1));
  return constant_target(rewriter.facts(source).shape, *result,
                         open == target.end() ? std::nullopt : std::optional<size_t>(open - target.begin()));
}

Outcome make_target_constant(Node& reshape, Rewriter& rewriter) {
  if (!reshape.input(1) || reshape.input(1)->constant() || !reshape.input(1)->producer()) return no_match();
  const std::optional<Shape> target = target_from(reshape.input(0), reshape, rewriter);
  if (!target) return declined("no constant target is proved to give its shape, for empty tensors too");
  rewriter.set_input(reshape, 1, add_ints(*target, rewriter));
  rewriter.remove_attribute(reshape, "allowzero");
  return applied("its target is now ", *target);
}

// Whether it is a Reshape whose target has no 0 that copies a size of its input.
bool ignores_input_shape(const Node& view, const Rewriter& rewriter) {
  if (!view.is("Reshape")) return false;
  if (ops::ReshapeParams::of(view).allow_zero) return true;
  const std::optional<Dims> target = target_of(view, rewriter);
  return target && std::ranges::all_of(*target, [](const Dim& size) { return size == -1 || is_positive(size); });
}

Outcome fuse_views(Node& second, Rewriter& rewriter) {
  const Node* first = view_behind(second.input(0));
  if (!first) return no_match();
  Value* source = first->input(0);
  if (have_same_shape(source, second.output(), rewriter)) return forward(second, source, rewriter);
  if (ignores_input_shape(second, rewriter)) {
    if (ends_long_shared_chain(second.input(0), [](const Value* value) { return view_behind(value); }))
      return declined("the chain is long, and others read it too");
    rewriter.set_input(second, 0, source);
    return applied();
  }
  if (!second.input(0)->has_one_use()) return no_match();
  const std::optional<Shape> target = target_from(source, second, rewriter);
  if (!target) return declined("its shape depends on that of ", to_string(*first));
  return forward(second, add_reshape(source, *target, rewriter), rewriter);
}

// The axes of a Squeeze's input or an Unsqueeze's output, in ascending order.
std::optional<Shape> axes_of(const Node& node, const Rewriter& rewriter) {
  const std::optional<Shape> given = ops::SqueezeParams::of(node).axes.get(node);
  if (!given || given->empty()) return std::nullopt;
  std::optional<Shape> axes =
      absolute_axes(*given, rewriter.facts(node.is("Squeeze") ? node.input(0) : node.output()).rank());
  if (axes) std::ranges::sort(*axes);
  return axes;
}

Outcome fuse_axes(Node& second, Rewriter& rewriter) {
  const Node* first = second.input(0)->produced_by(second.op_type);
  if (!first) return no_match();
  std::optional<Shape> wide = axes_of(*first, rewriter);
  std::optional<Shape> narrow = axes_of(second, rewriter);
  if (!wide || !narrow) return declined("their axes are not both known");
  if (second.is("Unsqueeze")) std::swap(wide, narrow);
  // The axes that count in the middle rank move up, past those that exist only in the highest.
  Shape axes = *wide;
  for (int64_t axis : *narrow) {
    for (const int64_t skipped : *wide) axis += skipped <= axis ? 1 : 0;
    axes.push_back(axis);
  }
  std::ranges::sort(axes);
  return forward(second, add_with_axes(second.op_type, first->input(0), axes, rewriter), rewriter);
}

// For each axis of `merged`, the run of axes of `original` that it is made of; nothing if it splits an axis.
std::optional<std::vector<Shape>> merged_runs(const Dims& original, const Dims& merged) {
  std::vector<Shape> runs;
  size_t next = 0;
  for (const Dim& size : merged) {
    Shape& run = runs.emplace_back();
    Dim covered = 1;
    const bool is_last = runs.size() == merged.size();
    for (; next < original.size() && (run.empty() || covered != size || is_last); ++next) {
      covered = covered * original[next];
      run.push_back(static_cast<int64_t>(next));
    }
    if (covered != size) return std::nullopt;
  }
  return runs;
}

// A Reshape that only splits axes may as well come before the Transpose, where it joins the first one.
Outcome fuse_around_transpose(Node& last, Rewriter& rewriter) {
  const Node* transpose = last.input(0)->produced_by("Transpose");
  const Node* first = transpose && last.input(0)->has_one_use() ? view_behind(transpose->input(0)) : nullptr;
  if (!first) return no_match();
  const std::optional<Dims>& result = rewriter.facts(last.output()).shape;
  const std::optional<Dims>& transposed = rewriter.facts(last.input(0)).shape;
  const auto runs = result && transposed && !transposed->empty() ? merged_runs(*result, *transposed) : std::nullopt;
  if (!runs || result->empty()) return no_match();
  Shape order;
  for (const int64_t axis : ops::inverse(ops::TransposeParams::of(*transpose).permutation(runs->size())))
    order.append((*runs)[static_cast<size_t>(axis)]);

  Value* input = first->input(0);
  if (const Dims split = ops::permuted(*result, order); rewriter.facts(input).shape != split) {
    const std::optional<Shape> target = constant_target(rewriter.facts(input).shape, split);
    if (!target || !first->output()->has_one_use()) return no_match();
    input = add_reshape(input, *target, rewriter);
  }
  return forward(last, rewriter.op("Transpose", {input}, {{"perm", ops::inverse(order)}}), rewriter);
}

// MatMul and Gemm sum alike, and with factors of 1 Gemm adds its bias as Add does.
Outcome fuse_around_gemm(Node& last, Rewriter& rewriter) {
  const Node* gemm = last.input(0)->produced_by("Gemm");
  const Node* first = gemm && last.input(0)->has_one_use() ? view_behind(gemm->input(0)) : nullptr;
  if (!first || gemm->opset < 7) return no_match();
  const Facts& weights = rewriter.facts(gemm->input(1));
  std::optional<Dims> rows = rewriter.facts(last.output()).shape;
  if (weights.rank() != 2 || !rows || rows->size() < 3 || rows->back() != (*weights.shape)[1]) return no_match();
  const ops::GemmParams params = ops::GemmParams::of(*gemm);
  if (params.transposes_a || params.transposes_b) return declined("the Gemm transposes an operand");
  if (params.alpha != 1 || params.beta != 1) return declined("the Gemm scales a term");
  if (!is_full_float(weights.type)) return declined("only float32 and float64 round alike in one operator and in two");
  Value* bias = gemm->input(2);
  if (bias && rewriter.facts(bias).rank().value_or(2) > 1) return declined("the bias may differ from row to row");
  if (!is_positive(rows->back())) return declined("the product may have no columns");

  rows->back() = (*weights.shape)[0];
  Value* input = first->input(0);
  if (rewriter.facts(input).shape != rows) {
    const std::optional<Shape> target = constant_target(rewriter.facts(input).shape, *rows);
    if (!target || last.input(1)->constant()) return no_match();
    input = add_reshape(input, *target, rewriter);
  }
  Value* product = rewriter.op("MatMul", {input, gemm->input(1)});
  return forward(last, bias ? rewriter.op("Add", {product, bias}) : product, rewriter);
}

Pass axes_pass(std::string name, const std::string& op_type) {
  return {.name = std::move(name),
          .summary = join_text("Merges two ", op_type, " nodes with constant axes. Negative axes need a known rank."),
          .roots = {op_type},
          .rewrite = fuse_axes};
}

}  // namespace

Pass fuse_concat_into_reshape() {
  return {.name = "fuse_concat_into_reshape",
          .summary =
              "Gives a Reshape a constant target in place of a computed one, with 0 for each size that it keeps and -1 "
              "for at most one other. A -1 is used only where no other size can be zero.",
          .roots = {"Reshape"},
          .rewrite = make_target_constant};
}

Pass fuse_consecutive_reshapes() {
  return {
      .name = "fuse_consecutive_reshapes",
      .summary =
          "Merges a chain of Reshape, Flatten, Squeeze and Unsqueeze into one Reshape, or into none, where the last "
          "shape can be told from the first.",
      .roots = {"Reshape", "Flatten", "Squeeze", "Unsqueeze"},
      .rewrite = fuse_views};
}

Pass fuse_consecutive_squeezes() { return axes_pass("fuse_consecutive_squeezes", "Squeeze"); }
Pass fuse_consecutive_unsqueezes() { return axes_pass("fuse_consecutive_unsqueezes", "Unsqueeze"); }

Pass fuse_reshapes_around_transpose() {
  return {.name = "fuse_reshapes_around_transpose",
          .summary =
              "Moves a Reshape that only splits axes from behind a Transpose into the Reshape in front of it. So "
              "merging axes, transposing and splitting them again become one Transpose.",
          .roots = {"Reshape"},
          .rewrite = fuse_around_transpose};
}

Pass fuse_reshapes_around_gemm() {
  return {.name = "fuse_reshapes_around_gemm",
          .summary =
              "Turns flattening to a matrix, a plain float32 or float64 Gemm, and restoring the leading axes into "
              "MatMul and Add, which need no shapes.",
          .roots = {"Reshape"},
          .rewrite = fuse_around_gemm};
}

}  // namespace isonnx::passes
