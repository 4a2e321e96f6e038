#include "kernels/attention.hpp"
#include "lib/ops/permutation.hpp"
#include "lib/runtime/fused_operators.hpp"
#include "lib/runtime/stages.hpp"

namespace isonnx::runtime {
namespace {

// The inputs are those of the fused scores (Q, K and the formula's operands), then V.
class Attention : public Operator {
 public:
  Attention(std::unique_ptr<Operator> scores, const ops::MatMulViews& mixing)
      : scores_(&dynamic_cast<FusedProduct&>(*scores.release())), mixing_(ops::make_matmul(mixing)) {}

  // As with a fused product, a shape that is left open means that the steps must run one by one.
  void infer(InferContext& context) const override {
    std::vector<const Facts*> inputs;
    for (std::size_t i = 0; i + 1 < context.input_count(); ++i) inputs.push_back(&context.input(i));
    Facts scores;
    InferContext first(inputs, {&scores, 1});
    scores_->infer(first);
    inputs = {&scores, &context.input(context.input_count() - 1)};
    Facts result;
    InferContext second(inputs, {&result, 1});
    mixing_->infer(second);
    context.set_output(0, std::move(result));
  }

  void compute(ComputeContext& context) const override {
    if (context.output_spec().shape && compute_by_blocks(context)) return;
    std::vector<const Datum*> inputs;
    for (std::size_t i = 0; i + 1 < context.input_count(); ++i) inputs.push_back(&context.datum(i));
    const Datum scores = run_inside(*scores_, context, inputs);
    inputs = {&scores, &context.datum(context.input_count() - 1)};
    context.set_output(0, run_inside(*mixing_, context, inputs));
  }

  double flops(const ComputeContext& context) const override {
    if (!context.output_spec().shape || context.output_shape().count() == 0) return 0;
    const Shape keys = ops::permuted(context.input(1).shape(), scores_->product().matmul_views()->b);
    const auto columns = static_cast<double>(context.output_shape().back());
    return 2 * static_cast<double>(context.output_shape().count()) / columns * static_cast<double>(keys.back()) *
           (columns + static_cast<double>(keys[keys.size() - 2]));
  }

 private:
  bool compute_by_blocks(ComputeContext& context) const {
    const ops::MatMulViews& first = *scores_->product().matmul_views();
    const ops::MatMulViews& second = *mixing_->matmul_views();
    const Tensor& queries = context.input(0);
    const Tensor& keys = context.input(1);
    const Tensor& values = context.input(context.input_count() - 1);
    if (queries.count() == 0 || keys.count() == 0 || values.count() == 0) return false;

    const kernels::BatchedProduct scores = first.geometry(queries.shape(), keys.shape(), {});
    const kernels::BatchedProduct mixing = second.geometry(scores.shape, values.shape(), context.output_shape());
    if (scores.rows != mixing.rows || scores.batches() != mixing.batches()) return false;
    const OperandList operands(context, 2, context.input_count() - 1, true);
    const kernels::FormulaLoop formula(context.device(), scores_->tail().formula, operands.get(), scores.shape, false);
    kernels::attend(context.device(), scores, {nullptr, &formula}, mixing, queries.data<float>(), keys.data<float>(),
                    values.data<float>(), context.output().mutable_data<float>());
    return true;
  }

  std::unique_ptr<FusedProduct> scores_;
  std::unique_ptr<ops::ProductOperator> mixing_;
};

}  // namespace

Outcome fuse_attention(Node& node, Lowering& lowering) {
  const auto* mixing = lowering.operator_as<ops::ProductOperator>(&node);
  if (!mixing || !mixing->matmul_views() || !mixing->matmul_views()->a.empty() || !node.input(0)->has_one_use())
    return no_match();
  const Node* producer = node.input(0)->producer();
  const auto* scores = lowering.operator_as<FusedProduct>(producer);
  if (!scores || !scores->tail().formula.needs_whole_rows() || &producer->graph() != &node.graph()) return no_match();
  for (const Value* matrix : {producer->input(0), producer->input(1), node.input(1)}) {
    const Dims* shape = lowering.shape_if(matrix);
    if (!shape || shape->size() < 2) return no_match();
  }
  if (node.input(1)->constant()) return no_match();  // weights are better packed once

  std::vector<Value*> inputs = producer->inputs();
  inputs.push_back(node.input(1));
  const std::string label = producer->op_type + "+MatMul";
  auto op = std::make_unique<Attention>(lowering.take_operator(*producer), *mixing->matmul_views());
  lowering.replace(node.output(), lowering.add(std::move(op), {.name = label}, inputs));
  return applied(label);
}

}  // namespace isonnx::runtime
