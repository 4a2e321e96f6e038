#include "lib/ops/ml/lists.hpp"

#include "kernels/quantized/half.hpp"
#include "lib/ops/base/dispatch.hpp"

namespace isonnx::ops {
namespace {

Tensor list_as_tensor(const Attribute& list) {
  if (const auto* floats = std::get_if<Attribute::Floats>(&list.content)) return Tensor::of(*floats);
  if (const auto* ints = std::get_if<Attribute::Ints>(&list.content)) return Tensor::of(*ints);
  if (const auto* tensor = std::get_if<Tensor>(&list.content)) return tensor->reshaped({tensor->count()});
  const auto& strings = list.as<Attribute::Strings>();
  return Tensor::strings(strings, {std::ssize(strings)});
}

// A name ends in its type, as in "keys_int64s".
void check_kind(const Attribute& list) {
  const std::string_view name = list.name;
  if (name.ends_with("tensor")) {
    list.as<Tensor>();
  } else if (name.find("string") != name.npos) {
    list.as<Attribute::Strings>();
  } else if (name.find("int64") != name.npos || name.ends_with("_ints")) {
    list.as<Attribute::Ints>();
  } else {
    list.as<Attribute::Floats>();
  }
}

}  // namespace

Tensor one_list_of(const Node& node, std::initializer_list<std::string_view> names) {
  Tensor chosen;
  for (const std::string_view name : names) {
    const Attribute* found = node.attribute(name);
    if (!found) continue;
    check_kind(*found);
    Tensor list = list_as_tensor(*found);
    require_valid(list.count() == 0 || chosen.count() == 0, "only one of the attributes ", names, " may be given");
    if (!chosen || list.count() > 0) chosen = std::move(list);
  }
  return chosen;
}

Tensor required_list_of(const Node& node, std::initializer_list<std::string_view> names) {
  Tensor list = one_list_of(node, names);
  require_valid(static_cast<bool>(list), "one of the attributes ", names, " must be given");
  return list;
}

std::vector<double> real_elements(const Tensor& tensor, std::string_view name) {
  const int64_t count = tensor.count();
  if (count == 0) return {};
  if (tensor.type() == DataType::float32) return {tensor.data<float>(), tensor.data<float>() + count};
  if (tensor.type() == DataType::float64) return {tensor.data<double>(), tensor.data<double>() + count};
  require_valid(tensor.type() == DataType::float16, "attribute '", name, "' must hold floating-point numbers, got ",
                tensor);
  std::vector<double> reals(static_cast<size_t>(count));
  std::transform(tensor.data<std::uint16_t>(), tensor.data<std::uint16_t>() + count, reals.begin(),
                 kernels::float16_to_float);
  return reals;
}

void require_length(std::string_view name, size_t length, size_t expected) {
  require_valid(length == expected, "attribute '", name, "' must have ", expected, " elements, got ", length);
}

void pick_elements(const Tensor& list, std::span<const int64_t> positions, Tensor& target) {
  dispatch_size(list.type(), [&]<class T>() {
    std::ranges::transform(positions, target.mutable_data<T>(), [&](int64_t at) { return list.data<T>()[at]; });
  });
}

}  // namespace isonnx::ops
