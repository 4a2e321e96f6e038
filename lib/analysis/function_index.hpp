#pragma once

#include <isonnx/model.hpp>
#include <map>
#include <tuple>

namespace isonnx::ops {

/// Finds the function that a node calls without going through them all. It is good until the model's functions change.
class FunctionIndex {
 public:
  /// Throws if a function is defined twice.
  explicit FunctionIndex(const Model& model) {
    for (const Function& function : model.functions)
      if (!by_key_.try_emplace({function.name, function.domain, function.overload}, &function).second)
        fail(ErrorCode::invalid_model, "the function '", function.name, "' is defined twice");
  }

  /// Null if it calls none. A function takes precedence over an operator of its domain and name.
  const Function* called_by(const Node& node) const {
    const auto found = by_key_.find({node.op_type, node.domain, node.overload});
    return found == by_key_.end() ? nullptr : found->second;
  }

 private:
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const Function*> by_key_;
};

}  // namespace isonnx::ops
