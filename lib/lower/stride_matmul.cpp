#include "lib/lower/layout.hpp"
#include "lib/lower/primitive.hpp"
#include "lib/lower/stages.hpp"
#include "lib/ops/product/product.hpp"

namespace isonnx::lower {
namespace {

// Whether the source's contiguous axis is among the last `axes` of its transpose.
bool is_contiguous_within(const Shape& perm, std::size_t axes) {
  return perm.size() >= 2 && std::find(perm.end() - axes, perm.end(), std::ssize(perm) - 1) != perm.end();
}

}  // namespace

Outcome stride_matmul_operands(Node& node, Lowering& lowering) {
  if (!node.is("MatMul") || !lowering.shape_if(node.output()) || !lowering.operator_of(node)) return no_match();
  ops::MatMulViews views;
  for (std::size_t i = 0; i < 2; ++i) {
    // The rows of A are read as they lie. B is packed, which can also turn it.
    const std::optional<TransposedValue> operand = as_transposed(node.input(i), lowering);
    if (!operand || !is_contiguous_within(operand->perm, i + 1)) continue;
    (i == 0 ? views.a : views.b) = operand->perm;
    lowering.rewriter().set_input(node, i, operand->source);
  }
  if (views.a.empty() && views.b.empty()) return no_match();
  lowering.step_of(node)->parts[0].op = ops::make_matmul(views);
  Lowering::mark_lowered(node);
  return applied();
}

Outcome stride_matmul_result(Node& node, Lowering& lowering) {
  const std::optional<TransposedValue> result = as_transposed(node.output(), lowering);
  if (!result || !is_contiguous_within(result->perm, 1)) return no_match();
  const Node* matmul = private_producer(node, 0);
  const Node* rounding = is_rounding(matmul) ? std::exchange(matmul, private_producer(*matmul, 0)) : nullptr;
  const ops::MatMulViews* before = matmul ? lowering.traits_of(*matmul).matmul_views() : nullptr;
  if (!before || !before->result.empty()) return no_match();
  for (const Value* operand : matmul->inputs()) {
    const Dims* shape = lowering.shape_if(operand);
    if (!shape || shape->size() < 2) return no_match();
  }
  steps::Step step = lowering.take_step(*matmul);
  step.parts[0].op = ops::make_matmul({before->a, before->b, result->perm});
  Value* product = lowering.add(std::move(step), matmul->inputs());
  lowering.replace(node.output(), rounding ? lowering.add(lowering.take_step(*rounding), {product}) : product);
  return applied();
}

}  // namespace isonnx::lower
