#include <algorithm>
#include <isonnx/model.hpp>
#include <isonnx/operator.hpp>
#include <tuple>

#include "lib/ops/base/arguments.hpp"
#include "lib/ops/base/attribute_reads.hpp"

namespace isonnx {
namespace {

void check_count(std::size_t count, const Arity& arity, std::string_view what) {
  ops::require_valid(count >= arity.least, "expected at least ", arity.least, " ", what, ", got ", count);
  ops::require_valid(count <= arity.most, "expected at most ", arity.most, " ", what, ", got ", count);
}

// A standard operator's list of any length has no gaps. Loop and the first Scan have optional inputs in front of it.
bool may_omit(const Node& node, const Arity& inputs, std::size_t index) {
  if (index < inputs.least) return false;
  if (inputs.most != Arity::any || !node.domain.empty()) return true;
  return node.is("Loop") ? index < 2 : node.is("Scan") && node.opset < 9 && index == 0;
}

}  // namespace

void OperatorRegistry::add(OperatorDefinition definition) {
  if (definition.name.empty() || !definition.make)
    fail(ErrorCode::invalid_argument, "an operator definition needs a name and a `make` function");
  for (auto [entry, end] = by_name_.equal_range(definition.name); entry != end; ++entry) {
    if (entry->second.domain != definition.domain) continue;
    entry->second = std::move(definition);
    return;
  }
  std::string name = definition.name;
  by_name_.emplace(std::move(name), std::move(definition));
}

const OperatorDefinition* OperatorRegistry::find(const Node& node) const {
  if (node.domain.empty() && node.opset > newest_opset) return nullptr;
  for (auto [entry, end] = by_name_.equal_range(node.op_type); entry != end; ++entry)
    if (entry->second.domain == node.domain && entry->second.since <= node.opset) return &entry->second;
  return nullptr;
}

std::unique_ptr<Operator> OperatorRegistry::instantiate(const Node& node) const {
  const OperatorDefinition* definition = find(node);
  if (!definition)
    fail(ErrorCode::unsupported, "the operator ", node.domain, node.domain.empty() ? "" : ".", node.op_type,
         " is not supported at opset ", node.opset);
  check_count(node.inputs().size(), definition->inputs, "inputs");
  check_count(node.outputs().size(), definition->outputs, "outputs");
  for (std::size_t i = 0; i < node.inputs().size(); ++i)
    ops::require_valid(node.input(i) || may_omit(node, definition->inputs, i), "input ", i, " may not be omitted");
  for (std::size_t i = 0; definition->outputs.most != Arity::any && i < definition->outputs.least; ++i)
    ops::require_valid(node.output(i) != nullptr, "output ", i, " may not be omitted");
  ops::AttributeReads reads(node);
  node.read_listener_.store(&ops::AttributeReads::note, std::memory_order_relaxed);
  std::unique_ptr<Operator> op = definition->make(node);
  reads.require_all_read();
  return op;
}

std::vector<const OperatorDefinition*> OperatorRegistry::definitions() const {
  std::vector<const OperatorDefinition*> all;
  all.reserve(by_name_.size());
  for (const auto& entry : by_name_) all.push_back(&entry.second);
  std::ranges::sort(all, {}, [](const OperatorDefinition* each) { return std::tie(each->domain, each->name); });
  return all;
}

}  // namespace isonnx
