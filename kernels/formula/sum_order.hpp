#pragma once

// The fixed order of sums; see docs/numerics.md.

#include <cstdint>

namespace isonnx::kernels {

/// Elements are summed in blocks of this many, and the blocks pairwise.
inline constexpr std::int64_t sum_block = 1024;
/// Within a block, element i goes to lane i mod this.
inline constexpr int sum_lanes = 16;

}  // namespace isonnx::kernels
