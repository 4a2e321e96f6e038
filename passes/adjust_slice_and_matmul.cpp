#include "lib/ops/base/arguments.hpp"
#include "passes/catalog.hpp"
#include "passes/operands.hpp"

namespace isonnx::passes {
namespace {

// Each row of a product depends on its own row of the left operand alone.
Outcome multiply_before_slicing(Node& matmul, Rewriter& rewriter) {
  const Node* slice = matmul.input(0)->produced_by("Slice");
  const Tensor* rows = slice ? slice->input(0)->constant() : nullptr;
  const Tensor* weights = matmul.input(1)->constant();
  if (!rows || !weights || rows->type() != weights->type()) return no_match();
  if (must_stay_sparse(slice->input(0), rewriter) || must_stay_sparse(matmul.input(1), rewriter))
    return declined("sparse tensors stay sparse");
  if (rows->rank() < 2 || weights->rank() != 2) return declined("the operands are not rows and a matrix");
  const Tensor* axes = slice->input(3) ? slice->input(3)->constant() : nullptr;
  if (!axes) return declined("the Slice does not name constant axes");
  const auto is_last = [&](std::int64_t axis) { return axis == -1 || axis == std::ssize(rows->shape()) - 1; };
  if (std::ranges::any_of(ops::read_ints(*axes), is_last) || rows->shape().back() != weights->shape()[0])
    return declined("the Slice cuts the axis that is summed over");
  if (static_cast<double>(weights->shape()[1]) > 4 * static_cast<double>(weights->shape()[0]))
    return declined("the whole product is much larger than its operand");

  std::vector<Value*> inputs = slice->inputs();
  inputs[0] = rewriter.constant(compute("MatMul", {*rows, *weights}));
  supersede(matmul.output(), rewriter.op("Slice", inputs), rewriter);
  return applied();
}

}  // namespace

Pass adjust_slice_and_matmul() {
  return {.name = "adjust_slice_and_matmul",
          .summary =
              "Turns a Slice of constant rows times a constant matrix into a Slice of their product, which is worked "
              "out at once.",
          .roots = {"MatMul"},
          .rewrite = multiply_before_slicing};
}

}  // namespace isonnx::passes
