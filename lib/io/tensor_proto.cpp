#include "lib/io/tensor_proto.hpp"

#include <google/protobuf/io/coded_stream.h>

#include <charconv>

#include "kernels/movement/strided_copy.hpp"
#include "lib/io/file_kind.hpp"

namespace isonnx::io {
namespace {

using proto::TensorProto;

constexpr std::size_t least_external_bytes = 1 << 10;
// The onnx package does not load the external data of a sparse tensor.
constexpr std::size_t least_external_sparse_bytes = 64 << 20;

bool is_packed(DataType type) { return bit_width(type) < 8; }

std::size_t stored_size(DataType type, const Shape& shape) {
  const std::size_t bytes = Tensor::byte_size(type, shape);
  if (!is_packed(type)) return bytes;
  const auto bits = static_cast<std::size_t>(bit_width(type));
  return bytes / 8 * bits + (bytes % 8 * bits + 7) / 8;
}

// Turns the stored bytes, which fill the front of the tensor, into its elements.
void decode_in_place(Tensor& tensor) {
  normalize_bools(tensor);
  if (!is_packed(tensor.type())) return;
  const int bits = bit_width(tensor.type());
  const int sign = is_signed_integer(tensor.type()) ? 1 << (bits - 1) : 0;
  auto* bytes = tensor.mutable_data<std::uint8_t>();
  for (std::int64_t i = tensor.count(); i-- > 0;) {
    const int pair = bytes[i * bits / 8] | bytes[(i * bits + bits - 1) / 8] << 8;
    const int field = pair >> (i * bits % 8) & ((1 << bits) - 1);
    bytes[i] = static_cast<std::uint8_t>((field ^ sign) - sign);
  }
}

std::string pack(const Tensor& tensor) {
  const int bits = bit_width(tensor.type());
  std::string packed(stored_size(tensor.type(), tensor.shape()), '\0');
  for (std::int64_t i = 0; i < tensor.count(); ++i) {
    char* byte = &packed[static_cast<std::size_t>(i * bits / 8)];
    for (int field = (tensor.data<std::uint8_t>()[i] & ((1 << bits) - 1)) << (i * bits % 8); field != 0; field >>= 8)
      *byte++ |= static_cast<char>(field);
  }
  return packed;
}

// The numbers of a typed field. The low `width` bytes of each are stored bytes of the tensor.
struct TypedField {
  template <class T>
  TypedField(const google::protobuf::RepeatedField<T>& field, std::size_t low_bytes)
      : data(reinterpret_cast<const char*>(field.data())),
        count(static_cast<std::size_t>(field.size())),
        stride(sizeof(T)),
        width(std::min(low_bytes, stride)) {}

