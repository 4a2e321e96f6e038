#pragma once

#include <algorithm>
#include <isonnx/operator_context.hpp>

#include "kernels/threads/pace.hpp"
#include "lib/ops/base/device_of.hpp"

namespace isonnx::ops {

/// A copy of a tensor of strings that holds their text too, within the host's budget: many elements may view one long
/// text. Any other tensor as it is.
inline Tensor with_own_text(Host& host, const Tensor& tensor) {
  if (tensor.type() != DataType::string) return tensor;
  Tensor block = host.allocate(DataType::uint8, {static_cast<std::int64_t>(tensor.held_bytes())});
  auto* view = block.mutable_data<std::string_view>();
  char* end = block.mutable_data<char>() + tensor.byte_size();
  kernels::Pace pace(device_of(host));
  for (const std::string_view text : tensor.values<std::string_view>()) {
    pace.spend(50 + std::ssize(text));
    *view++ = {end, text.size()};
    end = std::ranges::copy(text, end).out;
  }
  return {DataType::string, tensor.shape(), block.bytes(), block.owner()};
}

}  // namespace isonnx::ops
