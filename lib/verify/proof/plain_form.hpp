#pragma once

#include <isonnx/facts.hpp>
#include <isonnx/operator.hpp>
#include <set>

namespace isonnx::verification {

/// One spelling for all the ways in which a node can be written.
struct PlainForm {
  /// Zero where the operator means the same in every opset.
  int opset = 0;
  /// In the order of their names, and without those that only repeat a default.
  Attributes attributes{};
  /// Without omitted ones at the end.
  std::vector<Value*> inputs{};
  std::vector<const Graph*> subgraphs{};
  /// What keys its draws, where that is not an attribute.
  std::uint64_t random_stream = 0;
};

/// The node must be valid. A rule that changes what a reader would take the node for is added to `rules`.
PlainForm plain_form(const Node& node, Analysis& analysis, const OperatorRegistry& operators,
                     std::set<std::string>& rules);

/// Whether each element of the node's only output comes from the same place in its inputs, which broadcast.
bool is_elementwise(const Node& node, const OperatorRegistry& operators);

}  // namespace isonnx::verification
