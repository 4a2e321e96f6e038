#include "lib/io/descriptions.hpp"

namespace isonnx::io {
namespace {

using Kind = ValueType::Kind;
using proto::TypeProto;

template <class TensorType>
ValueType read_tensor_type(Kind kind, const TensorType& proto) {
  ValueType type{.kind = kind, .type = static_cast<DataType>(proto.elem_type())};
  if (!proto.has_shape()) return type;
  std::vector<DeclaredDim>& dims = type.shape.emplace();
  dims.reserve(static_cast<std::size_t>(proto.shape().dim_size()));
  for (const auto& stored : proto.shape().dim()) {
    DeclaredDim& dim = dims.emplace_back(stored.dim_param());
    if (stored.has_dim_value()) dim.size = stored.dim_value();
    dim.denotation = stored.denotation();
  }
  return type;
}

template <class TensorType>
void write_tensor_type(const ValueType& type, TensorType& proto) {
  proto.set_elem_type(static_cast<std::int32_t>(type.type));
  if (!type.shape) return;
  proto::TensorShapeProto& shape = *proto.mutable_shape();
  for (const DeclaredDim& dim : *type.shape) {
    auto& stored = *shape.add_dim();
    if (!dim.name.empty()) stored.set_dim_param(dim.name);
    if (dim.size) stored.set_dim_value(*dim.size);
    if (!dim.denotation.empty()) stored.set_denotation(dim.denotation);
  }
}

ValueType take_value(TypeProto& proto) {
  switch (proto.value_case()) {
    case TypeProto::kTensorType: return read_tensor_type(Kind::tensor, proto.tensor_type());
    case TypeProto::kSparseTensorType: return read_tensor_type(Kind::sparse_tensor, proto.sparse_tensor_type());
    case TypeProto::kSequenceType:
      return ValueType::sequence(take_type(*proto.mutable_sequence_type()->mutable_elem_type()));
    case TypeProto::kOptionalType:
      return ValueType::optional(take_type(*proto.mutable_optional_type()->mutable_elem_type()));
    case TypeProto::kMapType:
      return {.kind = Kind::map,
              .type = static_cast<DataType>(proto.map_type().key_type()),
              .element = std::make_shared<const ValueType>(take_type(*proto.mutable_map_type()->mutable_value_type()))};
    case TypeProto::kOpaqueType: return {.kind = Kind::opaque};
    default: return {};
  }
}

}  // namespace

ValueType take_type(TypeProto& proto) {
  ValueType type = take_value(proto);
  type.denotation = proto.denotation();
  proto.clear_denotation();
  if (type.kind != Kind::opaque) proto.clear_value();
  type.opaque = proto.SerializeAsString();
  return type;
}

void write_type(const ValueType& type, TypeProto& proto) {
  static const ValueType unknown;
  const ValueType& element = type.element ? *type.element : unknown;
  write_opaque(type.opaque, proto);
  if (!type.denotation.empty()) proto.set_denotation(type.denotation);
  switch (type.kind) {
    case Kind::tensor: write_tensor_type(type, *proto.mutable_tensor_type()); break;
    case Kind::sparse_tensor: write_tensor_type(type, *proto.mutable_sparse_tensor_type()); break;
    case Kind::sequence: write_type(element, *proto.mutable_sequence_type()->mutable_elem_type()); break;
    case Kind::optional: write_type(element, *proto.mutable_optional_type()->mutable_elem_type()); break;
    case Kind::map:
      proto.mutable_map_type()->set_key_type(static_cast<std::int32_t>(type.type));
      write_type(element, *proto.mutable_map_type()->mutable_value_type());
      break;
    default: break;
  }
}

void write_opaque(const std::string& opaque, google::protobuf::MessageLite& proto) {
  if (!opaque.empty() && !proto.MergeFromString(opaque))
    fail(ErrorCode::invalid_model, "an annotation's opaque fields are not in protobuf's encoding");
}

}  // namespace isonnx::io
