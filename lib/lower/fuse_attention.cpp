#include "lib/lower/stages.hpp"
#include "lib/ops/product/product.hpp"

namespace isonnx::lower {
namespace {

// The views of the MatMul that a step starts with, if its operands are float32 matrices and the second is no constant:
// weights are better packed once.
const ops::MatMulViews* product_of_variables(const Node& node, Lowering& lowering) {
  const steps::Step* step = lowering.step_of(node);
  if (!step || step->parts.size() > 2 || !step->parts[0].op) return nullptr;
  const ops::MatMulViews* views = ops::Traits::of(*step->parts[0].op).matmul_views();
  if (!views || node.input(1)->constant()) return nullptr;
  for (const Value* matrix : {node.input(0), node.input(1)}) {
    const Dims* shape = lowering.shape_if(matrix);
    if (!shape || shape->size() < 2) return nullptr;
  }
  return views;
}

}  // namespace

Outcome fuse_attention(Node& node, Lowering& lowering) {
  const ops::MatMulViews* mixing = product_of_variables(node, lowering);
  const Node* scores = mixing && mixing->a.empty() ? private_producer(node, 0) : nullptr;
  if (!scores || !product_of_variables(*scores, lowering)) return no_match();
  const std::vector<steps::Part>& first = lowering.step_of(*scores)->parts;
  if (first.size() != 2 || !first[1].formula.needs_whole_rows()) return no_match();
  if (lowering.step_of(node)->parts.back().formula.needs_whole_rows())
    return declined("the second product starts an attention of its own");
  return lowering.absorb(node, {scores}, scores->op_type + "+" + node.op_type);
}

}  // namespace isonnx::lower
