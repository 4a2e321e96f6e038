#pragma once

#include <concepts>
#include <isonnx/data_type.hpp>
#include <isonnx/detail/text.hpp>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace isonnx {

/// What a model says about one of its parts without changing what it computes.
struct Annotations {
  std::string doc_string{};
  std::vector<std::pair<std::string, std::string>> metadata{};
  /// The fields that the IR has no place for, in protobuf's encoding, so that saving writes them back.
  std::string opaque{};
};

/// A dimension as a model declares it: a size, a name, or neither.
struct DeclaredDim {
  DeclaredDim() = default;
  DeclaredDim(std::integral auto fixed) : size(static_cast<std::int64_t>(fixed)) {}
  DeclaredDim(const char* symbol) : name(symbol) {}
  DeclaredDim(std::string symbol) : name(std::move(symbol)) {}

  /// Whether the size binds. Some exporters write -1 for "unknown".
  bool is_fixed() const { return size && *size >= 0; }

  std::optional<std::int64_t> size;
  std::string name;
  std::string denotation;
};

/// The size if it is fixed, else the name, else "?".
inline std::string to_string(const DeclaredDim& dim) {
  if (dim.is_fixed()) return std::to_string(dim.size.value_or(0));
  return dim.name.empty() ? "?" : dim.name;
}

/// The type of a value as a model declares it.
struct ValueType {
  enum class Kind { unknown, tensor, sequence, optional, map, sparse_tensor, opaque };

  Kind kind = Kind::unknown;
  /// The element type of a tensor, or the key type of a map.
  DataType type = DataType::undefined;
  /// The dimensions of a tensor, unless even its rank is unknown.
  std::optional<std::vector<DeclaredDim>> shape{};
  /// What a sequence, an optional or a map holds.
  std::shared_ptr<const ValueType> element{};
  std::string denotation{};
  /// See `Annotations::opaque`.
  std::string opaque{};

  /// A tensor of unknown rank.
  static ValueType tensor(DataType type) { return {.kind = Kind::tensor, .type = type}; }
  /// A tensor with these dimensions.
  static ValueType tensor(DataType type, std::vector<DeclaredDim> shape) {
    return {.kind = Kind::tensor, .type = type, .shape = std::move(shape)};
  }
  /// A sequence of `element`s.
  static ValueType sequence(ValueType element) {
    return {.kind = Kind::sequence, .element = std::make_shared<const ValueType>(std::move(element))};
  }
  /// A map from keys of one type to single values of another.
  static ValueType map(DataType key, DataType value) {
    return {.kind = Kind::map, .type = key, .element = std::make_shared<const ValueType>(tensor(value))};
  }
  /// An `element`, or nothing.
  static ValueType optional(ValueType element) {
    return {.kind = Kind::optional, .element = std::make_shared<const ValueType>(std::move(element))};
  }
};

/// Such as "float32[batch, 3]" or "sequence of int64".
inline std::string to_string(const ValueType& type) {
  const std::string element = type.element ? to_string(*type.element) : "unknown";
  switch (type.kind) {
    case ValueType::Kind::tensor: return type.shape ? join_text(type.type, *type.shape) : join_text(type.type);
    case ValueType::Kind::sequence: return "sequence of " + element;
    case ValueType::Kind::optional: return "optional " + element;
    case ValueType::Kind::map: return join_text("map from ", type.type, " to ", element);
    case ValueType::Kind::sparse_tensor: return join_text("sparse ", type.type);
    default: return "unknown";
  }
}

}  // namespace isonnx
