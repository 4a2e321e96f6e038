#include "lib/runtime/fused_operators.hpp"

#include "lib/ops/arguments.hpp"
#include "lib/ops/evaluate.hpp"

namespace isonnx::runtime {
namespace {

constexpr std::size_t most_product_inputs = 16;

// The first inputs of a step, as those of an operator inside it.
template <class T>
struct LeadingInputs {
  template <class Context, class Get>
  LeadingInputs(const Context& context, std::size_t input_count, Get get) : count(input_count) {
    for (std::size_t i = 0; i < count; ++i) pointers[i] = context.has_input(i) ? &(context.*get)(i) : nullptr;
  }
  std::span<const T* const> get() const { return {pointers, count}; }

  const T* pointers[most_product_inputs] = {};
  std::size_t count;
};

}  // namespace

Dims StepFormula::result_shape(Dims shape, const InferContext& context, std::size_t first, std::size_t last) const {
  if (shape.size() < rank) shape.insert(shape.begin(), rank - shape.size(), 1);
  for (std::size_t i = first; i < last; ++i) shape = ops::broadcast_shapes(shape, context.shape(i));
  return shape;
}

OperandList::OperandList(const ComputeContext& context, std::size_t first, std::size_t last, bool after_product) {
  const std::size_t count = last - first + (after_product ? 1 : 0);
  if (count > few_.size()) many_.resize(count);
  operands_ = {many_.empty() ? few_.data() : many_.data(), count};
  for (std::size_t i = first; i < last; ++i)
    operands_[count - (last - i)] = {context.input(i).data<float>(), &context.input(i).shape()};
}

void FusedFormula::infer(InferContext& context) const {
  context.set_output(0, DataType::float32, formula_.result_shape({}, context, 0, context.input_count()));
}

void FusedFormula::compute(ComputeContext& context) const {
  const OperandList operands(context, 0, context.input_count(), false);
  kernels::evaluate(context.device(), formula_.formula, operands.get(), context.output_shape(),
                    context.output().mutable_data<float>());
}

FusedProduct::FusedProduct(std::unique_ptr<Operator> product, std::size_t product_inputs, StepFormula tail)
    : product_(&dynamic_cast<ops::ProductOperator&>(*product.release())),
      product_inputs_(product_inputs),
      tail_(std::move(tail)) {
  if (product_inputs > most_product_inputs) fail(ErrorCode::internal, "a product has too many inputs to be fused");
}

// Where the tail broadcasts the product to a larger shape, the output's shape is left open, which tells `compute` so.
void FusedProduct::infer(InferContext& context) const {
  const LeadingInputs<Facts> inputs(context, product_inputs_, &InferContext::input);
  Facts product;
  InferContext inner(inputs.get(), {&product, 1});
  product_->infer(inner);
  context.note_contents_read(inner.contents_read());
  if (product.shape &&
      tail_.result_shape(*product.shape, context, product_inputs_, context.input_count()) != *product.shape)
    product.shape.reset();
  context.set_output(0, std::move(product));
}

// The product must not take the tail's operands for optional inputs that its node lacks.
void FusedProduct::prepare(PrepareContext& context) { prepare_inside(*product_, context, 0, 0, product_inputs_); }

void FusedProduct::compute(ComputeContext& context) const {
  const LeadingInputs<Datum> inputs(context, product_inputs_, &ComputeContext::datum);
  const OperandList operands(context, product_inputs_, context.input_count(), true);
  if (context.output_spec().shape) {
    Datum output;
    ComputeContext inner(context.host(), inputs.get(), {&context.output_spec(), 1}, {&output, 1});
    const ops::Tail tail = {tail_.formula, operands.get()};
    product_->compute_with(inner, &tail);
    return context.set_output(0, std::move(output));
  }
  const Tensor product = run_inside(*product_, context, inputs.get());
  operands.get()[0] = {product.data<float>(), &product.shape()};
  Dims dims(tail_.rank, 1);
  for (const kernels::FormulaOperand& operand : operands.get())
    dims = ops::broadcast_shapes(dims, to_dims(*operand.shape));
  Tensor& output = context.allocate_output(0, DataType::float32, to_shape(dims).value_or(Shape()));
  kernels::evaluate(context.device(), tail_.formula, operands.get(), output.shape(), output.mutable_data<float>());
}

void prepare_inside(Operator& op, PrepareContext& context, std::size_t images, std::size_t first, std::size_t last) {
  std::vector<const Tensor*> constants(images);
  for (std::size_t i = first; i < last; ++i) constants.push_back(context.constant(i));
  PrepareContext inner(context.device(), constants);
  op.prepare(inner);
  for (std::size_t i = first; i < last; ++i)
    if (inner.is_released(images + i - first)) context.release(i);
}

Tensor run_inside(const Operator& op, const ComputeContext& context, std::span<const Datum* const> inputs) {
  OutputSpec spec;
  ops::infer_specs(op, inputs, {&spec, 1});
  ops::InnerHost host(context.host());
  Datum output;
  ComputeContext inner(host, inputs, {&spec, 1}, {&output, 1});
  op.compute(inner);
  return output.tensor();
}

}  // namespace isonnx::runtime
