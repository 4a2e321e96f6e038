#pragma once

#include <isonnx/attribute.hpp>

#include "lib/io/tensor_proto.hpp"

namespace isonnx::io {

/// The attribute's type: as declared, or in the oldest files, by the field that is set. Throws if the two disagree.
proto::AttributeProto::AttributeType type_of(const proto::AttributeProto& proto);

/// Reads any attribute but one that holds a graph. An empty list of graphs becomes an empty list of tensors, which
/// is written back as it was.
Attribute take_attribute(proto::AttributeProto& proto, TensorReader& tensors);

/// Writes an attribute with its annotations.
void write_attribute(const Attribute& attribute, proto::AttributeProto& proto, TensorWriter& tensors);

}  // namespace isonnx::io
