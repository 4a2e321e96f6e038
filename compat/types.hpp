#pragma once

#include <isonnx/model.hpp>

#include "compat/entry.hpp"

struct OrtTensorTypeAndShapeInfo {
  ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
  std::optional<std::vector<isonnx::DeclaredDim>> shape{};
};

struct OrtMapTypeInfo : isonnx::ValueType {};
struct OrtSequenceTypeInfo : isonnx::ValueType {};
struct OrtOptionalTypeInfo : isonnx::ValueType {};

/// Holds each form that it can be cast to.
struct OrtTypeInfo {
  explicit OrtTypeInfo(const isonnx::ValueType& declared);

  isonnx::ValueType type;
  OrtTensorTypeAndShapeInfo tensor;
  OrtMapTypeInfo map;
  OrtSequenceTypeInfo sequence;
  OrtOptionalTypeInfo optional;
};
