#include "lib/ops/base/attribute_reads.hpp"

#include <algorithm>
#include <string>
#include <utility>

namespace isonnx::ops {
namespace {

// An operator's constructor may instantiate others, so these form a stack.
thread_local AttributeReads* innermost_reads = nullptr;

// The first versions of these had a hint for Caffe2's memory planner, which means nothing for a result.
bool has_consumed_inputs(const Node& node) {
  constexpr std::string_view names[] = {"Abs",       "Add",         "BatchNormalization",
                                        "Ceil",      "Clip",        "Div",
                                        "Dropout",   "Elu",         "Exp",
                                        "Floor",     "HardSigmoid", "InstanceNormalization",
                                        "LeakyRelu", "Log",         "Max",
                                        "Mean",      "Min",         "Mul",
                                        "Neg",       "PRelu",       "Reciprocal",
                                        "Relu",      "Reshape",     "Selu",
                                        "Sigmoid",   "Sqrt",        "Sub",
                                        "Sum",       "Tanh"};
  return node.domain.empty() && node.opset < (node.is("Reshape") ? 5 : 6) &&
         std::ranges::count(names, node.op_type) > 0;
}

}  // namespace

AttributeReads::AttributeReads(const Node& node) : node_(node), outer_(innermost_reads) {
  unread_.reserve(node.attributes.size() + node.subgraphs().size());
  for (const Attribute& attribute : node.attributes) unread_.emplace_back(attribute.name);
  for (const Subgraph& subgraph : node.subgraphs()) unread_.emplace_back(subgraph.attribute);
  std::erase_if(unread_, [&](std::string_view name) {
    return name.starts_with("__") || (name == "consumed_inputs" && has_consumed_inputs(node));
  });
  innermost_reads = this;
}

AttributeReads::~AttributeReads() { innermost_reads = outer_; }

void AttributeReads::note(const Node& node, std::string_view key, bool is_default) {
  for (AttributeReads* reads = innermost_reads; reads; reads = reads->outer_) {
    if (&reads->node_ != &node) continue;
    std::erase(reads->unread_, key);
    const auto attribute = std::ranges::find(node.attributes, key, &Attribute::name);
    if (!is_default && attribute != node.attributes.end()) reads->telling_.emplace_back(attribute->name);
  }
}

bool AttributeReads::is_redundant(std::string_view key) const {
  return std::ranges::count(telling_, key) == 0 && std::ranges::count(unread_, key) == 0;
}

void AttributeReads::require_all_read() const {
  if (unread_.empty()) return;
  std::string names;
  for (std::size_t i = 0; i < unread_.size(); ++i)
    if (i == 0 || unread_[i] != unread_[i - 1]) names += join_text(i == 0 ? "'" : ", '", unread_[i], "'");
  if (node_.domain.empty())
    fail(ErrorCode::invalid_model, "at opset ", node_.opset, " the operator has no attribute ", names);
  // Other domains gain attributes without a new version. Such a model may well be valid, and can still be optimized.
  fail(ErrorCode::unsupported, "the operator supports no attribute ", names);
}

}  // namespace isonnx::ops
