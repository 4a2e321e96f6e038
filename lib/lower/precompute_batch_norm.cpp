#include "lib/lower/primitive.hpp"
#include "lib/lower/stages.hpp"
#include "lib/ops/base/arguments.hpp"
#include "lib/ops/reduce/batch_normalization.hpp"

namespace isonnx::lower {

Outcome precompute_batch_norm(Node& node, Lowering& lowering) {
  if (!node.is("BatchNormalization") || node.outputs().size() != 1 || !lowering.operator_of(node)) return no_match();
  const Dims* shape = lowering.shape_if(node.input(0));
  const ops::BatchNormParams params = ops::BatchNormParams::of(node);
  if (!shape || shape->size() < 2 || params.is_training || !params.is_per_channel) return no_match();
  for (std::size_t i = 1; i <= 4; ++i) {
    const Tensor* statistic = node.input(i)->constant();
    if (!statistic || !is_floating(statistic->type()) || (*shape)[1] != statistic->count()) return no_match();
  }
  const ops::ChannelAffine affine =
      ops::batch_norm_affine(DataType::float32, *node.input(1)->constant(), *node.input(2)->constant(),
                             *node.input(3)->constant(), *node.input(4)->constant(), params.epsilon);
  Shape per_channel = Shape::filled(shape->size() - 1, 1);
  per_channel[0] = affine.s.count();
  Rewriter& rewriter = lowering.rewriter();
  const std::vector<Value*> inputs = {node.input(0), rewriter.constant(affine.s.reshaped(per_channel)),
                                      rewriter.constant(affine.t.reshaped(per_channel))};
  lowering.replace(node.output(), lowering.add(make_primitive(ops::Opcode::fma),
                                               {.name = node.op_type, .works_in_place = true}, inputs));
  return applied();
}

}  // namespace isonnx::lower
