#pragma once

#include <isonnx/tensor.hpp>

namespace isonnx::kernels {

/// A tensor of rank 1 for packed weights. A large one lies in huge pages where the system has them: weights are
/// streamed on every run, and a hardware prefetcher stops at the end of a page.
Tensor allocate_weights(DataType type, std::int64_t count);

}  // namespace isonnx::kernels
