#pragma once

// Moving elements of any type, on all of a device's threads. Sources and targets must not overlap.

#include <cstddef>
#include <isonnx/shape.hpp>

#include "kernels/device.hpp"

namespace isonnx::kernels {

/// Copies an array of `shape`. Strides count elements; those of the source may be zero or negative.
void strided_copy(const Device& device, const void* source, const Shape& source_strides, void* target,
                  const Shape& target_strides, std::size_t element_size, const Shape& shape);

/// The same into a dense target.
void strided_copy(const Device& device, const void* source, const Shape& source_strides, void* target,
                  std::size_t element_size, const Shape& shape);

/// Copies a dense source of `shape` to a dense target whose axis i is the source's axis `perm[i]`.
void transpose(const Device& device, const void* source, void* target, std::size_t element_size, const Shape& shape,
               const Shape& perm);

/// Whether element (i, j) of `a`, which has `rows` and `columns`, has the bits of element (j, i) of `b`. Strides count
/// elements, from row to row.
bool is_transpose(const void* a, int64_t a_stride, const void* b, int64_t b_stride, std::size_t element_size,
                  int64_t rows, int64_t columns);

/// `memcpy`, which also takes null pointers with no bytes.
void copy_bytes(const Device& device, const void* source, void* target, std::size_t bytes);

/// Writes `count` copies of the element at `value`. Null stands for an element with every bit clear.
void fill(const Device& device, const void* value, void* target, std::size_t element_size, int64_t count);

}  // namespace isonnx::kernels
