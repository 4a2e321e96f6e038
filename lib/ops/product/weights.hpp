#pragma once

#include <isonnx/operator.hpp>

#include "kernels/product/gemm.hpp"
#include "lib/ops/base/block.hpp"

namespace isonnx::ops {

/// Packs weights that are no constants into `memory`, which it takes from the host.
kernels::PackedWeights pack_for_step(Host& host, const kernels::StoredWeights& source,
                                     const kernels::WeightShape& shape, Tensor& memory);

/// A float32 or float64 matrix inside a tensor, made ready to be the right operand of many products.
class Weights {
 public:
  /// Element (k, j) of the matrix is element `offset + k * row_stride + j * column_stride` of the tensor.
  struct Layout {
    kernels::WeightShape shape;
    int64_t row_stride;
    int64_t column_stride = 1;
    int64_t offset = 0;
  };

  Weights() = default;
  /// Packs float32 into memory of `host`, for one step, or without a host into memory of its own, after which the
  /// source is no longer read. float64 is read where it is.
  Weights(const kernels::Device& device, const Tensor& source, const Layout& layout, Host* host = nullptr);

  /// Whether it holds a matrix.
  explicit operator bool() const { return packed_ || memory_; }

  /// C = A·B + bias, for `rows` rows. The bias may be null. `starts_at_end` is as for `kernels::multiply_row`.
  void multiply(const kernels::Device& device, int64_t rows, Block<const float> a, const float* bias, Block<float> c,
                bool starts_at_end = false) const;
  void multiply(const kernels::Device& device, int64_t rows, Block<const double> a, const double* bias, Block<double> c,
                bool starts_at_end = false) const;

  /// The same for a tensor whose last axis is the depth, of which there is one group.
  Tensor multiply(const ComputeContext& context, const Tensor& a, const Tensor* bias) const;

 private:
  Layout layout_{};
  Tensor memory_;
  kernels::PackedWeights packed_;
};

/// A constant input that is worth packing once: float32, not empty, and of `least_rank` to `most_rank` axes. Else null.
/// Nothing else about its shape has been checked yet.
const Tensor* packable_constant(const PrepareContext& context, size_t input, size_t least_rank, size_t most_rank);

}  // namespace isonnx::ops
