#include "lib/io/attribute_proto.hpp"

#include <algorithm>
#include <functional>

#include "lib/io/descriptions.hpp"

namespace isonnx::io {
namespace {

using Proto = proto::AttributeProto;

template <class Vector, class Field>
Vector take_list(Field& field) {
  Vector list(field.begin(), field.end());
  field.Clear();
  return list;
}

template <class Field>
std::vector<Tensor> take_tensors(Field& field, TensorReader& tensors) {
  std::vector<Tensor> list;
  for (auto& each : field) list.push_back(tensors.take(each));
  return list;
}

Attribute::Content take_content(Proto& proto, TensorReader& tensors) {
  if (!proto.ref_attr_name().empty()) return AttributeReference{proto.ref_attr_name(), proto.type()};
  switch (type_of(proto)) {
    case Proto::INT: return std::int64_t{proto.i()};
    case Proto::FLOAT: return proto.f();
    case Proto::STRING: return proto.s();
    case Proto::TENSOR: return tensors.take(*proto.mutable_t());
    case Proto::SPARSE_TENSOR: return tensors.take(*proto.mutable_sparse_tensor());
    case Proto::TYPE_PROTO: return take_type(*proto.mutable_tp());
    case Proto::INTS: return take_list<Attribute::Ints>(*proto.mutable_ints());
    case Proto::FLOATS: return take_list<Attribute::Floats>(*proto.mutable_floats());
    case Proto::STRINGS: return take_list<Attribute::Strings>(*proto.mutable_strings());
    case Proto::TENSORS: return take_tensors(*proto.mutable_tensors(), tensors);
    case Proto::SPARSE_TENSORS: return take_tensors(*proto.mutable_sparse_tensors(), tensors);
    case Proto::TYPE_PROTOS: {
      std::vector<ValueType> types;
      for (proto::TypeProto& each : *proto.mutable_type_protos()) types.push_back(take_type(each));
      return types;
    }
    case Proto::GRAPHS:
      if (proto.graphs_size() == 0) return std::vector<Tensor>();
      [[fallthrough]];
    default: fail(ErrorCode::unsupported, "a graph is not supported as an attribute's default");
  }
}

// Each call writes one kind of content, and returns its type.
struct ContentWriter {
  Proto::AttributeType operator()(std::int64_t value) const {
    proto.set_i(value);
    return Proto::INT;
  }
  Proto::AttributeType operator()(float value) const {
    proto.set_f(value);
    return Proto::FLOAT;
  }
  Proto::AttributeType operator()(const std::string& value) const {
    proto.set_s(value);
    return Proto::STRING;
  }
  Proto::AttributeType operator()(const Tensor& value) const {
    if (const SparseForm* form = sparse_form(value)) {
      tensors.write(*form, *proto.mutable_sparse_tensor());
      return Proto::SPARSE_TENSOR;
    }
    tensors.write(value, *proto.mutable_t());
    return Proto::TENSOR;
  }
  Proto::AttributeType operator()(const ValueType& value) const {
    write_type(value, *proto.mutable_tp());
    return Proto::TYPE_PROTO;
  }
  Proto::AttributeType operator()(const Attribute::Ints& values) const {
    proto.mutable_ints()->Assign(values.begin(), values.end());
    return Proto::INTS;
  }
  Proto::AttributeType operator()(const Attribute::Floats& values) const {
    proto.mutable_floats()->Assign(values.begin(), values.end());
    return Proto::FLOATS;
  }
  Proto::AttributeType operator()(const Attribute::Strings& values) const {
    for (const std::string& value : values) proto.add_strings(value);
    return Proto::STRINGS;
  }
  Proto::AttributeType operator()(const std::vector<Tensor>& values) const {
    // The opaque fields have brought the type of an empty list.
    if (values.empty() && proto.has_type()) return proto.type();
    if (!values.empty() && std::ranges::all_of(values, sparse_form)) {
      write_list(values, *proto.mutable_sparse_tensors(), [](const Tensor& each) { return *sparse_form(each); });
      return Proto::SPARSE_TENSORS;
    }
    write_list(values, *proto.mutable_tensors(), std::identity());
    return Proto::TENSORS;
  }
  Proto::AttributeType operator()(const std::vector<ValueType>& values) const {
    for (const ValueType& value : values) write_type(value, *proto.add_type_protos());
    return Proto::TYPE_PROTOS;
  }
  Proto::AttributeType operator()(const AttributeReference& reference) const {
    proto.set_ref_attr_name(reference.name);
    return Proto::AttributeType_IsValid(reference.type) ? static_cast<Proto::AttributeType>(reference.type)
                                                        : Proto::UNDEFINED;
  }

