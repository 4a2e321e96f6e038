#pragma once

// Pooling of [planes, spatial axes...], for the types, ranks and outputs that the kernels lack.

#include <isonnx/operator.hpp>

#include "kernels/conv/pool.hpp"
#include "kernels/conv/window.hpp"

namespace isonnx::ops {

/// `indices` may be null.
void take_maxima(const ComputeContext& context, const kernels::Window& window, std::int64_t planes, const Tensor& x,
                 Tensor& y, std::int64_t* indices, bool is_column_major);

void take_means(const ComputeContext& context, kernels::Pooling pooling, const kernels::Window& window,
                std::int64_t planes, const Tensor& x, Tensor& y);

}  // namespace isonnx::ops
