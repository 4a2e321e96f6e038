#include <isonnx/io.hpp>

#include "lib/io/file_kind.hpp"
#include "lib/io/map_proto.hpp"
#include "lib/io/npy.hpp"
#include "lib/io/staged_file.hpp"
#include "lib/io/tensor_proto.hpp"

namespace isonnx {
namespace io {
namespace {

namespace fs = std::filesystem;
using Kind = ValueType::Kind;

DataType innermost_type(const ValueType& type) { return type.element ? innermost_type(*type.element) : type.type; }

Datum take_sequence(proto::SequenceProto& proto, const ValueType& declared, TensorReader& reader) {
  if (proto.sparse_tensor_values_size() + proto.sequence_values_size() + proto.map_values_size() +
          proto.optional_values_size() >
      0)
    fail(ErrorCode::unsupported, "only sequences of tensors are supported");
  std::vector<Tensor> tensors;
  for (proto::TensorProto& each : *proto.mutable_tensor_values()) tensors.push_back(reader.take(each));
  const DataType type = tensors.empty() ? innermost_type(declared) : tensors.front().type();
  return Datum::sequence(type, std::move(tensors));
}

NamedDatum read_proto(Source& source, ExternalFiles& files, const ValueType& type, const Limits& limits) {
  TensorReader reader(source, files, limits);
  if (holds_maps(type)) return read_maps(source, reader, type, limits);
  if (type.kind == Kind::sequence) {
    proto::SequenceProto proto;
    parse_skeleton(source, Message::sequence, limits, proto);
    return {proto.name(), take_sequence(proto, type, reader)};
  }
  if (type.kind == Kind::optional) {
    proto::OptionalProto proto;
    parse_skeleton(source, Message::optional, limits, proto);
    if (proto.has_tensor_value()) return {proto.name(), reader.take(*proto.mutable_tensor_value())};
    if (proto.has_sequence_value()) return {proto.name(), take_sequence(*proto.mutable_sequence_value(), type, reader)};
    return {proto.name(), {}};
  }
  if (type.kind != Kind::tensor && type.kind != Kind::unknown)
    fail(ErrorCode::unsupported, "a value of type ", type, " is not supported");
  proto::TensorProto proto;
  parse_skeleton(source, Message::tensor, limits, proto);
  if (!proto.has_data_type()) {
    const std::string_view kind = mistaken_kind(source, Wanted::array);
    fail(ErrorCode::invalid_input, kind.empty() ? "this is neither a .npy file nor a TensorProto" : kind);
  }
  const auto place = [&] { return join_text("tensor '", proto.name(), "'"); };
  return {proto.name(), naming(place, [&] { return reader.take(proto); })};
}

NamedDatum read_datum(Source& source, ExternalFiles& files, const ValueType& type, const Limits& limits) {
  try {
    NamedDatum value =
        is_npy(source) ? NamedDatum{"", read_npy(source, limits)} : read_proto(source, files, type, limits);
    source.require_unchanged();
    return value;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::invalid_model) throw;
    throw Error(ErrorCode::invalid_input, error.what());
  }
}

void write_sequence(const Datum& datum, proto::SequenceProto& proto, TensorWriter& writer) {
  proto.set_elem_type(proto::SequenceProto::TENSOR);
  for (const Tensor& tensor : datum.tensors()) writer.write(tensor, *proto.add_tensor_values());
}

void encode(const NamedDatum& value, const ValueType& type, Pieces& file) {
  if (value.datum.is_maps()) return write_maps(value.name, value.datum.maps(), file);
  TensorWriter writer(file);
  const Datum& datum = value.datum;
  if (datum.is_nothing() || type.kind == Kind::optional) {
    proto::OptionalProto proto;
    proto.set_name(value.name);
    const bool holds_sequence = datum.is_sequence() || (type.element && type.element->kind == Kind::sequence);
    proto.set_elem_type(holds_sequence ? proto::OptionalProto::SEQUENCE : proto::OptionalProto::TENSOR);
    if (datum.is_tensor()) writer.write(datum.tensor(), *proto.mutable_tensor_value());
    if (datum.is_sequence()) write_sequence(datum, *proto.mutable_sequence_value(), writer);
    file.append_skeleton(proto.SerializeAsString(), Message::optional);
  } else if (datum.is_sequence()) {
    proto::SequenceProto proto;
    proto.set_name(value.name);
    write_sequence(datum, proto, writer);
    file.append_skeleton(proto.SerializeAsString(), Message::sequence);
  } else {
    proto::TensorProto proto;
    proto.set_name(value.name);
    writer.write(datum.tensor(), proto);
    file.append_skeleton(proto.SerializeAsString(), Message::tensor);
  }
}

// Empty if there is none.
fs::path numbered_file(const fs::path& folder, std::string_view stem, std::size_t number) {
  std::error_code ignored;
  for (const std::string_view extension : {".pb", ".npy"})
    if (fs::path path = folder / join_text(stem, "_", number, extension); fs::exists(path, ignored)) return path;
  return {};
}

// A file does not say which message it holds. But sequences, maps and optionals start with their name, and tensors do
// not.
ValueType type_in_file(const fs::path& path, const std::vector<Port>& ports, const Port* by_position) {
  Source source(path);
  const std::string_view head = source.peek(0, Source::window_size);
  for (const Port& port : ports) {
    if (port.type.kind != Kind::sequence && port.type.kind != Kind::optional && port.type.kind != Kind::map) continue;
    proto::SequenceProto start;
    start.set_name(port.name);
    if (head.starts_with(start.SerializeAsString())) return port.type;
  }
  // 0x08 is the tag of a TensorProto's first dimension.
  return by_position && !head.starts_with('\x08') ? by_position->type : ValueType();
}

}  // namespace
}  // namespace io

