#pragma once

// The operators of ai.onnx.ml keep their parameters in lists, often under one name for each element type.

#include "lib/ops/base/arguments.hpp"

namespace isonnx::ops {

inline constexpr char ml_domain[] = "ai.onnx.ml";

/// The list of `T`s, without a copy; empty if the node lacks it.
template <class T>
std::span<const T> list_of(const Node& node, std::string_view name) {
  const Attribute* found = node.attribute(name);
  return found ? std::span(found->as<std::vector<T>>()) : std::span<const T>();
}

/// Of these lists or tensors, the one that has elements, as a tensor of rank 1. Throws if two have. If none has, it is
/// an empty one that the node gives, or else no tensor.
Tensor one_list_of(const Node& node, std::initializer_list<std::string_view> names);

/// The same, but the node must give one.
Tensor required_list_of(const Node& node, std::initializer_list<std::string_view> names);

/// The elements of a floating-point tensor, or none for no tensor. `name` is the attribute's.
std::vector<double> real_elements(const Tensor& tensor, std::string_view name);

/// Throws unless the list `name` has `expected` elements.
void require_length(std::string_view name, size_t length, size_t expected);

/// Gives `target` the elements of `list` at these positions.
void pick_elements(const Tensor& list, std::span<const int64_t> positions, Tensor& target);

}  // namespace isonnx::ops
