#include "lib/ops/base/traits.hpp"

#include "lib/ops/base/arguments.hpp"
#include "lib/ops/base/permutation.hpp"
#include "lib/ops/base/source.hpp"

namespace isonnx::ops {

Shape moved_axes(const Shape& axes, const Shape& perm) {
  const Shape places = inverse(perm);
  Shape moved = normalize_axes(axes, perm.size());
  for (std::int64_t& axis : moved) axis = places[static_cast<std::size_t>(axis)];
  return moved;
}

const Traits& Traits::none() {
  struct None final : Traits {};
  static constinit const None instance;
  return instance;
}

const Traits& Traits::of(const Operator& op) {
  const Traits* own = op.traits();
  return own ? *own : none();
}

std::unique_ptr<Source> Traits::source(const ComputeContext& /*context*/, bool /*is_channels_last*/) const {
  return nullptr;
}

}  // namespace isonnx::ops
