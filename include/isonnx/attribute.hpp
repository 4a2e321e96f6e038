#pragma once

#include <concepts>
#include <initializer_list>
#include <isonnx/tensor.hpp>
#include <isonnx/value_type.hpp>
#include <string>
#include <variant>
#include <vector>

namespace isonnx {

/// Inside a function, stands for the caller's attribute of this name.
struct AttributeReference {
  std::string name;
  /// ONNX's number for the attribute's type.
  int type = 0;
};

/// A named parameter of a node. Graph attributes are kept apart, as the node's subgraphs.
struct Attribute {
  using Ints = std::vector<std::int64_t>;
  using Floats = std::vector<float>;
  using Strings = std::vector<std::string>;
  using Content = std::variant<std::int64_t, float, std::string, Tensor, ValueType, Ints, Floats, Strings,
                               std::vector<Tensor>, std::vector<ValueType>, AttributeReference>;

  /// Takes any integer, floating-point number, string, tensor, `DataType`, `Shape`, or vector that `Content` holds.
  template <class T>
  Attribute(std::string key, T value) : name(std::move(key)), content(convert(std::move(value))) {}

  /// Takes a braced list of integers, floating-point numbers or strings.
  template <class T>
  Attribute(std::string key, std::initializer_list<T> values) : name(std::move(key)) {
    if constexpr (std::integral<T>) {
      content = Ints(values.begin(), values.end());
    } else if constexpr (std::floating_point<T>) {
      content = Floats(values.begin(), values.end());
    } else {
      content = Strings(values.begin(), values.end());
    }
  }

  /// The content. Throws unless it is a `T`.
  template <class T>
  const T& as() const {
    if (const T* value = std::get_if<T>(&content)) return *value;
    fail(ErrorCode::invalid_model, "attribute '", name, "' must be ", kind_name(Content(std::in_place_type<T>).index()),
         ", got ", kind_name(content.index()));
  }

  std::string name;
  Content content;
  Annotations annotations;

 private:
  template <class T>
  static Content convert(T value) {
    if constexpr (std::integral<T> || std::same_as<T, DataType>) {
      return static_cast<std::int64_t>(value);
    } else if constexpr (std::floating_point<T>) {
      return static_cast<float>(value);
    } else if constexpr (std::convertible_to<T, std::string_view>) {
      return std::string(std::move(value));
    } else if constexpr (std::same_as<T, Shape>) {
      return Ints(value.begin(), value.end());
    } else {
      return Content(std::move(value));
    }
  }

  static std::string_view kind_name(std::size_t index) {
    constexpr std::string_view names[] = {
        "an integer",         "a float",          "a string",          "a tensor",          "a type",
        "a list of integers", "a list of floats", "a list of strings", "a list of tensors", "a list of types",
        "a reference"};
    return names[index];
  }
};

/// A node's attributes, in the order in which they are saved.
using Attributes = std::vector<Attribute>;

}  // namespace isonnx
