#include "lib/io/map_proto.hpp"

#include <isonnx/facts.hpp>

namespace isonnx::io {
namespace {

// The elements of the tensors, one after the other.
Tensor joined_values(const std::vector<Tensor>& parts, DataType type, const Shape& shape) {
  Tensor all = Tensor::allocate(parts.empty() ? type : parts.front().type(), shape);
  std::byte* end = all.mutable_bytes();
  for (const Tensor& part : parts) {
    if (part.type() != all.type())
      fail(ErrorCode::invalid_input, "the values of a map must be of one type, got ", all.type(), " and ", part.type());
    end = std::copy_n(part.bytes(), part.byte_size(), end);
  }
  return all.type() == DataType::string ? all.clone() : all;
}

Maps take_map(proto::MapProto& proto, const Facts& declared, TensorReader& reader) {
  const bool has_text = proto.string_keys_size() > 0 || (proto.keys().empty() && declared.key_type == DataType::string);
  const Tensor keys =
      has_text ? Tensor::strings({proto.string_keys().begin(), proto.string_keys().end()}, {proto.string_keys_size()})
               : Tensor::of(std::vector<std::int64_t>(proto.keys().begin(), proto.keys().end()));
  std::vector<Tensor> values;
  for (proto::TensorProto& each : *proto.mutable_values()->mutable_tensor_values())
    if (values.emplace_back(reader.take(each)).count() != 1)
      fail(ErrorCode::unsupported, "each value of a map must be one element, got ", values.back());
  return {keys, joined_values(values, declared.mapped_type, {std::ssize(values)})};
}

Maps take_map_sequence(proto::SequenceProto& proto, const Facts& declared, TensorReader& reader) {
  if (proto.tensor_values_size() > 0) fail(ErrorCode::invalid_input, "expected a sequence of maps, got one of tensors");
  Tensor keys = Tensor::allocate(declared.key_type == DataType::string ? DataType::string : DataType::int64, {0});
  std::vector<Tensor> rows;
  for (proto::MapProto& each : *proto.mutable_map_values()) {
    const Maps map = take_map(each, declared, reader);
    if (rows.empty()) keys = map.keys();
    if (keys != map.keys()) fail(ErrorCode::unsupported, "the maps of a sequence must all have the same keys");
    rows.push_back(map.values());
  }
  return {keys, joined_values(rows, declared.mapped_type, {std::ssize(rows), keys.count()})};
}

void write_map(const Maps& maps, std::int64_t row, proto::MapProto& proto, TensorWriter& writer) {
  const Tensor& keys = maps.keys();
  const Tensor& values = maps.values();
  proto.set_key_type(static_cast<int>(keys.type()));
  proto.mutable_values()->set_elem_type(proto::SequenceProto::TENSOR);
  for (std::int64_t i = 0; i < keys.count(); ++i) {
    if (keys.type() == DataType::string) {
      proto.add_string_keys(std::string(keys.data<std::string_view>()[i]));
    } else {
      proto.add_keys(keys.data<std::int64_t>()[i]);
    }
    const std::byte* value =
        values.bytes() + static_cast<std::size_t>(row * keys.count() + i) * element_size(values.type());
    writer.write(Tensor(values.type(), {}, value), *proto.mutable_values()->add_tensor_values());
  }
}

}  // namespace

bool holds_maps(const ValueType& type) {
  const Facts facts = Facts::of(type);
  return facts.mapped_type != DataType::undefined && !facts.is_optional;
}

NamedDatum read_maps(Source& source, TensorReader& reader, const ValueType& declared, const Limits& limits) {
  const Facts facts = Facts::of(declared);
  if (facts.is_sequence) {
    proto::SequenceProto proto;
    parse_skeleton(source, Message::sequence, limits, proto);
    return {proto.name(), take_map_sequence(proto, facts, reader)};
  }
  proto::MapProto proto;
  parse_skeleton(source, Message::map, limits, proto);
  if (!proto.has_key_type()) fail(ErrorCode::invalid_input, "expected a MapProto for a ", declared);
  return {proto.name(), take_map(proto, facts, reader)};
}

void write_maps(const std::string& name, const Maps& maps, Pieces& file) {
  TensorWriter writer(file);
  if (maps.is_sequence()) {
    proto::SequenceProto proto;
    proto.set_name(name);
    proto.set_elem_type(proto::SequenceProto::MAP);
    for (std::int64_t row = 0; row < maps.values().shape()[0]; ++row)
      write_map(maps, row, *proto.add_map_values(), writer);
    file.append_skeleton(proto.SerializeAsString(), Message::sequence);
  } else {
    proto::MapProto proto;
    proto.set_name(name);
    write_map(maps, 0, proto, writer);
    file.append_skeleton(proto.SerializeAsString(), Message::map);
  }
}

}  // namespace isonnx::io