  const char* data;
  std::size_t count;
  std::size_t stride;
  std::size_t width;
};

TypedField typed_field(const TensorProto& proto, DataType type) {
  const std::size_t size = element_size(type);
  switch (type) {
    case DataType::float32:
    case DataType::complex64: return {proto.float_data(), size};
    case DataType::float64:
    case DataType::complex128: return {proto.double_data(), size};
    case DataType::int64: return {proto.int64_data(), size};
    case DataType::uint32:
    case DataType::uint64: return {proto.uint64_data(), size};
    default: return {proto.int32_data(), size};
  }
}

std::uint64_t parse_size(const proto::StringStringEntryProto& entry) {
  const std::string& text = entry.value();
  std::uint64_t size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  if (error != std::errc() || end != text.data() + text.size())
    fail(ErrorCode::invalid_model, "the external data's ", entry.key(), " must be a number of bytes, got '", text, "'");
  return size;
}

std::span<const std::int64_t> span_of(const google::protobuf::RepeatedField<std::int64_t>& dims) {
  return {dims.data(), static_cast<std::size_t>(dims.size())};
}

// Leaves the name and the annotations.
void drop_contents(TensorProto& proto) {
  proto.clear_float_data();
  proto.clear_double_data();
  proto.clear_int32_data();
  proto.clear_int64_data();
  proto.clear_uint64_data();
  proto.clear_string_data();
  proto.clear_raw_data();
  proto.clear_external_data();
  proto.clear_data_location();
  proto.clear_data_type();
  proto.clear_dims();
}

bool is_index_type(DataType type) { return is_signed_integer(type) && !is_packed(type); }

std::int64_t index_at(const Tensor& indices, std::int64_t at) {
  switch (indices.type()) {
    case DataType::int8: return indices.data<std::int8_t>()[at];
    case DataType::int16: return indices.data<std::int16_t>()[at];
    case DataType::int32: return indices.data<std::int32_t>()[at];
    default: return indices.data<std::int64_t>()[at];
  }
}

// The row-major position of the `index`th stored element of a sparse tensor.
std::int64_t sparse_position(const Tensor& indices, std::int64_t index, const Shape& shape) {
  const Shape bounds = indices.rank() == 1 ? Shape{shape.count()} : shape;
  std::int64_t position = 0;
  for (std::int64_t at = index * std::ssize(bounds); const std::int64_t bound : bounds) {
    const std::int64_t coordinate = index_at(indices, at++);
    if (coordinate < 0 || coordinate >= bound)
      fail(ErrorCode::invalid_model, "the sparse index ", coordinate, " is out of range for the shape ", shape);
    position = position * bound + coordinate;
  }
  return position;
}

}  // namespace

void parse_skeleton(Source& source, Message root, const Limits& limits, google::protobuf::MessageLite& message) {
  try {
    const std::string skeleton = read_skeleton(source, root, limits);
    google::protobuf::io::CodedInputStream stream(reinterpret_cast<const std::uint8_t*>(skeleton.data()),
                                                  static_cast<int>(skeleton.size()));
    stream.SetRecursionLimit(deepest_message(limits) + 8);
    if (skeleton.empty() || !message.ParseFromCodedStream(&stream) || !stream.ConsumedEntireMessage())
      fail(ErrorCode::invalid_model, "the file is damaged, or not an ONNX file: protobuf cannot parse it");
  } catch (const Error& error) {
    const std::string_view kind = error.code() == ErrorCode::invalid_model
                                      ? mistaken_kind(source, root == Message::model ? Wanted::model : Wanted::array)
                                      : "";
    if (kind.empty()) throw;
    fail(ErrorCode::invalid_model, kind);
  }
}

Tensor TensorReader::take(TensorProto& proto) {
  if (!is_data_type(proto.data_type()))
    fail(ErrorCode::invalid_model, "the data type ", proto.data_type(), " is not one of ONNX's element types");
  if (proto.has_segment()) fail(ErrorCode::unsupported, "tensors stored in segments are not supported");
  const auto type = static_cast<DataType>(proto.data_type());
  const Shape shape = budget_.checked_shape(span_of(proto.dims()));
  Extent extent;
  if (proto.has_raw_data()) std::memcpy(&extent, proto.raw_data().data(), sizeof extent);
  Tensor tensor = proto.data_location() == TensorProto::EXTERNAL ? read_external(proto, type, shape)
                  : extent.length > 0                            ? read_raw(source_, extent, type, shape)
                                                                 : read_typed(proto, type, shape);
  drop_contents(proto);
  return tensor;
}

bool TensorReader::holds_transpose(const TensorProto& proto, const Tensor& matrix) {
  const std::int64_t rows = matrix.shape()[1];
  const std::int64_t columns = matrix.shape()[0];
  Extent extent;
  if (proto.has_raw_data()) std::memcpy(&extent, proto.raw_data().data(), sizeof extent);
  if (proto.data_type() != static_cast<std::int32_t>(matrix.type()) || extent.length != matrix.byte_size() ||
      !std::ranges::equal(proto.dims(), Shape{rows, columns}) || proto.data_location() == TensorProto::EXTERNAL)
    return false;
  const std::size_t size = element_size(matrix.type());
  std::vector<std::byte> band;
  for (std::int64_t row = 0, count = 1; row < rows; row += count, count = std::min<std::int64_t>(16, rows - row)) {
    band.resize(count * columns * size);
    source_.read(extent.offset + row * columns * size, band.size(), band.data());
    if (!kernels::is_transpose(band.data(), columns, matrix.bytes() + row * size, rows, size, count, columns))
      return false;
  }
  return true;
}

Tensor TensorReader::read_external(const TensorProto& proto, DataType type, const Shape& shape) {
  std::string location;
  Extent extent{.length = stored_size(type, shape)};
  for (const proto::StringStringEntryProto& entry : proto.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "offset") extent.offset = parse_size(entry);
    // Some writers give a length of 0 for "as much as the tensor takes".
    if (entry.key() == "length" && parse_size(entry) > 0) extent.length = parse_size(entry);
  }
  const auto place = [&] { return join_text("external data '", location, "'"); };
  return naming(place, [&] {
    Source& file = files_.open(location);
    if (file.size() < 1024 && file.peek(0, 64).starts_with("version https://git-lfs"))
      fail(ErrorCode::invalid_model, mistaken_kind(file, Wanted::model));
    if (extent.offset > file.size() || extent.length > file.size() - extent.offset)
      fail(ErrorCode::invalid_model, "the file is too short: it has ", file.size(), " bytes, and the tensor takes ",
           extent.length, " from offset ", extent.offset, ". If it was downloaded, download it again");
    Tensor tensor = read_raw(file, extent, type, shape);
    file.require_unchanged();
    return tensor;
  });
}

