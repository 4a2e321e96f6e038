#include "lib/verify/proof/chains.hpp"

#include <isonnx/evaluation.hpp>

#include "lib/ops/base/evaluate.hpp"
#include "lib/verify/input_values.hpp"
#include "lib/verify/proof/plain_form.hpp"

namespace isonnx::verification {
namespace {

Tensor probes_for(DataType type, const std::vector<Tensor>& witnesses) {
  Draws draws(0);
  std::vector<Tensor> parts;
  for (const InputKind kind : all_input_kinds()) parts.push_back(draw_tensor(type, {64}, kind, draws));
  for (const Tensor& witness : witnesses)
    if (witness.type() == type) parts.push_back(witness);
  return compute("Concat", parts, {{"axis", 0}});
}

}  // namespace

// A value that ends no chain starts one, if its type has few enough elements to try them all.
const Chains::Link* Chains::operand_link(const Value* value, const Numbered& side) {
  if (const auto found = links_.find(value); found != links_.end()) return &found->second;
  const DataType type = side.analysis->facts(*value).type;
  if (!is_ordinary_number(type) || bit_width(type) > 32) return nullptr;
  const Link& link = links_[value] = {value, probes_for(type, witnesses_)};
  const Number number = side.values.at(value);
  known_.try_emplace({number, digest(link.probed)}, Known{value, number});
  return &link;
}

std::optional<Chains::Link> Chains::link_of(const Node& node, const Numbered& side) {
  if (!is_elementwise(node, operators_)) return std::nullopt;
  Link link;
  std::vector<Datum> operands;
  std::size_t constant_rank = 0;
  for (const Value* input : node.inputs()) {
    const Tensor* constant = input ? input->constant() : nullptr;
    if (constant && constant->count() != 1) return std::nullopt;
    if (constant) constant_rank = std::max(constant_rank, constant->rank());
    operands.emplace_back(constant ? constant->reshaped({}) : Tensor());
    if (!input || constant) continue;
    const Link* earlier = operand_link(input, side);
    if (!earlier || (link.base && link.base != earlier->base)) return std::nullopt;
    link.base = earlier->base;
    operands.back() = earlier->probed;
  }
  if (!link.base || constant_rank > side.analysis->facts(*link.base).rank().value_or(0)) return std::nullopt;
  try {
    ops::StandaloneHost host(std::size_t{1} << 20);
    link.probed = ops::evaluate(host, node, operands, operators_)[0].tensor();
    return link;
  } catch (const Error&) {  // it fails on some element
    return std::nullopt;
  }
}

Number Chains::renumber(const Value& output, Number plain, const Numbered& side) {
  const std::optional<Link> link = link_of(*output.producer(), side);
  if (!link) return plain;
  links_[&output] = *link;
  const auto [entry, is_new] = renumbered_.try_emplace(plain, plain);
  if (!is_new) return entry->second;
  const auto [known, is_first] =
      known_.try_emplace({side.values.at(link->base), digest(link->probed)}, Known{&output, plain});
  if (is_first || !open_.contains(output.producer())) return plain;
  equated_.emplace_back(known->second.value, &output);
  return entry->second = known->second.number;
}

Model Chains::model_of(const Value* end) const {
  const Value* base = links_.at(end).base;
  Model model{.opsets = {{"", newest_opset}}};
  Cloner cloner;
  cloner.map(base, model.graph->add_input("x", ValueType::tensor(links_.at(base).probed.type(), {"n"})));
  std::unordered_set<const Value*> done = {base};
  for (std::vector<const Value*> pending = {end}; !pending.empty();) {
    const Value* value = pending.back();
    const std::size_t waiting = pending.size();
    if (!done.contains(value) && !value->constant())
      for (const Value* input : value->producer()->inputs())
        if (input && !done.contains(input)) pending.push_back(input);
    if (pending.size() > waiting) continue;
    pending.pop_back();
    if (!done.insert(value).second) continue;
    if (value->constant()) {
      cloner.map(value, model.graph->add_initializer("", value->constant()->reshaped({})));
    } else {
      Value* copy = cloner.clone(*value->producer(), *model.graph).output();
      copy->name.clear();
      copy->declared = {};
    }
  }
  model.graph->add_output(cloner(const_cast<Value*>(end)));
  return model;
}

std::vector<Claim> Chains::claims() const {
  std::vector<Claim> all;
  for (const auto& [first, second] : equated_) {
    const Value* base = links_.at(second).base;
    all.push_back({model_of(first), model_of(second), links_.at(base).probed.type(), base});
  }
  return all;
}

}  // namespace isonnx::verification
