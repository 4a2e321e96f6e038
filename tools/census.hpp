#pragma once

#include <isonnx/model.hpp>
#include <map>
#include <string>

#include "tools/json.hpp"

namespace isonnx::tool {

/// What a model is made of, with its subgraphs and the bodies of its functions.
struct Census {
  explicit Census(const Model& model);

  JsonObject json() const;

  /// By name, with the domain in front unless that is the standard one.
  std::map<std::string, std::size_t> operators;
  std::size_t nodes = 0;
  std::size_t initializers = 0;
  /// Those of initializers and of tensors in attributes, as a file holds them.
  std::uint64_t tensor_bytes = 0;

 private:
  void add(const Graph& graph);
  void add(const Tensor& tensor);
};

}  // namespace isonnx::tool
