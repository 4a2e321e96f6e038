#pragma once

#include <vector>

#include "lib/ops/base/block.hpp"

namespace isonnx::ops {

/// One of the functions that a recurrent operator applies to its gates.
struct Activation {
  enum class Kind {
    sigmoid,
    tanh,
    relu,
    softsign,
    softplus,
    leaky_relu,
    thresholded_relu,
    elu,
    affine,
    scaled_tanh,
    hard_sigmoid
  };

  Kind kind = Kind::tanh;
  float alpha = 0;
  float beta = 0;

  /// Those that the node lists, or else `defaults` for each direction.
  static std::vector<Activation> of(const Node& node, std::span<const Kind> defaults, int64_t directions);

  /// Applies it to `x` in place. `T` is float or double.
  template <class T>
  void operator()(const BlockArithmetic<T>& op, Block<T> x) const;
};

}  // namespace isonnx::ops
