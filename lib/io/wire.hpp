#pragma once

// Protobuf never sees the bytes of a tensor. A file is cut into a skeleton, which protobuf parses, and payloads, which
// go straight between the file and their tensors. So no weight is ever held twice.

#include <deque>
#include <string>
#include <vector>

#include "lib/io/source.hpp"

namespace isonnx::io {

/// The messages of ONNX's format that can hold tensors or hold themselves.
enum class Message {
  model,
  function,
  graph,
  node,
  attribute,
  value_info,
  type,
  type_holder,
  map_type,
  sparse,
  tensor,
  sequence,
  map,
  optional
};

/// In a skeleton that was read, the bytes of one of these stand in every `raw_data`.
struct Extent {
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
};

/// How deep messages may nest where subgraphs nest as deep as `limits` allow.
int deepest_message(const Limits& limits);

/// The message in `source`, with an `Extent` for each payload. Throws if it is cut off, damaged or nested too deep.
std::string read_skeleton(Source& source, Message root, const Limits& limits);

/// A file as a list of pieces, most of which lie in memory that others own.
class Pieces {
 public:
  /// Notes a payload. Returns what stands for it as `raw_data` in the skeleton.
  std::string add_payload(std::string_view bytes);
  /// Keeps `text` alive as long as this object.
  std::string_view keep(std::string text) { return texts_.emplace_back(std::move(text)); }
  /// Appends a skeleton, with its payloads put in.
  void append_skeleton(std::string skeleton, Message root);
  /// Appends bytes that outlive this object.
  void append(std::string_view bytes);

  std::span<const std::string_view> list() const { return list_; }
  std::uint64_t size() const { return size_; }

 private:
  bool splice(std::string_view message, Message kind);

  std::vector<std::string_view> payloads_;
  std::deque<std::string> texts_;
  std::vector<std::string_view> list_;
  std::uint64_t size_ = 0;
};

}  // namespace isonnx::io
