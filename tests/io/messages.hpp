#pragma once

// ONNX messages encoded field by field, so that the tests depend neither on the saver nor on protobuf.

#include <string>
#include <vector>

#include "tests/io/files.hpp"

namespace isonnx::test::wire {

using Text = std::string;
using Texts = std::vector<std::string>;

inline Text varint(std::uint64_t value) {
  return value < 128 ? Text(1, static_cast<char>(value)) : static_cast<char>(value | 128) + varint(value >> 7);
}
inline Text number(int field, std::int64_t value) { return varint(field << 3) + varint(value); }
inline Text text(int field, const Text& value) { return varint(field << 3 | 2) + varint(value.size()) + value; }
inline Text texts(int field, const Texts& values) {
  Text all;
  for (const Text& value : values) all += text(field, value);
  return all;
}
inline Text entry(int field, const Text& key, const Text& value) { return text(field, text(1, key) + text(2, value)); }

/// A TensorProto without its data.
inline Text tensor(const Text& name, DataType type, const Shape& dims) {
  Text all;
  for (const std::int64_t dim : dims) all += number(1, dim);
  return all + number(2, static_cast<int>(type)) + text(8, name);
}
inline Text raw_data(const Text& bytes) { return text(9, bytes); }
inline Text external(const Text& location, const Text& offset = "0") {
  return entry(13, "location", location) + entry(13, "offset", offset) + number(14, 1);
}

// Fields of a GraphProto.
inline Text node(const Text& op_type, const Texts& inputs, const Texts& outputs, const Text& more = "") {
  return text(1, texts(1, inputs) + texts(2, outputs) + text(4, op_type) + more);
}
inline Text initializer(const Text& message) { return text(5, message); }
inline Text input(const Text& name) { return text(11, text(1, name) + text(2, text(1, number(1, 1)))); }
inline Text output(const Text& name) { return text(12, text(1, name)); }

// Fields of a NodeProto.
inline Text attribute(const Text& name, int type, const Text& value) {
  return text(5, text(1, name) + value + number(20, type));
}
inline Text subgraph(const Text& name, const Text& graph) { return attribute(name, 5, text(6, graph)); }

inline Text opset(const Text& domain, int version) { return text(8, text(1, domain) + number(2, version)); }
inline Text model(const Text& graph, int ir_version = 10) {
  return number(1, ir_version) + text(7, graph) + opset("", 18);
}

/// A model that returns its initializer "w".
inline Text weight_model(const Text& weight) { return model(initializer(weight) + output("w")); }

inline Model parse(const Text& bytes, const LoadOptions& options = {}) { return load(bytes_of(bytes), options); }

}  // namespace isonnx::test::wire
