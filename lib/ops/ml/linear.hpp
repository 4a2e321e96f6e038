#pragma once

#include "lib/ops/product/weights.hpp"

namespace isonnx::ops {

/// The dot products of rows of features with each row of a matrix that an attribute holds.
class Projection {
 public:
  Projection() = default;
  /// Throws unless the list of floats `name` divides into this many rows.
  Projection(const Node& node, std::string_view name, int64_t rows);

  int64_t rows() const { return rows_; }
  int64_t features() const { return matrix_.count() / rows_; }
  const float* data() const { return matrix_.data<float>(); }

  void prepare(const kernels::Device& device) { packed_ = pack(device, nullptr); }

  /// Writes `rows()` products for each of `count` rows of `x`, and adds `bias` unless it is null.
  void apply(const ComputeContext& context, const float* x, int64_t count, const float* bias, float* products) const;

 private:
  Weights pack(const kernels::Device& device, Host* host) const;

  Tensor matrix_;
  int64_t rows_ = 1;
  Weights packed_;
};

}  // namespace isonnx::ops
