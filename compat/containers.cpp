// Sequences and maps. What goes in or comes out is copied, so that it outlives its source.

#include <isonnx/evaluation.hpp>
#include <utility>

#include "compat/value.hpp"

namespace isonnx::compat {
namespace {

// A map is its keys and its values.
std::size_t count_in(const Datum& datum) {
  if (!datum.is_maps()) return datum.sequence().size();
  return datum.maps().is_sequence() ? static_cast<std::size_t>(datum.maps().values().shape()[0]) : 2;
}

Datum element_of(const Datum& datum, int index) {
  if (index < 0 || std::cmp_greater_equal(index, count_in(datum)))
    fail(ErrorCode::invalid_argument, "the index ", index, " is out of range for ", datum);
  if (!datum.is_maps()) return datum.sequence()[static_cast<std::size_t>(index)].clone();
  const Tensor& keys = datum.maps().keys();
  const Tensor& values = datum.maps().values();
  if (!datum.maps().is_sequence()) return (index == 0 ? keys : values).clone();
  return Maps(keys,
              Tensor(values.type(), {keys.count()}, values.bytes() + index * keys.count() * element_size(values.type()))
                  .clone());
}

Datum sequence_of_maps(std::span<const OrtValue* const> parts) {
  const Maps& first = parts[0]->datum.maps();
  std::vector<Tensor> rows;
  for (const OrtValue* part : parts) {
    const Maps& map = required(part)->datum.maps();
    if (map.is_sequence() || map.keys() != first.keys())
      fail(ErrorCode::unsupported, "the maps of a sequence must all have the same keys");
    rows.push_back(map.values().reshaped({1, map.keys().count()}));
  }
  return Maps(first.keys(), compute("Concat", rows, {{"axis", 0}}).clone());
}

Datum container_of(std::span<const OrtValue* const> parts, ONNXType type) {
  const auto list = [&](std::size_t i) {
    const Tensor& tensor = required(parts[i])->datum.tensor();
    return tensor.reshaped({tensor.count()}).clone();
  };
  if (type == ONNX_TYPE_MAP && parts.size() == 2) return Maps(list(0), list(1));
  if (type != ONNX_TYPE_SEQUENCE || parts.empty())
    fail(ErrorCode::invalid_argument, "expected a map of two tensors, or a sequence of at least one value");
  if (required(parts[0])->datum.is_maps()) return sequence_of_maps(parts);
  std::vector<Tensor> tensors;
  for (const OrtValue* part : parts) {
    if (required(part)->datum.type() != parts[0]->datum.type())
      fail(ErrorCode::invalid_argument, "a sequence cannot hold both ", parts[0]->datum, " and ", part->datum);
    tensors.push_back(part->datum.tensor().clone());
  }
  return Datum::sequence(parts[0]->datum.type(), std::move(tensors));
}

}  // namespace

void serve_containers(OrtApi& api) {
  serve(api.GetValueCount, [](const OrtValue& value, std::size_t& out) { out = count_in(value.datum); });
  serve(api.GetValue, [](const OrtValue& value, int index, auto /*allocator*/, OrtValue*& out) {
    out = new OrtValue(element_of(value.datum, index));
  });
  serve(api.CreateValue, [](const OrtValue* const* parts, std::size_t count, ONNXType type, OrtValue*& out) {
    out = new OrtValue(container_of(list_of(parts, count), type));
  });
}

}  // namespace isonnx::compat
