#include "kernels/product/patches.hpp"

#include <algorithm>
#include <cstring>

#include "kernels/movement/odometer.hpp"
#include "kernels/product/format_quads.hpp"

namespace isonnx::kernels {
namespace {

using std::size_t;

constexpr int64_t overread_room = 64;

Shape padded_shape(const Shape& image, const Window& window) {
  Shape shape = image;
  for (size_t axis = 0; axis < window.rank(); ++axis) {
    using Wide = __int128;
    const Wide reach = Wide{window.output[axis] - 1} * window.strides[axis] +
                       Wide{window.kernel[axis] - 1} * window.dilations[axis] + 1;
    const Wide size = std::max(reach, Wide{window.input[axis]} + window.pads_begin[axis]);
    if (size > INT64_MAX) fail(ErrorCode::limit_exceeded, "spatial axis ", axis, " is too long with its padding");
    shape[axis + 1] = static_cast<int64_t>(size);
  }
  return shape;
}

// A line is the last spatial axis with its channels.
Tensor padded_copy(const Device& device, Allocate allocate, const Tensor& image, const Shape& shape,
                   const Window& window, std::uint8_t padding) {
  Tensor copy = allocate(DataType::uint8, {std::min(shape.count(), INT64_MAX - overread_room) + overread_room});
  std::uint8_t* target = copy.mutable_data<std::uint8_t>();
  std::memset(target + shape.count(), 0, overread_room);
  if (shape.count() == 0) return copy;
  const size_t line_axis = std::max<size_t>(window.rank(), 1);
  const Shape lines = shape.slice(0, line_axis);
  const int64_t line_size = shape.count(line_axis, shape.size());
  const int64_t real_size = image.shape().count(line_axis, shape.size());
  const int64_t margin = window.rank() > 0 ? window.pads_begin.back() * shape.back() : 0;
  const auto copy_flipped = device.kernels<QuantizationKernels>().copy_flipped;
  device.parallel_for(lines.count(), 20 + line_size / 16, [&](int64_t begin, int64_t end) {
    Odometer at(lines, begin);
    for (std::uint8_t* line = target + begin * line_size; line < target + end * line_size; line += line_size) {
      int64_t source = at[0];
      for (size_t axis = 1; source >= 0 && axis < line_axis; ++axis) {
        const int64_t position = at[axis] - window.pads_begin[axis - 1];
        source = position >= 0 && position < image.shape()[axis] ? source * image.shape()[axis] + position : -1;
      }
      at.advance();
      const int64_t real = source >= 0 ? real_size : 0;
      std::fill_n(line, margin, padding);
      if (real > 0)
        copy_flipped(image.data<std::uint8_t>() + source * real, real, unsigned_flip(image.type()), line + margin);
      std::fill(line + margin + real, line + line_size, padding);
    }
  });
  return copy;
}

Tensor as_shorts(const Device& device, Allocate allocate, const Tensor& bytes) {
  Tensor shorts = allocate(DataType::uint8, {bytes.count(), 2});
  device.parallel_for(divide_up(bytes.count(), 64), 8, [&](int64_t begin, int64_t end) {
    const auto* const source = bytes.data<std::uint8_t>();
    std::copy(source + 64 * begin, source + std::min(64 * end, bytes.count()),
              reinterpret_cast<std::uint16_t*>(shorts.mutable_bytes()) + 64 * begin);
  });
  return shorts;
}

}  // namespace

Patches::Patches(const Device& device, Allocate allocate, const Tensor& image, const Window& window,
                 const Segments& segments, std::uint8_t padding)
    : segment_size_(segments.size) {
  Shape shape = padded_shape(image.shape(), window);
  const bool needs_copy = shape != image.shape() || segments.are_overread || unsigned_flip(image.type()) != 0;
  bytes_ = needs_copy ? padded_copy(device, allocate, image, shape, window, padding) : image;
  if (segments.are_shorts) {
    bytes_ = as_shorts(device, allocate, bytes_);
    shape.back() *= 2;
  }

  // A stride or a dilation that is never taken may be too large to multiply.
  const Shape strides = shape.strides();
  Shape taps = window.kernel;
  Shape tap_steps;
  positions_ = {shape[0]};
  steps_ = {strides[0]};
  for (size_t axis = 0; axis < window.rank(); ++axis) {
    positions_.push_back(window.output[axis]);
    steps_.push_back(window.output[axis] > 1 ? window.strides[axis] * strides[axis + 1] : 0);
    tap_steps.push_back(taps[axis] > 1 ? window.dilations[axis] * strides[axis + 1] : 0);
  }
  rows_ = positions_.count();
  // Lines that follow each other without a gap, as those of a 1x1 window do, are one.
  while (shape.back() > 0 && window.kernel.count() == 1 && positions_.size() > 1 &&
         steps_[steps_.size() - 2] == positions_.back() * steps_.back()) {
    const size_t outer = positions_.size() - 2;
    positions_[outer] *= positions_.back();
    steps_[outer] = steps_.back();
    positions_.pop_back();
    steps_.pop_back();
  }
  line_length_ = positions_.back();
  positions_.pop_back();
  if (!taps.empty() && segments.taps == 1 && window.dilations.back() == 1 && window.strides.back() < taps.back())
    lines_ = {taps.back(), window.strides.back(), shape.back(), line_length_};

  if (!taps.empty()) taps.back() /= segments.taps;
  segment_offsets_ = allocate(DataType::int64, {shape.back() > 0 ? taps.count() : 0});
  Odometer tap(taps, 0);
  for (int64_t i = 0; i < segment_offsets_.count(); ++i, tap.advance())
    segment_offsets_.mutable_data<int64_t>()[i] = tap.offset(tap_steps);
}

ByteRows Patches::locate(int64_t first, int64_t count, int64_t* offsets) const {
  Odometer line(positions_, first / line_length_);
  for (int64_t done = 0, x = first % line_length_; done < count; x = 0, line.advance()) {
    const int64_t run = std::min(count - done, line_length_ - x);
    const int64_t step = steps_.back();
    int64_t offset = line.offset(steps_) + x * step;
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < run; ++i, offset += step) offsets[done + i] = offset;
    done += run;
  }
  ByteRows rows = {bytes_.data<std::uint8_t>(), offsets,       segment_offsets_.data<int64_t>(),
                   segment_offsets_.count(),    segment_size_, lines_};
  rows.lines.windows_before = first;
  return rows;
}

}  // namespace isonnx::kernels
