#pragma once

#include "tests/support/support.hpp"

namespace isonnx::test {

/// A tensor of rank 1.
template <class T>
Tensor of(const std::vector<T>& values) {
  return Tensor::of(values);
}

/// A tensor of a type that C++ lacks, from the bits of its elements.
template <class Bits = std::uint8_t>
Tensor bits_of(DataType type, const std::vector<std::type_identity_t<Bits>>& bits) {
  return Tensor(type, {std::ssize(bits)}, bits.data()).clone();
}

inline Tensor cast(const Tensor& tensor, DataType type, Attributes attributes = {}, int opset = newest_opset) {
  attributes.emplace_back("to", type);
  return run_op("Cast", {tensor}, attributes, opset);
}

/// The message of the error that the operator gives.
inline std::string error_of_op(std::string_view op_type, const std::vector<Tensor>& inputs,
                               const Attributes& attributes = {}, int opset = newest_opset) {
  return error_of([&] { run_op(op_type, inputs, attributes, opset); });
}

}  // namespace isonnx::test
