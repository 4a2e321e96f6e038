#pragma once

#include <isonnx/operator.hpp>

#include "kernels/integer_product.hpp"
#include "kernels/window.hpp"

namespace isonnx::ops {

/// What to XOR the bytes of a uint8 or int8 tensor with to make them unsigned. That adds 128 to a signed value, which
/// changes no difference from a zero point that gets the same.
constexpr std::uint8_t unsigned_flip(DataType type) { return type == DataType::int8 ? 0x80 : 0; }

/// How a patch divides into runs of contiguous bytes.
struct Segments {
  /// The taps along the last axis that make one segment.
  std::int64_t taps = 1;
  std::int64_t size = 0;
  /// Whether a kernel reads a little past a segment's end.
  bool are_overread = false;
};

/// The windows of a channels-last uint8 or int8 image, as rows of unsigned bytes. A matrix is an image without spatial
/// axes. The image is copied only to pad it, to flip it or to leave room after it.
class Patches {
 public:
  /// `padding` is an unsigned byte. The window must have outputs.
  Patches(Host& host, const Tensor& image, const kernels::Window& window, const Segments& segments,
          std::uint8_t padding);

  std::int64_t rows() const { return rows_; }

  /// `count` rows from `first` on. The result refers to `offsets`, which must have room for that many.
  kernels::ByteRows locate(std::int64_t first, std::int64_t count, std::int64_t* offsets) const;

 private:
  Tensor bytes_;
  Tensor segment_offsets_;
  std::int64_t segment_size_;
  /// The batch and the output's spatial axes, and the bytes from one patch to the next along each.
  Shape positions_;
  Shape steps_;
  std::int64_t rows_;
};

}  // namespace isonnx::ops
