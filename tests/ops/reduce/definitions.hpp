#pragma once

// The sum and the maximum of docs/numerics.md as naive loops, and inputs that tell other orders from those.

#include <cmath>
#include <functional>
#include <vector>

#include "tests/support/support.hpp"

namespace isonnx::test {

template <class T>
T defined_sum(const std::vector<T>& values) {
  std::vector<T> blocks;
  for (std::size_t first = 0; first < values.size(); first += 1024) {
    std::vector<T> lanes(16, -T{0});
    for (std::size_t i = first; i < values.size() && i < first + 1024; ++i) lanes[i % 16] += values[i];
    for (std::size_t half = 8; half > 0; half /= 2)
      for (std::size_t lane = 0; lane < half; ++lane) lanes[lane] += lanes[lane + half];
    blocks.push_back(lanes[0]);
  }
  for (std::size_t step = 1; step < blocks.size(); step *= 2)
    for (std::size_t i = 0; i + step < blocks.size(); i += 2 * step) blocks[i] += blocks[i + step];
  return blocks.empty() ? 0 : blocks[0];
}

inline float defined_mean(const std::vector<float>& values) {
  return defined_sum(values) / static_cast<float>(values.size());
}

inline float defined_max(const std::vector<float>& values) {
  float best = -infinity;
  for (const float value : values) {
    if (std::isnan(value)) return value;
    if (value > best || (value == best && !std::signbit(value))) best = value;
  }
  return best;
}

/// Applies `reduce` to each line along the middle axis of a tensor of rank 3, which it keeps.
template <class Result = float, class Reduce>
Tensor for_each_line(const Tensor& x, Reduce reduce) {
  const int64_t length = x.shape()[1];
  const int64_t inner = x.shape()[2];
  const float* data = x.data<float>();
  std::vector<Result> results;
  std::vector<float> line(length);
  for (int64_t at = 0; at < x.shape()[0] * inner; ++at) {
    for (int64_t i = 0; i < length; ++i) line[i] = data[(at / inner * length + i) * inner + at % inner];
    results.push_back(reduce(line));
  }
  return Tensor::of(results, {x.shape()[0], 1, inner});
}

/// Negative noise, in which about one element in `rarity` is replaced by one of `specials`.
inline Tensor sprinkled(const Shape& shape, int64_t rarity, const std::vector<float>& specials) {
  Tensor x = noise(shape);
  for (float& value : std::span(x.mutable_data<float>(), x.count())) {
    const auto draw = static_cast<int64_t>(std::abs(value) * 0x1p22F);
    value = draw % rarity == 0 ? specials[draw / rarity % specials.size()] : -std::abs(value);
  }
  return x;
}

}  // namespace isonnx::test
