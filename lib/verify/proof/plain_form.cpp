#include "lib/verify/proof/plain_form.hpp"

#include <algorithm>
#include <isonnx/parameters.hpp>

#include "lib/ops/base/attribute_reads.hpp"
#include "lib/ops/base/traits.hpp"
#include "lib/ops/composite/composite.hpp"

namespace isonnx::verification {
namespace {

bool is_one_of(const Node& node, std::initializer_list<std::string_view> op_types) {
  return node.domain.empty() && std::ranges::count(op_types, node.op_type) > 0;
}

// Leaving an operator out of this list only costs a proof.
bool has_kept_its_meaning(const Node& node) {
  return node.opset >= 11 && is_one_of(node, {"Abs",
                                              "Add",
                                              "And",
                                              "ArgMax",
                                              "ArgMin",
                                              "AveragePool",
                                              "Clip",
                                              "Concat",
                                              "ConstantOfShape",
                                              "Conv",
                                              "ConvTranspose",
                                              "Cos",
                                              "Div",
                                              "Equal",
                                              "Erf",
                                              "Exp",
                                              "Expand",
                                              "Flatten",
                                              "Gather",
                                              "Gelu",
                                              "GlobalAveragePool",
                                              "Greater",
                                              "HardSigmoid",
                                              "HardSwish",
                                              "If",
                                              "LayerNormalization",
                                              "LeakyRelu",
                                              "Less",
                                              "Log",
                                              "MatMul",
                                              "Max",
                                              "MaxPool",
                                              "Min",
                                              "Mul",
                                              "Neg",
                                              "Not",
                                              "Or",
                                              "Pad",
                                              "Pow",
                                              "Range",
                                              "Relu",
                                              "Reshape",
                                              "Shape",
                                              "Sigmoid",
                                              "Sin",
                                              "Slice",
                                              "Sqrt",
                                              "Squeeze",
                                              "Sub",
                                              "Tanh",
                                              "Transpose",
                                              "Unsqueeze",
                                              "Where"});
}

// A composite reads its attributes again as it is expanded.
Attributes telling_attributes(const Node& node, const OperatorRegistry& operators) {
  const ops::AttributeReads reads(node);
  operators.instantiate(node);
  const bool is_composite = ops::composition_of(*operators.find(node)) != nullptr;
  Attributes attributes = node.attributes;
  std::erase_if(attributes, [&](const Attribute& each) { return !is_composite && reads.is_redundant(each.name); });
  return attributes;
}

void drop_window_defaults(Attributes& attributes) {
  std::erase_if(attributes, [](const Attribute& each) {
    if (each.name == "auto_pad") return each.as<std::string>() == "NOTSET";
    if (each.name != "strides" && each.name != "dilations" && each.name != "pads") return false;
    const auto& values = each.as<Attribute::Ints>();
    return std::ranges::count(values, each.name == "pads" ? 0 : 1) == std::ssize(values);
  });
}

void set_axis(Attributes& attributes, std::int64_t axis, std::size_t rank) {
  std::erase_if(attributes, [](const Attribute& each) { return each.name == "axis"; });
  attributes.emplace_back("axis", axis < 0 ? axis + static_cast<std::int64_t>(rank) : axis);
}

// These need a node that inference has accepted.
void respell(const Node& node, std::size_t rank, PlainForm& form) {
  if (is_one_of(node, {"Conv", "MaxPool", "AveragePool"})) {
    drop_window_defaults(form.attributes);
  } else if (is_one_of(node, {"Concat", "Gather", "Split", "ArgMax", "ArgMin"}) && node.opset >= 11) {
    set_axis(form.attributes, node.get<std::int64_t>("axis", 0), rank);
  } else if (node.is("LayerNormalization")) {
    set_axis(form.attributes, node.get<std::int64_t>("axis", -1), rank);
  } else if (is_one_of(node, {"Softmax", "LogSoftmax"})) {
    if (const std::optional<std::size_t> axis = SoftmaxParams::of(node).single_axis(rank)) {
      set_axis(form.attributes, static_cast<std::int64_t>(*axis), rank);
      form.opset = 0;
    }
  }
}

}  // namespace

PlainForm plain_form(const Node& node, Analysis& analysis, const OperatorRegistry& operators,
                     std::set<std::string>& rules) {
  PlainForm form{.opset = has_kept_its_meaning(node) ? 0 : node.opset,
                 .attributes = telling_attributes(node, operators),
                 .inputs = node.inputs()};
  const OperatorDefinition& definition = *operators.find(node);
  while (definition.inputs.most != Arity::any && !form.inputs.empty() && !form.inputs.back()) form.inputs.pop_back();
  if (node.input(0) && node.output() && analysis.facts(*node.output()).shape)
    if (const std::optional<std::size_t> rank = analysis.facts(*node.input(0)).rank()) respell(node, *rank, form);
  std::ranges::sort(form.attributes, {}, &Attribute::name);

  std::vector<const Subgraph*> subgraphs;
  for (const Subgraph& subgraph : node.subgraphs()) subgraphs.push_back(&subgraph);
  std::ranges::stable_sort(subgraphs, {}, &Subgraph::attribute);
  for (const Subgraph* subgraph : subgraphs) form.subgraphs.push_back(subgraph->graph.get());
  while (node.is("If") && form.inputs[0]->produced_by("Not")) {
    form.inputs[0] = form.inputs[0]->producer()->input(0);
    std::swap(form.subgraphs[0], form.subgraphs[1]);
    rules.insert("an If on a negated condition exchanges its branches");
  }

  // The draws in a body are keyed by its owner too.
  const bool has_own_stream = definition.is_random && (!node.attribute("seed") || !node.domain.empty());
  if (has_own_stream || (!node.subgraphs().empty() && !node.is("If") && analysis.is_random(node)))
    form.random_stream = node.id;
  return form;
}

bool is_elementwise(const Node& node, const OperatorRegistry& operators) {
  const OperatorDefinition* definition = operators.find(node);
  if (!definition || definition->is_random || node.outputs().size() != 1 || node.opset < (node.domain.empty() ? 7 : 1))
    return false;
  // These have no formula for some of their types, or for any.
  if (is_one_of(node, {"Cast", "Mod", "Pow", "BitShift", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "BitwiseNot"}))
    return true;
  const std::unique_ptr<Operator> op = operators.instantiate(node);
  kernels::Formula formula;
  std::vector<ops::FormulaContext::Input> inputs(node.inputs().size());
  for (std::size_t i = 0; i < inputs.size(); ++i)
    if (node.input(i)) inputs[i].term = formula.operand(0);
  const std::optional<kernels::Term> result = ops::Traits::of(*op).express({formula, inputs, 1});
  if (!result) return false;
  formula.finish(*result);
  return !formula.needs_whole_rows();
}

}  // namespace isonnx::verification
