// Follows the contents of small tensors, so that a shape computed by the graph is known to the nodes that read it.

#include <algorithm>
#include <unordered_map>

#include "kernels/float_environment.hpp"
#include "lib/ops/analysis/refinements.hpp"
#include "lib/ops/dim.hpp"
#include "lib/ops/tensor/shape.hpp"

namespace isonnx::ops {
namespace {

constexpr int64_t most_evaluated_elements = 1024;

bool holds_sizes(DataType type) {
  return type == DataType::int64 || type == DataType::int32 || type == DataType::boolean;
}

std::optional<Shape> small_shape(const Facts& facts) {
  if (!facts.shape || facts.is_sequence || facts.is_optional) return std::nullopt;
  int64_t count = 1;
  for (const Dim& dim : *facts.shape) {
    if (!dim.is_number() || dim.number() < 0 || dim.number() > most_followed_elements) return std::nullopt;
    count *= dim.number();
    if (count > most_followed_elements) return std::nullopt;
  }
  return facts.fixed_shape();
}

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

// A truth value, or unknown where neither it nor its opposite is proved.
Dim truth(bool proved, bool disproved) { return proved ? Dim(1) : disproved ? Dim(0) : Dim(); }
bool is_less(const Dim& a, const Dim& b) { return !a.is_unknown() && !b.is_unknown() && is_at_most(a + 1, b); }
Dim less(const Dim& a, const Dim& b) { return truth(is_less(a, b), is_at_most(b, a)); }
Dim equal(const Dim& a, const Dim& b) { return truth(a == b, is_less(a, b) || is_less(b, a)); }

// With a huge operand the graph's arithmetic could wrap round, which polynomials do not.
Dim modest(const Dim& dim) {
  constexpr int64_t limit = int64_t{1} << 31;
  return dim.is_number() && (dim.number() > limit || dim.number() < -limit) ? Dim() : dim;
}

// Div rounds toward zero.
Dim divide(const Dim& a, const Dim& b) {
  return a.is_non_negative() && b.is_non_negative() ? floor_div(a, b) : exact_quotient(a, b).value_or(Dim());
}

using Operands = std::span<const Dim>;
using Rule = Dim (*)(Operands);

const std::unordered_map<std::string_view, Rule>& elementwise_rules() {
  static const std::unordered_map<std::string_view, Rule> rules = {
      {"Add", [](Operands x) { return modest(x[0]) + modest(x[1]); }},
      {"Sub", [](Operands x) { return modest(x[0]) - modest(x[1]); }},
      {"Mul", [](Operands x) { return modest(x[0]) * modest(x[1]); }},
      {"Div", [](Operands x) { return divide(x[0], x[1]); }},
      {"Mod",
       [](Operands x) {
         return x[0].is_non_negative() && x[1].is_non_negative() ? x[0] - floor_div(x[0], x[1]) * x[1] : Dim();
       }},
      {"Neg", [](Operands x) { return x[0] * -1; }},
      {"Abs", [](Operands x) { return max(x[0], x[0] * -1); }},
      {"Min", [](Operands x) { return x.size() == 2 ? min(x[0], x[1]) : Dim(); }},
      {"Max", [](Operands x) { return x.size() == 2 ? max(x[0], x[1]) : Dim(); }},
      {"Equal", [](Operands x) { return equal(x[0], x[1]); }},
      {"Less", [](Operands x) { return less(x[0], x[1]); }},
      {"Greater", [](Operands x) { return less(x[1], x[0]); }},
      {"LessOrEqual", [](Operands x) { return 1 - less(x[1], x[0]); }},
      {"GreaterOrEqual", [](Operands x) { return 1 - less(x[0], x[1]); }},
      {"Not", [](Operands x) { return 1 - x[0]; }},
      {"And", [](Operands x) { return x[0] * x[1]; }},
      {"Or", [](Operands x) { return 1 - (1 - x[0]) * (1 - x[1]); }},
      {"Where", [](Operands x) { return x[0] == 1 || x[1] == x[2] ? x[1]
                                        : x[0] == 0               ? x[2]
                                                                  : Dim(); }},
  };
  return rules;
}

// Where the element at `position` of a result of shape `to` lies in an operand of shape `from`.
size_t broadcast_source(int64_t position, const Shape& to, const Shape& from) {
  int64_t source = 0;
  int64_t stride = 1;
  for (size_t back = 1; back <= from.size(); ++back) {
    const int64_t size = from[from.size() - back];
    if (size != 1) source += position % size * stride;
    position /= to[to.size() - back];
    stride *= size;
  }
  return static_cast<size_t>(source);
}

std::optional<Dims> map_elements(Rule rule, InputFacts inputs, const Shape& shape) {
  std::vector<std::pair<Shape, Dims>> operands;
  for (const Facts* input : inputs) {
    std::optional<Dims> elements = input ? elements_of(*input) : std::nullopt;
    if (!elements || input->shape->size() > shape.size()) return std::nullopt;
    operands.emplace_back(*input->fixed_shape(), std::move(*elements));
  }
  Dims result;
  for (int64_t position = 0; position < shape.count(); ++position) {
    Dims picked;
    for (const auto& [from, elements] : operands) picked.push_back(elements[broadcast_source(position, shape, from)]);
    result.push_back(rule(picked));
  }
  return result;
}

bool is_one_of(const Node& node, std::initializer_list<std::string_view> op_types) {
  return std::ranges::find(op_types, node.op_type) != op_types.end();
}

std::optional<Dims> sizes_read(const Node& node, const Facts& input) {
  if (!input.shape) return std::nullopt;
  if (node.is("Size")) return Dims{product(*input.shape)};
  const auto [first, last] = ShapeParams::of(node).axes(input.shape->size());
  const std::span<const Dim> sizes = std::span(*input.shape).subspan(first, last - first);
  return Dims(sizes.begin(), sizes.end());
}

std::optional<Dims> computed_elements(const Node& node, InputFacts inputs, DataType type, const Shape& shape) {
  if (const auto rule = elementwise_rules().find(node.op_type); rule != elementwise_rules().end())
    return node.opset >= 7 ? map_elements(rule->second, inputs, shape) : std::nullopt;
  std::optional<Dims> elements = elements_of(*inputs[0]);
  if (!elements || is_one_of(node, {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity"})) return elements;
  if (is_one_of(node, {"Cast", "CastLike"})) {
    if (type == DataType::boolean)
      for (Dim& element : *elements) element = 1 - equal(element, 0);
    return elements;
  }
  if (!is_one_of(node, {"ReduceProd", "ReduceSum"}) || shape.count() != 1) return std::nullopt;
  const bool multiplies = node.is("ReduceProd");
  Dim total = multiplies ? 1 : 0;
  for (const Dim& element : *elements) total = multiplies ? total * modest(element) : total + modest(element);
  return Dims{total};
}

// An operator that only moves elements is run on their positions in a list.
void move_elements(const Node& node, InputFacts inputs, std::span<Facts> outputs, Host& host,
                   const OperatorRegistry& operators) {
  Dims list;
  std::vector<Datum> arguments(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i]) continue;
    if (i > 0 && !node.is("Concat")) {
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

std::optional<Dims> elements_of(const Facts& facts) {
  const std::optional<Shape> shape = holds_sizes(facts.type) ? small_shape(facts) : std::nullopt;
  if (!shape) return std::nullopt;
  if (!facts.constant) return facts.elements ? facts.elements : Dims(static_cast<size_t>(shape->count()));
  if (facts.type != DataType::boolean) return to_dims(read_ints(facts.constant));
  Dims truths;
  for (int64_t i = 0; i < shape->count(); ++i) truths.emplace_back(facts.constant.data<std::uint8_t>()[i] != 0);
  return truths;
}

void follow_contents(const Node& node, InputFacts inputs, std::span<Facts> outputs, Host& host,
                     const OperatorRegistry& operators) {
  if (outputs.empty() || outputs[0].constant || !node.subgraphs().empty()) return;
  if (is_worth_evaluating(node, inputs, outputs, *operators.find(node)))
    return evaluate_constants(node, inputs, outputs, host, operators);
  if (!holds_sizes(outputs[0].type) || !node.domain.empty() || inputs.empty() || !inputs[0]) return;
  const std::optional<Shape> shape = small_shape(outputs[0]);
  if (!shape) return;
  std::optional<Dims> elements = outputs[0].elements;
  if (is_one_of(node, {"Shape", "Size"})) {
    elements = sizes_read(node, *inputs[0]);
  } else if (std::ranges::none_of(inputs, [](const Facts* x) { return x && (x->elements || x->constant); })) {
    return;
  } else if (is_one_of(node, {"Gather", "Slice", "Concat", "Split", "Transpose", "Expand", "Tile", "GatherElements"})) {
    return move_elements(node, inputs, outputs, host, operators);
  } else if (!elements) {
    elements = computed_elements(node, inputs, outputs[0].type, *shape);
  }
  if (elements) set_elements(outputs[0], *shape, std::move(*elements));
}

}  // namespace isonnx::ops
