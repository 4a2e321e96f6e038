#pragma once

#include <algorithm>

#include "kernels/conv/pool.hpp"
#include "kernels/conv/window.hpp"
#include "kernels/device.hpp"

namespace isonnx::kernels {

/// Lets a window slide along the rows of a plane in vectors. The input rows of a band of output rows are copied into a
/// slab with their padding, each split into the phases of the stride, so that every tap is a plain load. The padding
/// before a phase is the end of the one before it.
class PaddedBands {
 public:
  /// A band has a multiple of four rows, and its slab about `floats`.
  PaddedBands(const Device& device, const WindowAxis& height, const WindowAxis& width, float padding, int64_t floats)
      : copy_rows_(device.kernels<PoolKernels>().copy_rows),
        height_(height),
        width_(width),
        padding_(padding),
        row_size_(row_size_for(width)),
        band_(std::min(height.output, 4 * divide_up(floats, 4 * row_size_ * height.stride))) {}

  static int64_t row_size_for(const WindowAxis& width) {
    const int64_t overhang = width.span(width.output) - width.pad - width.input;
    const int64_t size = divide_up(width.input, width.stride) + divide_up(std::max(width.pad, overhang), width.stride);
    return divide_up(size, 16) * 16 * width.stride;
  }

  int64_t count() const { return divide_up(height_.output, band_); }
  /// The output rows of a band.
  int64_t top(int64_t band) const { return band * band_; }
  int64_t rows(int64_t band) const { return std::min(band_, height_.output - top(band)); }

  int64_t slab_size() const { return height_.span(band_) * row_size_; }
  /// How far apart the windows of two output rows lie in a slab.
  int64_t row_stride() const { return height_.stride * row_size_; }
  /// Where a tap of the first window lies. Those in the left padding of the first row are negative.
  int64_t offset_of(int64_t row, int64_t tap) const {
    const int64_t column = tap * width_.dilation - width_.pad;
    const int64_t phase = (column % width_.stride + width_.stride) % width_.stride;
    return row * height_.dilation * row_size_ + phase * (row_size_ / width_.stride) + (column - phase) / width_.stride;
  }

  int64_t storage_size(int64_t slabs) const { return row_size_ + slabs * slab_size(); }
  /// Fills storage with padding, and returns its first slab.
  float* clear(float* storage, int64_t slabs) const {
    copy(nullptr, storage_size(slabs) / row_size_, storage);
    return storage + row_size_;
  }

  /// The padding beside the rows is never overwritten. That above and below them is, if there are several bands.
  void fill(const float* plane, int64_t band, float* slab) const {
    const int64_t first_row = top(band) * height_.stride - height_.pad;
    const int64_t span = height_.span(rows(band));
    const int64_t begin = std::clamp<int64_t>(-first_row, 0, span);
    const int64_t end = std::clamp(height_.input - first_row, begin, span);
    if (begin < end) copy(plane + (first_row + begin) * width_.input, end - begin, slab + begin * row_size_);
    if (band_ == height_.output) return;
    copy(nullptr, begin, slab);
    copy(nullptr, span - end, slab + end * row_size_);
  }

 private:
  void copy(const float* x, int64_t rows, float* y) const {
    if (rows > 0) copy_rows_({x, rows, width_.input, width_.stride, row_size_ / width_.stride, padding_}, y);
  }

  decltype(PoolKernels::copy_rows) copy_rows_;
  WindowAxis height_;
  WindowAxis width_;
  float padding_;
  int64_t row_size_;
  int64_t band_;
};

}  // namespace isonnx::kernels
