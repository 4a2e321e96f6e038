#pragma once

// The block formats of GGUF files, as DequantizePacked names them.

#include <cstdint>
#include <string_view>

namespace isonnx::ops {

struct GgufFormat {
  std::string_view name;
  /// The elements of a block, and the bytes that it takes.
  std::int64_t elements;
  std::int64_t bytes;
  /// The value of one element of a block. Null for the formats whose codes index a large codebook.
  float (*element)(const std::uint8_t* block, int index);
};

/// Null if there is no such format.
const GgufFormat* find_gguf_format(std::string_view name);

}  // namespace isonnx::ops
