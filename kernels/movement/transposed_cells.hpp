#pragma once

#include <cstddef>

#include "kernels/kernel_table.hpp"

namespace isonnx::kernels {

/// As `TranspositionKernels::transpose`, for elements of 1, 2 or 8 bytes.
void transpose_cells(Isa isa, int64_t size, const void* source, int64_t source_stride, void* target,
                     int64_t target_stride, int64_t rows, int64_t columns);

}  // namespace isonnx::kernels
