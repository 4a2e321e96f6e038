#pragma once

#include <isonnx/operator.hpp>
#include <isonnx/parameters.hpp>

#include "kernels/conv/window.hpp"

namespace isonnx::ops {

/// The geometry for the spatial sizes of an input and a kernel that `WindowParams::output_size` has accepted.
kernels::Window window_of(const WindowParams& params, std::span<const std::int64_t> input,
                          std::span<const std::int64_t> kernel_sizes);

}  // namespace isonnx::ops