Tensor load_tensor(const std::filesystem::path& path, const Limits& limits) {
  return load_datum(path, {}, limits).datum.tensor();
}

Tensor load_tensor(std::span<const std::byte> bytes, const Limits& limits) {
  return load_datum(bytes, {}, limits).datum.tensor();
}

NamedDatum load_datum(std::span<const std::byte> bytes, const ValueType& type, const Limits& limits) {
  io::Source source(bytes);
  io::ExternalFiles files;
  return io::read_datum(source, files, type, limits);
}

NamedDatum load_datum(const std::filesystem::path& path, const ValueType& type, const Limits& limits, ReadFiles* read) {
  return io::naming_file(path, [&] {
    io::Source source(path, read, limits);
    io::ExternalFiles files({}, path, read);
    return io::read_datum(source, files, type, limits);
  });
}

std::string read_file(const std::filesystem::path& path, const Limits& limits, ReadFiles* read) {
  return io::naming_file(path, [&] {
    io::Source source(path, read, limits);
    if (source.size() > memory_budget(limits))
      fail(ErrorCode::limit_exceeded, "the file has ", source.size(), " bytes; the memory limit is ",
           memory_budget(limits));
    std::string bytes(source.size(), '\0');
    source.read(0, bytes.size(), bytes.data());
    source.require_unchanged();
    return bytes;
  });
}

void save_datum(const NamedDatum& value, const std::filesystem::path& path, const ValueType& type) {
  io::naming_file(path, [&] {
    io::require_protobuf_name(path);
    io::Pieces file;
    io::encode(value, type, file);
    io::StagedFile(path, file.list()).commit();
  });
}

std::vector<NamedDatum> load_data_set(const std::filesystem::path& folder, std::string_view stem,
                                      const std::vector<Port>& ports, const Limits& limits, ReadFiles* read) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(folder, ignored)) fail(ErrorCode::io, folder.string(), ": this is not a folder");
  std::vector<const Port*> in_order;
  for (const bool has_default : {false, true})
    for (const Port& port : ports)
      if (port.has_default == has_default) in_order.push_back(&port);
  std::vector<NamedDatum> values;
  for (std::size_t i = 0;; ++i) {
    const std::filesystem::path path = io::numbered_file(folder, stem, i);
    if (path.empty()) return values;
    const Port* port = i < in_order.size() ? in_order[i] : nullptr;
    const ValueType type = io::naming_file(path, [&] { return io::type_in_file(path, ports, port); });
    NamedDatum& value = values.emplace_back(load_datum(path, type, limits, read));
    if (!value.name.empty()) continue;
    if (!port) fail(ErrorCode::invalid_input, path.string(), ": the model has only ", ports.size(), " ", stem, "s");
    value.name = port->name;
  }
}

}  // namespace isonnx
