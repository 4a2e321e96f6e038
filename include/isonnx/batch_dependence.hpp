#pragma once

#include <isonnx/model.hpp>
#include <isonnx/operator.hpp>
#include <isonnx/options.hpp>
#include <string>
#include <vector>

namespace isonnx {

/// A node at which a sample's result depends on the rest of its batch, or on its place there.
struct BatchDependence {
  /// The node's name, which may be empty.
  std::string name{};
  std::string op_type{};
  std::string domain{};
  /// Such as "Dropout node 'drop' in function 'Block'".
  std::string place{};
  /// Such as "takes one scale for the whole batch".
  std::string reason{};
};

/// The nodes whose operators depend on the batch by their nature, in subgraphs and called functions too. Throws if the
/// model is invalid. A graph can also mix samples by what it spells out, as with a sum over the batch axis;
/// `verify_determinism` finds that.
ISONNX_API std::vector<BatchDependence> batch_dependent_nodes(const Model& model, const Limits& limits = {},
                                                              const OperatorRegistry& operators = builtin_operators());

}  // namespace isonnx
