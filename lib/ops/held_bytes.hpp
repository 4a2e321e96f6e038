#pragma once

#include <isonnx/dim.hpp>
#include <isonnx/tensor.hpp>

namespace isonnx::ops {

/// The bytes of a tensor together with the text of its strings, which is what a copy of it takes.
inline std::size_t held_bytes(const Tensor& tensor) {
  if (tensor.type() != DataType::string) return tensor.byte_size();
  Dim bytes = tensor.byte_size();
  for (const std::string_view text : tensor.values<std::string_view>()) bytes = bytes + text.size();
  return static_cast<std::size_t>(bytes.number());
}

}  // namespace isonnx::ops
