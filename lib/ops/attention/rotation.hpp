#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/widest.hpp"

namespace isonnx::ops {

/// Turns the first `pairs` pairs of a head of `size` elements, and copies the rest. A pair is two neighbours, or else
/// an element of each half. `x` and `y` must not overlap.
template <class T>
void rotate_head(Isa isa, const T* x, std::int64_t size, const T* cosines, const T* sines, std::int64_t pairs,
                 bool is_interleaved, T* y) {
  const auto turn = [=](std::int64_t step, std::int64_t partner) {
    ISONNX_INDEPENDENT for (std::int64_t i = 0; i < pairs; ++i) {
      const T real = x[i * step];
      const T imaginary = x[i * step + partner];
      y[i * step] = cosines[i] * real - sines[i] * imaginary;
      y[i * step + partner] = sines[i] * real + cosines[i] * imaginary;
    }
  };
  kernels::run_widest(isa, [=] { is_interleaved ? turn(2, 1) : turn(1, pairs); });
  std::copy(x + 2 * pairs, x + size, y + 2 * pairs);
}

}  // namespace isonnx::ops
