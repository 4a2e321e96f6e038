#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

namespace isonnx::ops {

/// Copies a matrix with a row for each point into one with a row for each feature.
template <class T>
void arrange_by_feature(const T* by_point, std::int64_t points, std::int64_t features, T* by_feature) {
  for (std::int64_t feature = 0; feature < features; ++feature)
    for (std::int64_t point = 0; point < points; ++point) *by_feature++ = by_point[point * features + feature];
}

/// From `x` to each point. Each sum starts at +0 and goes by ascending feature.
template <class T>
void squared_distances(const T* x, const T* by_feature, std::int64_t features, std::span<T> distances) {
  std::ranges::fill(distances, T{0});
  for (std::int64_t feature = 0; feature < features; ++feature, by_feature += distances.size()) {
    const T own = x[feature];
    for (std::size_t i = 0; i < distances.size(); ++i) distances[i] += (own - by_feature[i]) * (own - by_feature[i]);
  }
}

}  // namespace isonnx::ops