Tensor TensorReader::read_raw(Source& source, Extent extent, DataType type, const Shape& shape) {
  if (type == DataType::string) fail(ErrorCode::invalid_model, "strings cannot be stored as raw data");
  const std::size_t size = stored_size(type, shape);
  if (extent.length != size)
    fail(ErrorCode::invalid_model, type, shape, " takes ", size, " bytes, but its data has ", extent.length);
  Tensor tensor = budget_.allocate(type, shape);
  source.read(extent.offset, size, tensor.mutable_bytes());
  decode_in_place(tensor);
  return tensor;
}

Tensor TensorReader::read_typed(TensorProto& proto, DataType type, const Shape& shape) {
  const auto require_count = [&](std::size_t needed, std::size_t count) {
    if (count != needed) fail(ErrorCode::invalid_model, type, shape, " takes ", needed, " values, but has ", count);
  };
  if (type == DataType::string) {
    require_count(static_cast<std::size_t>(shape.count()), static_cast<std::size_t>(proto.string_data_size()));
    budget_.charge(type, shape);
    auto& texts = *proto.mutable_string_data();
    return Tensor::strings({std::make_move_iterator(texts.begin()), std::make_move_iterator(texts.end())}, shape);
  }
  if (type == DataType::boolean)
    for (std::int32_t& number : *proto.mutable_int32_data()) number = number != 0;
  const TypedField field = typed_field(proto, type);
  // Here, unlike in raw data, a 6-bit element has a number to itself.
  const bool is_unpacked = bit_width(type) == 6;
  require_count(is_unpacked ? Tensor::byte_size(type, shape) : stored_size(type, shape) / field.width, field.count);
  Tensor tensor = budget_.allocate(type, shape);
  if (field.width == field.stride && field.count > 0) {
    std::memcpy(tensor.mutable_bytes(), field.data, field.count * field.width);
  } else {
    for (std::size_t i = 0; i < field.count; ++i)
      std::memcpy(tensor.mutable_bytes() + i * field.width, field.data + i * field.stride, field.width);
  }
  if (is_unpacked) {
    for (std::size_t i = 0; i < field.count; ++i) tensor.mutable_data<std::uint8_t>()[i] &= 0x3f;
  } else {
    decode_in_place(tensor);
  }
  return tensor;
}

