#include "lib/ops/ml/key_index.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "lib/ops/base/dispatch.hpp"

namespace isonnx::ops {
namespace {

using NumberKeys = Types<float, double, std::int16_t, std::int32_t, int64_t>;

// What equal keys share.
template <class T>
int64_t identity_of(T key) {
  if constexpr (std::is_integral_v<T>) {
    return key;
  } else {
    return std::isnan(key) ? -1 : std::bit_cast<int64_t>(double{key} + 0.0);
  }
}

}  // namespace

KeyIndex::KeyIndex(Tensor keys) : keys_(std::move(keys)) {
  if (keys_.type() == DataType::string) {
    texts_.reserve(static_cast<size_t>(keys_.count()));
    for (int64_t i = 0; i < keys_.count(); ++i) texts_[keys_.data<std::string_view>()[i]] = i;
    return;
  }
  dispatch(NumberKeys(), keys_.type(), [&]<class T>() {
    for (int64_t i = 0; i < keys_.count(); ++i) numbers_.emplace_back(identity_of(keys_.data<T>()[i]), i);
  });
  std::ranges::sort(numbers_, std::ranges::greater());
  numbers_.erase(std::ranges::unique(numbers_, {}, &std::pair<int64_t, int64_t>::first).begin(), numbers_.end());
}

Tensor KeyIndex::find(const ComputeContext& context, const Tensor& elements) const {
  Tensor result = context.allocate(DataType::int64, elements.shape());
  int64_t* positions = result.mutable_data<int64_t>();
  context.parallel_for(elements.count(), 50, [&](int64_t begin, int64_t end) {
    if (keys_.type() == DataType::string) {
      for (int64_t i = begin; i < end; ++i) {
        const auto found = texts_.find(elements.data<std::string_view>()[i]);
        positions[i] = found == texts_.end() ? keys_.count() : found->second;
      }
      return;
    }
    dispatch(NumberKeys(), keys_.type(), [&]<class T>() {
      std::transform(elements.data<T>() + begin, elements.data<T>() + end, positions + begin, identity_of<T>);
    });
    for (int64_t& each : std::span(positions + begin, positions + end)) {
      const auto found = std::ranges::partition_point(numbers_, [&](const auto& entry) { return entry.first > each; });
      each = found == numbers_.end() || found->first != each ? keys_.count() : found->second;
    }
  });
  return result;
}

}  // namespace isonnx::ops
