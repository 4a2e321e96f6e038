#pragma once

#include <isonnx/tensor.hpp>

namespace isonnx::kernels {

/// A tensor of zeros on pages of its own, which take no memory until they are written, and go back to the system when
/// it is freed. No tensor if there are none to be had.
Tensor on_own_pages(DataType type, const Shape& shape);

/// Keeps such a tensor off huge pages, so that it takes no more memory than has been written.
void keep_pages_small(Tensor& tensor);

/// Gives back the memory of a tensor's first `count` elements, which are then lost. It does nothing unless the tensor
/// lies on pages of its own and nobody else holds it.
void discard_first(Tensor& tensor, std::int64_t count);

}  // namespace isonnx::kernels
