#pragma once

#include <isonnx/operator.hpp>

namespace isonnx::ops {

/// The parameters of BatchNormalization.
struct BatchNormParams {
  float epsilon = 1e-5F;
  float momentum = 0.9F;
  /// Whether it normalizes by the statistics of the batch, in place of inputs 3 and 4.
  bool is_training = false;
  /// False only for `spatial = 0` before opset 9, where each element of a sample has statistics of its own.
  bool is_per_channel = true;

  static BatchNormParams of(const Node& node);
};

/// BatchNormalization is `fma(x, s, t)` with these, one of each per channel.
struct ChannelAffine {
  Tensor s;
  Tensor t;
};

/// `s = scale / sqrt(variance + epsilon)` and `t = fma(-mean, s, bias)`, of rank 1: in float64 if `x_type` is that,
/// else in float32. Throws unless the four tensors are floats of one count.
ChannelAffine batch_norm_affine(DataType x_type, const Tensor& scale, const Tensor& bias, const Tensor& mean,
                                const Tensor& variance, float epsilon);

}  // namespace isonnx::ops
