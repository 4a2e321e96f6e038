#include "lib/ops/arguments.hpp"
#include "lib/ops/fusion.hpp"
#include "lib/ops/reduce/batch_normalization.hpp"
#include "lib/runtime/stages.hpp"

namespace isonnx::runtime {
namespace {

class MultiplyAdd : public Operator, public ops::Expressible {
 public:
  void infer(InferContext& context) const override {
    context.set_output(0, DataType::float32, ops::broadcast_inputs(context));
  }
  void compute(ComputeContext& context) const override { ops::compute_by_formula(*this, context); }
  std::optional<ops::Term> express(const ops::FormulaContext& f) const override {
    return f(ops::Opcode::fma, f.input(0), f.input(1), f.input(2));
  }
};

}  // namespace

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
  rewriter.set_inputs(node, {node.input(0), rewriter.constant(affine.s.reshaped(per_channel)),
                             rewriter.constant(affine.t.reshaped(per_channel))});
  lowering.bind(node, std::make_unique<MultiplyAdd>(), {.name = node.op_type, .works_in_place = true});
  return applied();
}

}  // namespace isonnx::runtime
