#include "lib/io/wire.hpp"

#include <isonnx/detail/wire_field.hpp>
#include <limits>
#include <optional>

namespace isonnx::io {
namespace {

using detail::parse_field;
using detail::take_varint;
using Field = detail::WireField;

constexpr std::uint64_t raw_data_field = 9;
constexpr std::size_t longest_header = 20;

std::optional<Message> child_of(Message parent, std::uint64_t field) {
  using enum Message;
  struct Edge {
    Message parent;
    std::uint64_t field;
    Message child;
  };
  static constexpr Edge edges[] = {
      {node, 5, attribute},      {graph, 1, node},           {graph, 5, tensor},      {graph, 11, value_info},
      {graph, 12, value_info},   {graph, 13, value_info},    {graph, 15, sparse},     {attribute, 5, tensor},
      {attribute, 6, graph},     {attribute, 10, tensor},    {attribute, 11, graph},  {attribute, 14, type},
      {attribute, 15, type},     {attribute, 22, sparse},    {attribute, 23, sparse}, {value_info, 2, type},
      {type, 4, type_holder},    {type, 9, type_holder},     {type, 5, map_type},     {type_holder, 1, type},
      {map_type, 2, type},       {model, 7, graph},          {model, 25, function},   {function, 7, node},
      {function, 11, attribute}, {function, 12, value_info}, {sparse, 1, tensor},     {sparse, 2, tensor},
      {sequence, 3, tensor},     {optional, 3, tensor},      {optional, 5, sequence}, {sequence, 6, map},
      {map, 5, sequence}};
  for (const Edge& edge : edges)
    if (edge.parent == parent && edge.field == field) return edge.child;
  return std::nullopt;
}

std::string encode_varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

bool is_payload(const Field& field, Message parent) {
  return field.is_delimited && parent == Message::tensor && field.number == raw_data_field;
}

std::optional<Message> message_in(const Field& field, Message parent) {
  return field.is_delimited ? child_of(parent, field.number) : std::nullopt;
}

class SkeletonReader {
 public:
  SkeletonReader(Source& source, const Limits& limits)
      : source_(source), nesting_(limits.nesting), deepest_(deepest_message(limits)), budget_(memory_budget(limits)) {}

  void read(std::uint64_t offset, std::uint64_t end, Message kind, int depth) {
    if (depth > deepest_)
      fail(ErrorCode::limit_exceeded, "subgraphs or types are nested too deep; the limit is ", nesting_, " levels");
    while (offset < end) {
      const Field field = field_at(offset, end);
      const std::uint64_t body = offset + field.header_size;
      if (is_payload(field, kind)) {
        const Extent extent{body, field.body_size};
        copy(offset, field.tag_size);
        skeleton += static_cast<char>(sizeof extent);
        skeleton.append(reinterpret_cast<const char*>(&extent), sizeof extent);
      } else if (const std::optional<Message> child = message_in(field, kind)) {
        copy(offset, field.tag_size);
        const std::size_t length_at = skeleton.size();
        skeleton.append(length_size, '\0');
        read(body, body + field.body_size, *child, depth + 1);
        fill_in_length(length_at);
      } else {
        copy(offset, field.header_size + field.body_size);
      }
      offset = body + field.body_size;
    }
  }

  std::string skeleton;

 private:
  // A length is known only after its message, so each is padded to the most bytes that protobuf takes.
  static constexpr std::size_t length_size = 5;
  static constexpr std::size_t longest_skeleton = std::numeric_limits<int>::max() - 64;

  Field field_at(std::uint64_t offset, std::uint64_t end) {
    const std::optional<Field> field =
        parse_field(source_.peek(offset, std::min<std::uint64_t>(longest_header, end - offset)));
    if (!field)
      fail(ErrorCode::invalid_model, "the file is damaged, or not an ONNX file: malformed protobuf at byte ", offset);
    const std::uint64_t left = end - offset - field->header_size;
    if (field->body_size <= left) return *field;
    fail(ErrorCode::invalid_model, "the file is truncated, damaged, or not an ONNX file: the field at byte ", offset,
         " claims ", field->body_size, " bytes, and ", left, " are left. If it was downloaded, download it again");
  }

  void copy(std::uint64_t offset, std::uint64_t count) {
    const std::size_t at = skeleton.size();
    if (at + count > std::min(longest_skeleton, budget_))
      fail(ErrorCode::limit_exceeded, "apart from its raw tensor data, the file holds more than the limit of ",
           std::min(longest_skeleton, budget_), " bytes");
    skeleton.resize(at + count);
    source_.read(offset, count, skeleton.data() + at);
  }

  void fill_in_length(std::size_t at) {
    const std::size_t length = skeleton.size() - at - length_size;
    for (std::size_t i = 0; i < length_size; ++i)
      skeleton[at + i] = static_cast<char>((length >> (7 * i) & 0x7f) | (i + 1 < length_size ? 0x80 : 0));
  }

  Source& source_;
  std::size_t nesting_;
  int deepest_;
  std::size_t budget_;
};

}  // namespace

// A subgraph lies three messages below its parent. The rest is room for types and tensors.
int deepest_message(const Limits& limits) {
  return 3 * static_cast<int>(std::min<std::size_t>(limits.nesting, 1000)) + 32;
}

std::string read_skeleton(Source& source, Message root, const Limits& limits) {
  SkeletonReader reader(source, limits);
  reader.read(0, source.size(), root, 0);
  return std::move(reader.skeleton);
}

std::string Pieces::add_payload(std::string_view bytes) {
  payloads_.push_back(bytes);
  return encode_varint(payloads_.size() - 1);
}

void Pieces::append(std::string_view bytes) {
  list_.push_back(bytes);
  size_ += bytes.size();
}

void Pieces::append_skeleton(std::string skeleton, Message root) { splice(keep(std::move(skeleton)), root); }

// Appends one message. Returns whether it held a payload.
bool Pieces::splice(std::string_view message, Message kind) {
  std::size_t done = 0;
  for (std::size_t offset = 0; offset < message.size();) {
    const std::optional<Field> field = parse_field(message.substr(offset));
    if (!field || field->body_size > message.size() - offset - field->header_size)
      fail(ErrorCode::invalid_model, "an annotation holds fields that cannot be written");
    const std::size_t length_at = offset + field->tag_size;
    std::string_view body = message.substr(offset + field->header_size, field->body_size);
    offset += field->header_size + field->body_size;
    const std::optional<Message> child = message_in(*field, kind);
    if (!child && !is_payload(*field, kind)) continue;

    const std::size_t first_piece = list_.size();
    const std::uint64_t size_before = size_;
    append(message.substr(done, length_at - done));
    append({});
    const std::uint64_t body_start = size_;
    if (!child) {
      std::uint64_t index = 0;
      if (!take_varint(body, index) || index >= payloads_.size())
        fail(ErrorCode::invalid_model, "an annotation holds tensor data");
      append(payloads_[index]);
    } else if (!splice(body, *child)) {
      list_.resize(first_piece);
      size_ = size_before;
      continue;
    }
    list_[first_piece + 1] = keep(encode_varint(size_ - body_start));
    size_ += list_[first_piece + 1].size();
    done = offset;
  }
  append(message.substr(done));
  return done > 0;
}

}  // namespace isonnx::io
