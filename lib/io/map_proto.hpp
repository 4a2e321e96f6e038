#pragma once

// Maps in ONNX's data files, where each value is a tensor of its own.

#include <isonnx/io.hpp>

#include "lib/io/tensor_proto.hpp"

namespace isonnx::io {

/// Whether `type` is a map or a sequence of maps.
bool holds_maps(const ValueType& type);

/// Reads a MapProto or a SequenceProto of them, whichever `declared` names. All maps must have the same keys.
NamedDatum read_maps(Source& source, TensorReader& reader, const ValueType& declared, const Limits& limits);

/// The reverse.
void write_maps(const std::string& name, const Maps& maps, Pieces& file);

}  // namespace isonnx::io