Tensor TensorReader::take(proto::SparseTensorProto& proto) {
  const Shape shape = budget_.checked_shape(span_of(proto.dims()));
  const Tensor values = take(*proto.mutable_values());
  const std::int64_t count = values.count();
  const Tensor indices = count > 0 ? take(*proto.mutable_indices()) : Tensor::zeros(DataType::int64, {0});
  if (count == 0) proto.clear_indices();
  proto.clear_dims();
  if (values.rank() != 1 || !is_index_type(indices.type()) ||
      (indices.shape() != Shape{count} && indices.shape() != Shape{count, std::ssize(shape)}))
    fail(ErrorCode::invalid_model, "the sparse values ", values, " do not fit the indices ", indices);
  // Every index is checked before the dense tensor is allocated.
  for (std::int64_t i = 0; i < count; ++i) sparse_position(indices, i, shape);
  Tensor dense = budget_.allocate_zeros(values.type(), shape);
  const auto size = static_cast<std::int64_t>(element_size(dense.type()));
  for (std::int64_t i = 0; i < count; ++i)
    std::copy_n(values.bytes() + i * size, size, dense.mutable_bytes() + sparse_position(indices, i, shape) * size);
  return {dense.type(), shape, dense.bytes(),
          std::shared_ptr<const void>(dense.bytes(), SparseForm{values, indices, dense})};
}

void TensorReader::embed(TensorProto& proto) {
  if (proto.data_location() != TensorProto::EXTERNAL) return;
  proto.clear_raw_data();
  const Tensor tensor = take(proto);
  proto.set_data_type(static_cast<std::int32_t>(tensor.type()));
  proto.mutable_dims()->Assign(tensor.shape().begin(), tensor.shape().end());
  proto.set_raw_data(is_packed(tensor.type()) ? pack(tensor) : std::string(tensor.data<char>(), tensor.byte_size()));
}

void TensorWriter::write(const SparseForm& form, proto::SparseTensorProto& proto) {
  proto.mutable_dims()->Assign(form.dense.shape().begin(), form.dense.shape().end());
  write(form.values, *proto.mutable_values(), least_external_sparse_bytes);
  write(form.indices, *proto.mutable_indices(), least_external_sparse_bytes);
}

void TensorWriter::write(const Tensor& tensor, TensorProto& proto) { write(tensor, proto, least_external_bytes); }

void TensorWriter::write(const Tensor& tensor, TensorProto& proto, std::size_t least_external) {
  if (!tensor) fail(ErrorCode::invalid_argument, "cannot write a tensor that has no type");
  proto.set_data_type(static_cast<std::int32_t>(tensor.type()));
  proto.mutable_dims()->Assign(tensor.shape().begin(), tensor.shape().end());
  if (tensor.type() == DataType::string) {
    for (const std::string_view text : tensor.values<std::string_view>()) proto.add_string_data(std::string(text));
    return;
  }
  const std::string_view bytes =
      is_packed(tensor.type()) ? file_.keep(pack(tensor)) : std::string_view(tensor.data<char>(), tensor.byte_size());
  if (!data_ || bytes.size() < least_external) {
    proto.set_raw_data(file_.add_payload(bytes));
    return;
  }
  // Any engine can map a tensor that starts on a page.
  static constexpr char padding[4096] = {};
  const std::size_t alignment = bytes.size() >= large_tensor_bytes ? sizeof padding : 64;
  data_->append({padding, (alignment - data_->size() % alignment) % alignment});
  const auto describe = [&](const char* key, const std::string& value) {
    proto::StringStringEntryProto& entry = *proto.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  };
  describe("location", location_);
  describe("offset", std::to_string(data_->size()));
  describe("length", std::to_string(bytes.size()));
  proto.set_data_location(TensorProto::EXTERNAL);
  data_->append(bytes);
}

}  // namespace isonnx::io
