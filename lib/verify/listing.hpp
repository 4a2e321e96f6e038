#pragma once

// Nodes as text, for people.

#include <isonnx/graph.hpp>
#include <string>

namespace isonnx::verification {

/// The type, the shape and the first elements, such as "float32[2]{0.5, -1}".
std::string tensor_text(const Tensor& tensor);

/// Such as "Softmax", or "com.microsoft.Gelu" outside the standard domain.
std::string operator_name(const Node& node);

/// The operator with its attributes in the order of their names, such as "Softmax axis=1".
std::string operation_text(const Node& node);

/// Such as "y = Add(x, float32[]{1})".
std::string node_text(const Node& node);

}  // namespace isonnx::verification
