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

inline bool fits_map_type(const Maps& maps, const ValueType& declared) {
  if (declared.kind != ValueType::Kind::map) return false;
  return declared.type == maps.keys().type() &&
         (!declared.element || (declared.element->kind == ValueType::Kind::tensor &&
                                has_declared_element_type(maps.values(), *declared.element)));
}

/// Whether `datum` may stand for a value that is declared so. A named dimension admits any size.
inline bool fits(const Datum& datum, const ValueType& declared) {
  switch (declared.kind) {
    case ValueType::Kind::unknown: return true;
    case ValueType::Kind::tensor: return datum.is_tensor() && fits_tensor_type(datum.tensor(), declared);
    case ValueType::Kind::optional: return datum.is_nothing() || !declared.element || fits(datum, *declared.element);
    case ValueType::Kind::map:
      return datum.is_maps() && !datum.maps().is_sequence() && fits_map_type(datum.maps(), declared);
    case ValueType::Kind::sequence:
      if (datum.is_maps())
        return datum.maps().is_sequence() && declared.element && fits_map_type(datum.maps(), *declared.element);
      return datum.is_sequence() && std::ranges::all_of(datum.tensors(), [&](const Tensor& tensor) {
               return tensor.type() == datum.type() &&
                      (!declared.element ||
                       (declared.element->kind != ValueType::Kind::map && fits_tensor_type(tensor, *declared.element)));
             });
    default: return false;
  }
}

}  // namespace isonnx::ops
