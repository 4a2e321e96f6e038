#include "lib/ops/product/product.hpp"
#include "lib/runtime/layout.hpp"
#include "lib/runtime/stages.hpp"

namespace isonnx::runtime {
namespace {

// Whether the source's contiguous axis is among the last `axes` of its transpose.
bool is_contiguous_within(const Shape& perm, std::size_t axes) {
  return perm.size() >= 2 && std::find(perm.end() - axes, perm.end(), std::ssize(perm) - 1) != perm.end();
}

}  // namespace

Outcome stride_matmul_operands(Node& node, Lowering& lowering) {
  if (!node.is("MatMul") || !lowering.shape_if(node.output())) return no_match();
  ops::MatMulViews views;
  for (std::size_t i = 0; i < 2; ++i) {
    // The rows of A are read as they lie. B is packed, which can also turn it.
    const std::optional<TransposedValue> operand = as_transposed(node.input(i), lowering);
    if (!operand || !is_contiguous_within(operand->perm, i + 1)) continue;
    (i == 0 ? views.a : views.b) = operand->perm;
    lowering.rewriter().set_input(node, i, operand->source);
  }
  if (views.a.empty() && views.b.empty()) return no_match();
  lowering.bind(node, ops::make_matmul(views), {.name = node.op_type});
  return applied();
}

Outcome stride_matmul_result(Node& node, Lowering& lowering) {
  const std::optional<TransposedValue> result = as_transposed(node.output(), lowering);
  if (!result || !is_contiguous_within(result->perm, 1) || !result->source->has_one_use()) return no_match();
  const Node* matmul = result->source->producer();
  const auto* product = lowering.operator_as<ops::ProductOperator>(matmul);
  if (!product || !product->matmul_views() || !product->matmul_views()->result.empty() ||
      &matmul->graph() != &node.graph())
    return no_match();
  for (const Value* operand : matmul->inputs()) {
    const Dims* shape = lowering.shape_if(operand);
    if (!shape || shape->size() < 2) return no_match();
  }
  ops::MatMulViews views = *product->matmul_views();
  views.result = result->perm;
  lowering.replace(node.output(), lowering.add(ops::make_matmul(views), {.name = "MatMul"}, matmul->inputs()));
  return applied();
}

}  // namespace isonnx::runtime
