#include "lib/ops/composite/composer.hpp"

#include <algorithm>

namespace isonnx::ops {
namespace {

// Only the contents of sizes and axes are handed on, as a run watches whatever a shape function has read.
bool may_hold_sizes(const Facts& facts) {
  return (facts.type == DataType::int64 || facts.type == DataType::int32) && facts.rank().value_or(2) <= 1;
}

}  // namespace

Composer::Composer(const Node& node, std::span<const Facts* const> inputs, std::span<Facts> outputs)
    : InferContext(inputs, outputs), node_(node), results_(outputs.size()) {
  for (const Value* output : node.outputs())
    if (output && stem_.empty()) stem_ = output->name + "/";
  for (size_t i = 0; i < inputs.size(); ++i) {
    arguments_.push_back(inputs[i] ? known(graph_.add_input({}), *inputs[i]) : nullptr);
    if (!inputs[i]) continue;
    require(!inputs[i]->is_sequence, "input ", i, " must be a tensor, got a sequence");
    if (!may_hold_sizes(*inputs[i]) || !constant(i)) facts_[arguments_[i]].constant = {};
  }
}

Attributes Composer::attributes(std::initializer_list<std::string_view> names) const {
  Attributes found;
  for (const std::string_view name : names)
    if (const Attribute* attribute = node_.attribute(name)) found.push_back(*attribute);
  return found;
}

const Node& Composer::part(std::string_view op_type, std::vector<Value*> inputs, Attributes attributes,
                           size_t output_count, int opset) {
  const size_t dot = op_type.rfind('.');
  Node& added = graph_.add_node(std::string(op_type.substr(dot + 1)));
  if (dot != std::string_view::npos) added.domain = op_type.substr(0, dot);
  added.opset = added.domain.empty() ? opset : 1;
  added.attributes = std::move(attributes);
  added.name = node_.name;
  added.origin = node_.origin.empty() ? to_string(node_) : node_.origin;
  while (!inputs.empty() && !inputs.back()) inputs.pop_back();
  std::vector<const Facts*> given;
  for (Value* input : inputs) {
    added.set_input(given.size(), input);
    given.push_back(input ? &facts(input) : nullptr);
  }
  for (size_t i = 0; i < output_count; ++i) added.add_output(stem_ + added.op_type);
  std::vector<Facts> inferred(output_count);
  try {
    InferContext context(given, inferred);
    builtin_operators().instantiate(added)->infer(context);
  } catch (const Error& error) {
    throw error.within("in its " + added.op_type);
  }
  for (size_t i = 0; i < output_count; ++i) known(added.output(i), std::move(inferred[i]));
  return added;
}

Value* Composer::literal(Tensor contents) {
  Facts described = Facts::of(contents);
  return known(graph_.add_initializer(stem_ + "constant", std::move(contents)), std::move(described));
}

Value* Composer::number(float value, const Value* like) {
  return cast(literal(Tensor::scalar(value)), facts(like).type);
}

Value* Composer::size(Value* x, size_t axis) {
  Value* sizes = op("Shape", {x}, {{"start", axis}, {"end", axis + 1}});
  if (const std::optional<Dims>& shape = facts(x).shape; shape && axis < shape->size())
    facts_[sizes].elements = Dims{(*shape)[axis]};
  return sizes;
}

Value* Composer::cast(Value* x, DataType type) {
  if (!x || (type != DataType::undefined && facts(x).type == type)) return x;
  if (type != DataType::undefined) return op("Cast", {x}, {{"to", type}});
  return known(undecided(), {.shape = facts(x).shape});
}

Value* Composer::widened(Value* x) {
  return x ? cast(x, is_half(facts(x).type) ? DataType::float32 : facts(x).type) : nullptr;
}

Value* Composer::transposed(Value* x, FunctionRef<Shape(size_t)> perm_for) {
  const std::optional<size_t> rank = facts(x).rank();
  if (!rank) return undecided(facts(x).type);
  const Shape perm = perm_for(*rank);
  return std::ranges::is_sorted(perm) ? x : op("Transpose", {x}, {{"perm", perm}});
}

Value* Composer::undecided(DataType type) {
  is_decided_ = false;
  return known(graph_.add_input({}), {.type = type});
}

void Composer::give(size_t output, Value* value) {
  if (!wants(output)) return;
  results_[output] = value;
  set_output(output, facts(value).type, facts(value).shape);
}

Value* Composer::known(Value* value, Facts facts) {
  facts_[value] = std::move(facts);
  return value;
}

}  // namespace isonnx::ops
