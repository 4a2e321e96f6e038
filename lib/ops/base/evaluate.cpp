#include "lib/ops/base/evaluate.hpp"

#include <isonnx/evaluation.hpp>
#include <isonnx/interrupt.hpp>

#include "kernels/threads/float_environment.hpp"
#include "lib/ops/base/halves.hpp"
#include "lib/ops/base/own_formula.hpp"
#include "lib/ops/base/own_text.hpp"

namespace isonnx::ops {

Tensor StandaloneHost::allocate(DataType type, const Shape& shape) {
  if (Tensor::byte_size(type, shape) > largest_tensor_)
    fail(ErrorCode::limit_exceeded, "a tensor of ", type, shape, " is over the limit of ", largest_tensor_, " bytes");
  return Tensor::allocate(type, shape);
}

void StandaloneHost::allow_checks(std::int64_t count) {
  checks_left_ = count;
  device_.set_checkpoint(&checkpoint_);
}

void StandaloneHost::spend(std::int64_t checks) {
  check_interrupt();
  if (checks_left_ < checks) fail(ErrorCode::limit_exceeded, "it takes too long to compute outside a run");
  checks_left_ -= checks;
}

std::vector<Datum> StandaloneHost::run_subgraph(std::string_view /*attribute*/, std::span<const Datum> /*inputs*/,
                                                std::uint64_t /*iteration*/) {
  fail(ErrorCode::unsupported, "subgraphs run only in a session");
}

std::uint64_t StandaloneHost::random_key(std::optional<std::uint64_t> /*seed*/) {
  fail(ErrorCode::unsupported, "random numbers are drawn only in a session");
}

std::uint64_t infer_specs(const Operator& op, std::span<const Datum* const> inputs, std::span<OutputSpec> specs) {
  std::vector<Facts> facts(inputs.size() + specs.size());
  std::vector<const Facts*> pointers(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i]) continue;
    facts[i] = Facts::of(inputs[i]->tensor());
    pointers[i] = &facts[i];
  }
  const std::span<Facts> outputs = std::span(facts).subspan(inputs.size());
  InferContext context(pointers, outputs);
  op.infer(context);
  for (std::size_t i = 0; i < specs.size(); ++i) {
    specs[i].type = outputs[i].type;
    specs[i].shape = outputs[i].fixed_shape();
  }
  return context.contents_read();
}

void compute_directly(const Operator& op, const OperatorDefinition& definition, ComputeContext& context,
                      std::span<Datum> outputs) {
  if (definition.widens_halves) {
    compute_in_float32(op, context);
  } else {
    op.compute(context);
  }
  if (definition.is_dynamic) return;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!context.has_output(i)) continue;
    if (!outputs[i].is_tensor()) fail(ErrorCode::internal, "the operator did not compute output ", i);
    if (outputs[i].type() == DataType::string) outputs[i] = with_own_text(context.host(), outputs[i].tensor());
  }
}

std::vector<Datum> evaluate(Host& host, const Node& node, std::span<const Datum> inputs,
                            const OperatorRegistry& operators) {
  const std::unique_ptr<Operator> op = operators.instantiate(node);
  const OperatorDefinition& definition = *operators.find(node);
  std::vector<const Datum*> pointers(node.inputs().size());
  for (std::size_t i = 0; i < pointers.size(); ++i) pointers[i] = node.input(i) ? &inputs[i] : nullptr;
  std::vector<OutputSpec> specs(node.outputs().size());
  for (std::size_t i = 0; i < specs.size(); ++i) specs[i].is_present = node.output(i) != nullptr;
  if (!definition.is_dynamic) infer_specs(*op, pointers, specs);
  std::vector<Datum> outputs(specs.size());
  ComputeContext context(host, pointers, specs, outputs);
  if (!compute_by_formula(*op, definition.widens_halves, context)) compute_directly(*op, definition, context, outputs);
  return outputs;
}

Tensor evaluate(Host& host, std::string_view op_type, const std::vector<Tensor>& inputs, Attributes attributes) {
  Graph graph;
  Node& node = graph.add_node(std::string(op_type));
  node.opset = newest_opset;
  node.attributes = std::move(attributes);
  Value* given = graph.add_input("");
  for (const Tensor& input : inputs) node.set_input(node.inputs().size(), input ? given : nullptr);
  node.add_output("");
  return evaluate(host, node, std::vector<Datum>(inputs.begin(), inputs.end()))[0].tensor();
}

Tensor compute_inside(const ComputeContext& context, const Operator& op, const std::vector<Tensor>& inputs) {
  const std::vector<Datum> data(inputs.begin(), inputs.end());
  std::vector<const Datum*> pointers(data.size());
  for (std::size_t i = 0; i < data.size(); ++i) pointers[i] = data[i].is_tensor() ? &data[i] : nullptr;
  OutputSpec spec;
  infer_specs(op, pointers, {&spec, 1});
  InnerHost host(context.host());
  Datum output;
  ComputeContext inner(host, pointers, {&spec, 1}, {&output, 1});
  op.compute(inner);
  return output.tensor();
}

}  // namespace isonnx::ops

isonnx::Tensor isonnx::compute(std::string_view op_type, const std::vector<Tensor>& inputs, Attributes attributes) {
  const kernels::DefaultFloatEnvironment environment;
  ops::StandaloneHost host(std::numeric_limits<std::size_t>::max());
  return ops::evaluate(host, op_type, inputs, std::move(attributes));
}
