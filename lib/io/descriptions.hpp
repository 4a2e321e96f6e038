#pragma once

// Types and annotations, to and from their messages. Reading takes out of a message the fields that the IR models, so
// that what is left of it can be kept as `opaque`.

#include <isonnx_model.pb.h>

#include <isonnx/error.hpp>
#include <isonnx/value_type.hpp>

namespace isonnx::io {

/// The key in a node's metadata that holds `Node::id`, where the name of its first output does not give it.
inline constexpr std::string_view node_id_key = "isonnx.random_id";

/// Takes all of `proto`.
ValueType take_type(proto::TypeProto& proto);
void write_type(const ValueType& type, proto::TypeProto& proto);

/// Takes all that is left in `proto`.
template <class Proto>
Annotations take_annotations(Proto& proto) {
  Annotations annotations{.doc_string = proto.doc_string()};
  proto.clear_doc_string();
  if constexpr (requires { proto.metadata_props(); }) {
    for (const auto& entry : proto.metadata_props()) annotations.metadata.emplace_back(entry.key(), entry.value());
    proto.clear_metadata_props();
  }
  annotations.opaque = proto.SerializeAsString();
  return annotations;
}

/// Adds the fields that `opaque` encodes.
void write_opaque(const std::string& opaque, google::protobuf::MessageLite& proto);

template <class Proto>
void write_annotations(const Annotations& annotations, Proto& proto) {
  write_opaque(annotations.opaque, proto);
  if (!annotations.doc_string.empty()) proto.set_doc_string(annotations.doc_string);
  if constexpr (requires { proto.metadata_props(); }) {
    for (const auto& [key, value] : annotations.metadata) {
      proto::StringStringEntryProto& entry = *proto.add_metadata_props();
      entry.set_key(key);
      entry.set_value(value);
    }
  }
}

/// Where the IR has one `Annotations` for two messages (a value and its initializer, a subgraph and its attribute),
/// what is left of the second rides in the opaque fields of the first, as its name. This returns those fields.
template <class Carrier>
std::string as_passenger(const google::protobuf::MessageLite& rest) {
  if (rest.ByteSizeLong() == 0) return {};
  Carrier carrier;
  carrier.set_name(rest.SerializeAsString());
  return carrier.SerializeAsString();
}

/// Moves such a passenger from a message whose annotations have just been written to the message that it came from.
template <class Carrier>
void drop_off_passenger(Carrier& carrier, google::protobuf::MessageLite& home) {
  write_opaque(carrier.name(), home);
  carrier.clear_name();
}

}  // namespace isonnx::io
