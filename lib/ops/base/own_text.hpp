#pragma once

#include <algorithm>
#include <isonnx/operator_context.hpp>

#include "kernels/threads/pace.hpp"
#include "lib/ops/base/device_of.hpp"

namespace isonnx::ops {

/// Copies a tensor of strings and their text into `block`, of its `held_bytes`.
inline Tensor copy_text(const kernels::Device& device, const Tensor& tensor, Tensor block) {
  auto* view = block.mutable_data<std::string_view>();
  char* end = block.mutable_data<char>() + tensor.byte_size();
  kernels::Pace pace(device);
  for (const std::string_view text : tensor.values<std::string_view>()) {
    pace.spend(50 + std::ssize(text));
    *view++ = {end, text.size()};
    end = std::ranges::copy(text, end).out;
  }
  return {DataType::string, tensor.shape(), block.bytes(), block.owner()};
}

/// A copy of a tensor of strings that holds their text too, within the host's budget: many elements may view one long
/// text. Any other tensor as it is.
inline Tensor with_own_text(Host& host, const Tensor& tensor) {
  if (tensor.type() != DataType::string) return tensor;
  return copy_text(device_of(host), tensor,
                   host.allocate(DataType::uint8, {static_cast<std::int64_t>(tensor.held_bytes())}));
}

}  // namespace isonnx::ops
