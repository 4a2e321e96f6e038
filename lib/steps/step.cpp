#include "lib/steps/step.hpp"

#include "lib/ops/base/arguments.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/permutation.hpp"
#include "lib/ops/base/traits.hpp"
#include "lib/ops/product/constant_weights.hpp"

namespace isonnx::steps {
namespace {

using std::size_t;

void infer_formula(const Part& part, InferContext& context) {
  if (!context.has_shapes()) return context.set_output(0, part.type);
  Dims shape(part.rank, 1);
  for (size_t i = 0; i < context.input_count(); ++i) shape = ops::broadcast_shapes(shape, context.shape(i));
  context.set_output(0, part.type, std::move(shape));
}

void infer_laid_out(const Part& part, InferContext& context) {
  std::vector<const Facts*> inputs(context.input_count());
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = context.has_input(i) ? &context.input(i) : nullptr;
  std::vector<Facts> facts(context.output_count() + part.layouts.size());
  for (size_t i = context.output_count(); const Layout& layout : part.layouts) {
    Facts& logical = facts[i++] = {.type = context.type(layout.input)};
    if (context.has_shape(layout.input))
      logical.shape = ops::permuted(context.shape(layout.input), ops::inverse(layout.perm));
    inputs[layout.input] = &logical;
  }
  InferContext inner(inputs, {facts.data(), context.output_count()});
  part.op->infer(inner);
  context.note_contents_read(inner.contents_read());
  for (const Layout& layout : part.layouts)
    if (std::optional<Dims>& shape = facts[layout.output].shape) shape = ops::permuted(*shape, layout.perm);
  for (size_t i = 0; i < context.output_count(); ++i) context.set_output(i, std::move(facts[i]));
}

void infer_part(const Part& part, InferContext& context) {
  if (!part.op) return infer_formula(part, context);
  part.layouts.empty() ? part.op->infer(context) : infer_laid_out(part, context);
}

void create_part(Part& part, PrepareContext& context) {
  if (!part.op) return;
  ops::Traits& traits = ops::Traits::of(*part.op);
  const Tensor* plain = context.constant(1);
  if (ops::WeightView view; !part.weights && plain && plain->type() == DataType::float32 && plain->count() > 0 &&
                            traits.view_weights(plain->shape(), view)) {
    part.weights = std::make_shared<ops::ConstantWeights>(*plain, view);
    context.release(1);
  }
  if (!part.weights) return part.op->prepare(context);
  traits.adopt(part.weights->packed(device_of(context)));
  part.weights.reset();
}

}  // namespace

Step Step::of(Part part, OperatorDefinition definition) {
  Step step = {.definition = std::move(definition)};
  step.parts.push_back(std::move(part));
  return step;
}

Step compose(Step reader, std::vector<Step> producers) {
  std::vector<Part> parts;
  size_t inputs = 0;
  std::vector<Operand> sources;
  for (Step& producer : producers) {
    if (producer.parts.empty()) {
      sources.push_back({inputs++});
      continue;
    }
    const size_t first_part = parts.size();
    const size_t first_input = inputs;
    for (Part& part : producer.parts) {
      for (Operand& operand : part.operands) {
        operand.index += operand.is_part ? first_part : first_input;
        if (!operand.is_part) inputs = std::max(inputs, operand.index + 1);
      }
      parts.push_back(std::move(part));
    }
    sources.push_back({parts.size() - 1, true});
  }
  const size_t first_part = parts.size();
  for (Part& part : reader.parts) {
    for (Operand& operand : part.operands)
      operand = operand.is_part ? Operand{first_part + operand.index, true} : sources[operand.index];
    parts.push_back(std::move(part));
  }
  reader.parts = std::move(parts);
  return reader;
}

void infer(const Step& step, InferContext& context, std::vector<Facts>& results) {
  if (step.parts.size() == 1) return infer_part(step.parts[0], context);
  results.resize(step.parts.size());
  std::vector<const Facts*> inputs;
  for (size_t i = 0; const Part& part : step.parts) {
    inputs.clear();
    for (const auto [index, is_part] : part.operands)
      inputs.push_back(is_part ? &results[index] : context.has_input(index) ? &context.input(index) : nullptr);
    InferContext own(inputs, {&results[i++], 1});
    try {
      infer_part(part, own);
    } catch (const Error& error) {
      if (part.place.empty()) throw;
      throw error.within(part.place);
    }
    if (own.contents_read() != 0) fail(ErrorCode::internal, "the shape of a fused operator depends on its data");
  }
  context.set_output(0, results.back());
}

void create(Step& step, PrepareContext& context) {
  if (step.parts.size() == 1) return create_part(step.parts[0], context);
  for (Part& part : step.parts) {
    std::vector<const Tensor*> constants;
    for (const auto [index, is_part] : part.operands) constants.push_back(is_part ? nullptr : context.constant(index));
    PrepareContext own(device_of(context), constants);
    create_part(part, own);
    for (size_t i = 0; i < constants.size(); ++i)
      if (own.is_released(i)) context.release(part.operands[i].index);
  }
}

}  // namespace isonnx::steps