  // The opaque fields have brought the names of the tensors that were loaded.
  template <class Field, class Form>
  void write_list(const std::vector<Tensor>& values, Field& field, Form form_of) const {
    if (field.size() != std::ssize(values)) field.Clear();
    for (int i = 0; const Tensor& value : values) {
      tensors.write(form_of(value), i < field.size() ? field[i] : *field.Add());
      ++i;
    }
  }

  Proto& proto;
  TensorWriter& tensors;
};

}  // namespace

Proto::AttributeType type_of(const Proto& proto) {
  const std::pair<bool, Proto::AttributeType> fields[] = {{proto.i() != 0, Proto::INT},
                                                          {proto.f() != 0, Proto::FLOAT},
                                                          {!proto.s().empty(), Proto::STRING},
                                                          {proto.has_t(), Proto::TENSOR},
                                                          {proto.has_g(), Proto::GRAPH},
                                                          {proto.has_sparse_tensor(), Proto::SPARSE_TENSOR},
                                                          {proto.has_tp(), Proto::TYPE_PROTO},
                                                          {proto.ints_size() > 0, Proto::INTS},
                                                          {proto.floats_size() > 0, Proto::FLOATS},
                                                          {proto.strings_size() > 0, Proto::STRINGS},
                                                          {proto.tensors_size() > 0, Proto::TENSORS},
                                                          {proto.graphs_size() > 0, Proto::GRAPHS},
                                                          {proto.sparse_tensors_size() > 0, Proto::SPARSE_TENSORS},
                                                          {proto.type_protos_size() > 0, Proto::TYPE_PROTOS}};
  Proto::AttributeType type = proto.type();
  for (const auto& [is_set, field] : fields) {
    if (is_set && type == Proto::UNDEFINED) type = field;
    if (is_set && type != field)
      fail(ErrorCode::invalid_model, "its type is ", Proto::AttributeType_Name(type), ", but it holds ",
           Proto::AttributeType_Name(field));
  }
  if (type != Proto::UNDEFINED) return type;
  if (proto.has_i()) return Proto::INT;
  if (proto.has_f()) return Proto::FLOAT;
  if (proto.has_s()) return Proto::STRING;
  fail(ErrorCode::invalid_model, "it has neither a type nor a value");
}

Attribute take_attribute(Proto& proto, TensorReader& tensors) {
  Attribute attribute(proto.name(), take_content(proto, tensors));
  if (std::holds_alternative<AttributeReference>(attribute.content)) {
    attribute.annotations.doc_string = proto.doc_string();
    return attribute;
  }
  proto.clear_name();
  const auto* list = std::get_if<std::vector<Tensor>>(&attribute.content);
  if (!list || !list->empty()) proto.clear_type();
  proto.clear_ref_attr_name();
  proto.clear_i();
  proto.clear_f();
  proto.clear_s();
  proto.clear_tp();
  proto.clear_type_protos();
  attribute.annotations = take_annotations(proto);
  return attribute;
}

void write_attribute(const Attribute& attribute, Proto& proto, TensorWriter& tensors) {
  write_annotations(attribute.annotations, proto);
  proto.set_name(attribute.name);
  proto.set_type(std::visit(ContentWriter{proto, tensors}, attribute.content));
  if (proto.type() != Proto::TENSOR) proto.clear_t();
  if (proto.type() != Proto::SPARSE_TENSOR) proto.clear_sparse_tensor();
  if (proto.type() != Proto::TENSORS) proto.clear_tensors();
  if (proto.type() != Proto::SPARSE_TENSORS) proto.clear_sparse_tensors();
}

}  // namespace isonnx::io
