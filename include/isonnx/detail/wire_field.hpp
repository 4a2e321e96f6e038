#pragma once

// One field in protobuf's encoding, read without protobuf.

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace isonnx::detail {

inline bool take_varint(std::string_view& bytes, std::uint64_t& value) {
  value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<std::uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    value |= std::uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return true;
  }
  return false;
}

/// The start of a field. A varint's value counts as header.
struct WireField {
  std::uint64_t number = 0;
  bool is_delimited = false;
  std::size_t tag_size = 0;
  std::size_t header_size = 0;
  std::uint64_t body_size = 0;
};

/// The field that starts `bytes`, which need hold only its header. Nothing if that is malformed.
inline std::optional<WireField> parse_field(std::string_view bytes) {
  enum WireType { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };
  std::string_view rest = bytes;
  std::uint64_t tag = 0;
  if (!take_varint(rest, tag) || tag >> 3 == 0) return std::nullopt;
  WireField field{.number = tag >> 3, .is_delimited = (tag & 7) == delimited, .tag_size = bytes.size() - rest.size()};
  std::uint64_t value = 0;
  switch (tag & 7) {
    case fixed64: field.body_size = 8; break;
    case fixed32: field.body_size = 4; break;
    case varint:
    case delimited:
      if (!take_varint(rest, field.is_delimited ? field.body_size : value)) return std::nullopt;
      break;
    default: return std::nullopt;
  }
  field.header_size = bytes.size() - rest.size();
  return field;
}

/// The strings or messages that `message` holds under this field number.
inline std::vector<std::string_view> delimited_fields(std::string_view message, std::uint64_t number) {
  std::vector<std::string_view> bodies;
  while (const std::optional<WireField> field = parse_field(message)) {
    message.remove_prefix(field->header_size);
    if (field->body_size > message.size()) break;
    if (field->number == number && field->is_delimited) bodies.push_back(message.substr(0, field->body_size));
    message.remove_prefix(field->body_size);
  }
  return bodies;
}

}  // namespace isonnx::detail
