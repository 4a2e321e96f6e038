#pragma once

#include <algorithm>
#include <isonnx/graph.hpp>
#include <string>

namespace isonnx::passes {

/// Bytes that are equal for two nodes only if they compute the same. Each part tells its own length.
class Signature {
 public:
  /// Larger constants count as equal only if they share their memory.
  static constexpr std::size_t most_compared_bytes = 256;

  template <class T>
    requires std::is_scalar_v<T>
  void add(T scalar) {
    bytes.append(reinterpret_cast<const char*>(&scalar), sizeof(T));
  }

  void add(const std::string& text) {
    add(text.size());
    bytes += text;
  }

  template <class T>
  void add(const std::vector<T>& items) {
    add(items.size());
    for (const T& item : items) add(item);
  }

  void add(const Tensor& tensor) {
    add(tensor.type());
    add(tensor.rank());
    for (const std::int64_t size : tensor.shape()) add(size);
    if (tensor.byte_size() > most_compared_bytes || tensor.type() == DataType::string) {
      add(tensor.bytes());
    } else if (tensor.count() > 0) {
      bytes.append(tensor.data<char>(), tensor.byte_size());
    }
  }

  void add(const ValueType& type) { add(to_string(type)); }
  void add(const AttributeReference& reference) { add(reference.name); }

  void add_operand(const Value* value) {
    const Tensor* contents = value ? value->constant() : nullptr;
    add(contents != nullptr);
    contents ? add(*contents) : add(value);
  }

  std::string bytes;
};

/// Whether the order of the node's two operands changes no bit.
inline bool commutes(const Node& node) {
  constexpr std::string_view op_types[] = {"Add", "Mul", "And", "Or", "Xor", "Equal"};
  return node.domain.empty() && node.opset >= 7 && std::ranges::count(op_types, node.op_type) > 0;
}

}  // namespace isonnx::passes
