#pragma once

// The kernels and threads behind a context, which the public API keeps to itself.

#include <isonnx/operator_context.hpp>

namespace isonnx {

struct DeviceAccess {
  static const kernels::Device& of(Host& host) { return host.device(); }
  static const kernels::Device& of(const ComputeContext& context) { return context.host().device(); }
  static const kernels::Device& of(const PrepareContext& context) { return context.device_; }
};

template <class Owner>
const kernels::Device& device_of(Owner& owner) {
  return DeviceAccess::of(owner);
}

}  // namespace isonnx
