// Follows the contents of small tensors, so that a shape computed by the graph is known to the nodes that read it.

#include <algorithm>

#include "kernels/threads/float_environment.hpp"
#include "lib/analysis/refinements.hpp"
#include "lib/ops/base/dim.hpp"

namespace isonnx::ops {
namespace {

constexpr int64_t most_evaluated_elements = 1024;

Tensor tensor_of(DataType type, const Shape& shape, const Shape& numbers) {
  if (type == DataType::int64) return Tensor::of(std::vector<int64_t>(numbers.begin(), numbers.end()), shape);
  if (type == DataType::int32) return Tensor::of(std::vector<std::int32_t>(numbers.begin(), numbers.end()), shape);
  return Tensor::of(std::vector<bool>(numbers.begin(), numbers.end()), shape);
}

void set_elements(Facts& output, const Shape& shape, Dims elements) {
  if (std::ssize(elements) != shape.count() || output.constant) return;
  output.elements.reset();
  if (output.type == DataType::int32) std::ranges::transform(elements, elements.begin(), wrap_to_int32);
  if (const std::optional<Shape> numbers = to_shape(elements)) {
    output.constant = tensor_of(output.type, shape, *numbers);
  } else if (!std::ranges::all_of(elements, &Dim::is_unknown)) {
    output.elements = std::move(elements);
  }
}

// An operator that only moves elements is run on their positions in a list.
void move_elements(const Node& node, InputFacts inputs, std::span<Facts> outputs, Host& host,
                   const OperatorRegistry& operators) {
  Dims list;
  std::vector<Datum> arguments(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i]) continue;
    if (operators.find(node)->use_of(i) != InputUse::moved) {
      if (!inputs[i]->constant) return;
      arguments[i] = inputs[i]->constant;
      continue;
    }
    const std::optional<Dims> elements = elements_of(*inputs[i]);
    if (!elements) return;
    std::vector<int64_t> positions;
    for (const Dim& element : *elements) {
      positions.push_back(std::ssize(list));
      list.push_back(element);
    }
    arguments[i] = Tensor::of(positions, *inputs[i]->fixed_shape());
  }
  const std::vector<Datum> results = evaluate(host, node, arguments, operators);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!results[i].is_tensor()) continue;
    Dims moved;
    for (const int64_t position : results[i].tensor().values<int64_t>())
      moved.push_back(list[static_cast<size_t>(position)]);
    set_elements(outputs[i], results[i].tensor().shape(), std::move(moved));
  }
}

// Dequantized weights are not taken for constants, or what reads them would be folded to floating point.
bool is_worth_evaluating(const Node& node, InputFacts inputs, std::span<const Facts> outputs,
                         const OperatorDefinition& definition) {
  if (definition.is_random || definition.is_dynamic || node.op_type.starts_with("Dequantize")) return false;
  const auto is_small_constant = [](const Facts* input) {
    return !input || (input->constant && input->constant.count() <= most_evaluated_elements);
  };
  return std::ranges::all_of(inputs, is_small_constant) &&
         std::ranges::all_of(outputs, [](const Facts& output) { return !output.fixed_shape() || small_shape(output); });
}

void evaluate_constants(const Node& node, InputFacts inputs, std::span<Facts> outputs, Host& host,
                        const OperatorRegistry& operators) {
  std::vector<Datum> arguments;
  for (const Facts* input : inputs) arguments.emplace_back(input ? input->constant : Tensor());
  const kernels::DefaultFloatEnvironment environment;
  const std::vector<Datum> results = evaluate(host, node, arguments, operators);
  for (size_t i = 0; i < outputs.size(); ++i)
    if (results[i].is_tensor()) outputs[i] = Facts::of(results[i].tensor());
}

}  // namespace

void follow_contents(const Node& node, InputFacts inputs, std::span<Facts> outputs, Host& host,
                     const OperatorRegistry& operators) {
  if (outputs.empty() || outputs[0].constant || !node.subgraphs().empty()) return;
  const OperatorDefinition& definition = *operators.find(node);
  if (is_worth_evaluating(node, inputs, outputs, definition))
    return evaluate_constants(node, inputs, outputs, host, operators);
  if (!holds_sizes(outputs[0].type) || inputs.empty() || !inputs[0]) return;
  const std::optional<Shape> shape = small_shape(outputs[0]);
  if (!shape) return;
  const bool knows_contents =
      std::ranges::any_of(inputs, [](const Facts* x) { return x && (x->elements || x->constant); });
  if (!knows_contents && definition.use_of(0) != InputUse::measured) return;
  if (!definition.elements && definition.use_of(0) == InputUse::moved)
    return move_elements(node, inputs, outputs, host, operators);
  std::optional<Dims> elements = outputs[0].elements;
  if (!elements && definition.elements) elements = definition.elements({node, inputs, outputs[0].type, *shape});
  if (elements) set_elements(outputs[0], *shape, std::move(*elements));
}

}  // namespace isonnx::ops
