#include <algorithm>
#include <isonnx/datum.hpp>
#include <numeric>

namespace isonnx {
namespace {

// The position of the last of each run of equal keys, by ascending key.
template <class Key>
std::vector<std::size_t> key_order(std::span<const Key> keys) {
  std::vector<std::size_t> order(keys.size());
  std::iota(order.rbegin(), order.rend(), 0);
  const auto key_at = [&](std::size_t position) { return keys[position]; };
  std::ranges::stable_sort(order, {}, key_at);
  order.erase(std::ranges::unique(order, {}, key_at).begin(), order.end());
  return order;
}

template <class Key>
bool keys_ascend(std::span<const Key> keys) {
  return std::ranges::adjacent_find(keys, std::ranges::greater_equal()) == keys.end();
}

Tensor columns_of(const Tensor& tensor, const std::vector<std::size_t>& columns) {
  Shape shape = tensor.shape();
  const std::size_t size = element_size(tensor.type());
  const std::size_t stride = size * static_cast<std::size_t>(std::exchange(shape.back(), std::ssize(columns)));
  Tensor result = Tensor::allocate(tensor.type(), shape);
  std::byte* target = result.mutable_bytes();
  for (std::size_t row = 0; row < tensor.byte_size(); row += stride)
    for (const std::size_t column : columns) target = std::copy_n(tensor.bytes() + row + column * size, size, target);
  return tensor.type() == DataType::string ? result.clone() : result;
}

}  // namespace

Maps::Maps(Tensor keys, Tensor values) : keys_(std::move(keys)), values_(std::move(values)) {
  const bool has_text = keys_.type() == DataType::string;
  if (keys_.rank() != 1 || (!has_text && keys_.type() != DataType::int64))
    fail(ErrorCode::invalid_input, "the keys of a map must be strings or int64s along one axis, got ", keys_);
  if (values_.rank() < 1 || values_.rank() > 2 || values_.shape().back() != keys_.count())
    fail(ErrorCode::invalid_input, "a map with ", keys_.count(), " keys needs as many values, got ", values_);
  if ((keys_.count() > 0 && !keys_.bytes()) || (values_.count() > 0 && !values_.bytes()))
    fail(ErrorCode::invalid_input, "the keys or values of a map view a null pointer");
  if (has_text ? keys_ascend(keys_.values<std::string_view>()) : keys_ascend(keys_.values<std::int64_t>())) return;
  const std::vector<std::size_t> order =
      has_text ? key_order(keys_.values<std::string_view>()) : key_order(keys_.values<std::int64_t>());
  keys_ = columns_of(keys_, order);
  values_ = columns_of(values_, order);
}

std::string to_string(const Maps& maps) {
  const Tensor& values = maps.values();
  return join_text(maps.is_sequence() ? join_text("a sequence of ", values.shape()[0], " maps") : "a map", " from ",
                   maps.keys().count(), " ", maps.keys().type(), " keys to ", values.type());
}

}  // namespace isonnx
