#pragma once

#include <unordered_map>

#include "lib/ops/base/arguments.hpp"

namespace isonnx::ops {

/// Finds elements in a list of strings, floating-point numbers or signed integers. Of equal keys the last one counts.
/// All NaNs are equal, and so are the zeros.
class KeyIndex {
 public:
  /// Throws if the keys are of another type.
  explicit KeyIndex(Tensor keys);

  const Tensor& keys() const { return keys_; }
  /// Whether two keys are equal.
  bool has_repeats() const { return std::cmp_less(texts_.size() + numbers_.size(), keys_.count()); }

  /// For each element of a tensor of the keys' type, its position among them, or else their count. The result is an
  /// int64 temporary.
  Tensor find(const ComputeContext& context, const Tensor& elements) const;

 private:
  Tensor keys_;
  std::unordered_map<std::string_view, int64_t> texts_;
  // Each key with its position, in descending order.
  std::vector<std::pair<int64_t, int64_t>> numbers_;
};

}  // namespace isonnx::ops
