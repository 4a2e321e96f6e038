#include "lib/ops/product/product.hpp"
#include "lib/ops/tensor/transpose.hpp"
#include "passes/catalog.hpp"
#include "passes/operands.hpp"

namespace isonnx::passes {
namespace {

// A MatMul of two matrices, or a Gemm that adds nothing.
Node* matrix_product_behind(const Value* value, const Rewriter& rewriter) {
  if (Node* gemm = arithmetic_behind(value, "Gemm")) return gemm->input(2) ? nullptr : gemm;
  Node* matmul = arithmetic_behind(value, "MatMul");
  const auto is_matrix = [&](const Value* operand) { return rewriter.facts(operand).rank() == 2U; };
  return matmul && std::ranges::all_of(matmul->inputs(), is_matrix) ? matmul : nullptr;
}

// With a beta of 1, Gemm adds C to the finished product, as the Add did.
Outcome fuse_add(Node& add, Rewriter& rewriter) {
  Outcome outcome = no_match();
  for (const std::size_t side : {0, 1}) {
    const Node* product = matrix_product_behind(add.input(side), rewriter);
    if (!product) continue;
    const Facts result = rewriter.facts(product->output());
    Value* addend = add.input(1 - side);
    if (!is_floating(result.type) || result.type == DataType::bfloat16) {
      outcome = declined("not every engine has a Gemm for ", result.type);
    } else if (!sole_reader(product->output())) {
      outcome = declined("the product is needed too");
    } else if (!keeps_shape(result, rewriter.facts(addend))) {
      outcome = declined("the other operand may broadcast the product to a larger shape");
    } else if (!is_full_float(result.type) && !rewriter.is_relaxed()) {
      outcome = needs_relaxed(result.type, " is rounded before the Add");
    } else {
      Node& gemm = rebuild(*product, {product->input(0), product->input(1), addend}, rewriter);
      rewriter.set_op_type(gemm, "Gemm");
      rewriter.remove_attribute(gemm, "beta");
      supersede(add.output(), gemm.output(), rewriter);
      return applied();
    }
  }
  return outcome;
}

Outcome fuse_transposes(Node& gemm, Rewriter& rewriter) {
  const ops::GemmParams params = ops::GemmParams::of(gemm);
  Outcome outcome = no_match();
  for (const std::size_t side : {0, 1}) {
    const Node* transpose = gemm.input(side)->produced_by("Transpose");
    if (!transpose) continue;
    const Shape perm = ops::TransposeParams::of(*transpose).perm;
    const bool is_matrix = side == 1 || !params.takes_batch || rewriter.facts(gemm.input(0)).rank() == 2U;
    if (perm.empty() ? !is_matrix : perm != Shape{1, 0}) continue;
    rewriter.set_input(gemm, side, transpose->input(0));
    rewriter.set_attribute(
        gemm, side == 0 ? Attribute("transA", !params.transposes_a) : Attribute("transB", !params.transposes_b));
    outcome = applied();
  }
  return outcome;
}

}  // namespace

Pass fuse_matmul_add_bias_into_gemm() {
  return {.name = "fuse_matmul_add_bias_into_gemm",
          .summary =
              "Turns a product of two float matrices, and an Add that does not enlarge it, into Gemm. float16 needs "
              "`relaxed`.",
          .roots = {"Add"},
          .rewrite = fuse_add};
}

Pass fuse_transpose_into_gemm() {
  return {.name = "fuse_transpose_into_gemm",
          .summary = "Lets Gemm transpose its operands itself.",
          .roots = {"Gemm"},
          .rewrite = fuse_transposes};
}

}  // namespace isonnx::passes
