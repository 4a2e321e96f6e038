#pragma once

// Attention in which each query sees one run of the keys, and several query heads share a head of keys. A query's
// result depends on those keys alone, in the order of docs/arithmetic.md.

#include "kernels/device.hpp"
#include "kernels/product/weighing.hpp"

namespace isonnx::kernels {

/// Keys or values. The elements of one head at one position are contiguous.
struct CacheView {
  const float* data;
  int64_t position_stride;
  int64_t head_stride;
};

/// The attention of one sample.
struct CausalAttention {
  int64_t heads = 0;
  int64_t key_heads = 0;
  int64_t size = 0;
  /// [queries][heads][size], and the result likewise.
  const float* queries = nullptr;
  float* result = nullptr;
  int64_t query_count = 0;
  CacheView keys{};
  CacheView values{};
  int64_t key_count = 0;
  /// The position of the first query, which sees the keys up to its own. At `key_count`, every query sees all.
  int64_t first_position = 0;
  /// If positive, the most keys that a query sees.
  int64_t window = 0;
  /// Its bias is that of the first head's first query, for every key.
  Weighing weighing{};
  int64_t bias_head_stride = 0;
  int64_t bias_query_stride = 0;
  /// One for each head, in place of the weighing's.
  const float* sinks = nullptr;

  void run(const Device& device) const;
};

}  // namespace isonnx::kernels
