#pragma once

#include "lib/ops/base/evaluate.hpp"
#include "tests/support/support.hpp"

namespace isonnx::test {

/// Applies a standard operator once. It is for working out expected values, where `run_op` would be slow.
inline Tensor calculate(std::string_view op_type, const std::vector<Tensor>& inputs, Attributes attributes = {}) {
  ops::StandaloneHost host(std::size_t{1} << 30);
  return ops::evaluate(host, op_type, inputs, std::move(attributes));
}

/// The elements from `begin` up to `end` along an axis.
inline Tensor sliced(const Tensor& x, int64_t axis, int64_t begin, int64_t end) {
  return calculate("Slice", {x, ints({begin}), ints({end}), ints({axis})});
}

inline Tensor transposed(const Tensor& x, const Shape& perm) { return calculate("Transpose", {x}, {{"perm", perm}}); }

/// The tensor in another type. No tensor stays none.
inline Tensor as_type(const Tensor& x, DataType type) { return x ? calculate("Cast", {x}, {{"to", type}}) : x; }

}  // namespace isonnx::test
