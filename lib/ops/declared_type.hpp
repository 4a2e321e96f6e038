#pragma once

#include <algorithm>
#include <isonnx/datum.hpp>
#include <isonnx/value_type.hpp>

namespace isonnx::ops {

inline bool has_declared_element_type(const Tensor& tensor, const ValueType& declared) {
  return declared.type == DataType::undefined || declared.type == tensor.type();
}

inline bool fits_tensor_type(const Tensor& tensor, const ValueType& declared) {
  const auto admits = [](const DeclaredDim& dim, std::int64_t size) { return !dim.is_fixed() || dim.size == size; };
  return has_declared_element_type(tensor, declared) &&
         (!declared.shape || std::ranges::equal(*declared.shape, tensor.shape(), admits));
}

/// Whether `datum` may stand for a value that is declared so. A named dimension admits any size.
inline bool fits(const Datum& datum, const ValueType& declared) {
  switch (declared.kind) {
    case ValueType::Kind::unknown: return true;
    case ValueType::Kind::tensor: return datum.is_tensor() && fits_tensor_type(datum.tensor(), declared);
    case ValueType::Kind::optional: return datum.is_nothing() || !declared.element || fits(datum, *declared.element);
    case ValueType::Kind::sequence:
      return datum.is_sequence() && std::ranges::all_of(datum.tensors(), [&](const Tensor& tensor) {
               return tensor.type() == datum.type() &&
                      (!declared.element || fits_tensor_type(tensor, *declared.element));
             });
    default: return false;
  }
}

}  // namespace isonnx::ops
