#pragma once

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "kernels/device.hpp"
#include "kernels/memory/scratch.hpp"
#include "kernels/product/float_kernels.hpp"

namespace isonnx::kernels {

/// `a * b + c`: fused for floating-point types, wrapping round for integers.
template <class T>
T multiply_add(T a, T b, T c) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::fma(a, b, c);
  } else {
    using Unsigned = std::uint64_t;
    return static_cast<T>(static_cast<Unsigned>(a) * static_cast<Unsigned>(b) + static_cast<Unsigned>(c));
  }
}

/// One row of a product in float64 or integers, in the order of docs/numerics.md: `a(k)` times a matrix whose element
/// (k, j) is `b[k * row_stride + j * column_stride]`.
template <class T, class Row>
void plain_product_row(const Row& a, const T* b, int64_t row_stride, int64_t column_stride, int64_t depth,
                       int64_t columns, T* totals) {
  const Scratch<T> sums(columns);
  std::fill_n(totals, columns, T{0});
  for (int64_t first = 0; first < depth; first += product_chunk) {
    std::fill_n(sums.data(), columns, T{0});
    for (int64_t k = first; k < std::min(depth, first + product_chunk); ++k) {
      const T factor = a(k);
      for (int64_t j = 0; j < columns; ++j)
        sums[j] = multiply_add(factor, b[k * row_stride + j * column_stride], sums[j]);
    }
    for (int64_t j = 0; j < columns; ++j) totals[j] = multiply_add(sums[j], T{1}, totals[j]);
  }
}

}  // namespace isonnx::kernels
