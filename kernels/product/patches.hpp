#pragma once

#include "kernels/conv/window.hpp"
#include "kernels/device.hpp"
#include "kernels/memory/allocate.hpp"
#include "kernels/product/integer_kernels.hpp"

namespace isonnx::kernels {

/// How a patch divides into runs of contiguous bytes.
struct Segments {
  /// The taps along the last axis that make one segment.
  int64_t taps = 1;
  int64_t size = 0;
  /// Whether a kernel reads a little past a segment's end.
  bool are_overread = false;
  /// Whether it reads each byte as an int16. `size` counts the bytes of those.
  bool are_shorts = false;
};

/// The windows of a channels-last uint8 or int8 image, as rows of unsigned bytes. A matrix is an image without spatial
/// axes. The image is copied only to pad it, to flip it, to widen it or to leave room after it.
class Patches {
 public:
  /// `padding` is an unsigned byte. The window must have outputs.
  Patches(const Device& device, Allocate allocate, const Tensor& image, const Window& window, const Segments& segments,
          std::uint8_t padding);

  int64_t rows() const { return rows_; }

  /// `count` rows from `first` on. The result refers to `offsets`, which must have room for that many.
  ByteRows locate(int64_t first, int64_t count, int64_t* offsets) const;

 private:
  Tensor bytes_;
  Tensor segment_offsets_;
  int64_t segment_size_;
  /// The batch and the output's spatial axes, with the last apart, and the bytes from one patch to the next along each.
  Shape positions_;
  int64_t line_length_;
  Shape steps_;
  int64_t rows_;
  ByteRows::Lines lines_;
};

}  // namespace isonnx::kernels
