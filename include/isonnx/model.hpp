#pragma once

#include <isonnx/cloner.hpp>
#include <isonnx/graph.hpp>
#include <optional>
#include <string>
#include <vector>

namespace isonnx {

/// The newest version of the standard operator set that the library knows.
inline constexpr int newest_opset = 29;

/// The version of one operator domain that a model or a function uses. The standard domain is the empty string.
struct OpsetImport {
  std::string domain;
  int version = 0;
};

/// The version of `domain` among `imports`, or 0.
inline int opset_version(const std::vector<OpsetImport>& imports, std::string_view domain) {
  int version = 0;
  for (const OpsetImport& each : imports)
    if (each.domain == domain) version = std::max(version, each.version);
  return version;
}

/// A model-local function. Its body's inputs and outputs are its parameters and results.
struct Function {
  std::string domain{};
  std::string name{};
  std::string overload{};
  std::vector<OpsetImport> opsets{};
  /// The attributes that have no default.
  std::vector<std::string> attribute_names{};
  /// The attributes that have one.
  Attributes attribute_defaults{};
  OwnedGraph body{};
  Annotations annotations{};
};

/// An ONNX model. A copy has a graph of its own, and shares the tensors.
struct Model {
  std::int64_t ir_version = 10;
  std::vector<OpsetImport> opsets{};
  OwnedGraph graph{};
  std::vector<Function> functions{};
  std::string producer_name{};
  std::string producer_version{};
  std::string domain{};
  std::optional<std::int64_t> model_version{};
  Annotations annotations{};

  /// The imported version of an operator domain, or 0.
  int opset(std::string_view op_domain = "") const { return opset_version(opsets, op_domain); }

  /// The function that `node` calls, or null.
  const Function* function_called_by(const Node& node) const {
    for (const Function& function : functions)
      if (function.name == node.op_type && function.domain == node.domain && function.overload == node.overload)
        return &function;
    return nullptr;
  }
};

}  // namespace isonnx
