#include "kernels/movement/padding.hpp"

#include <algorithm>

#include "kernels/movement/cells.hpp"
#include "kernels/movement/odometer.hpp"
#include "kernels/movement/strided_copy.hpp"

namespace isonnx::kernels {
namespace {

// From this size on, a run of bytes is worth sharing among threads.
constexpr int64_t long_run = 64 * 1024;

// `size` positions of the source, with a border on both sides.
struct PaddedAxis {
  int64_t padded() const { return before + size + after; }

  // The source's position for the target's, or -1 for the constant.
  int64_t origin(int64_t position, PadMode mode) const {
    position -= before;
    if (position >= 0 && position < size) return position;
    if (mode == PadMode::constant) return -1;
    if (mode == PadMode::edge || size == 1) return position < 0 ? 0 : size - 1;
    const int64_t period = mode == PadMode::wrap ? size : 2 * (size - 1);
    if (position < -period || position >= period) position %= period;
    if (position < 0) position += period;
    return position < size ? position : period - position;
  }

  int64_t size = 1;
  int64_t before = 0;
  int64_t after = 0;
  /// In the source, in bytes.
  int64_t stride = 0;
};

// The target as planes of rows. A row runs along the last axis with pads, and its cells span the axes after that.
class Padding {
 public:
  Padding(const Device& device, int64_t element_size, PadMode mode, const void* value)
      : device_(device), element_size_(element_size), mode_(mode), value_(value ? value : zero) {}

  void add_axis(const PaddedAxis& axis) {
    const bool extends_columns =
        axis.padded() == axis.size && columns_.padded() == columns_.size && columns_.stride == axis.size * axis.stride;
    if (extends_columns) {
      columns_ = {.size = columns_.size * axis.size, .stride = axis.stride};
      return;
    }
    if (rows_.padded() > 1) {
      plane_shape_.push_back(rows_.padded());
      plane_sizes_.push_back(rows_.size);
      plane_befores_.push_back(rows_.before);
      plane_strides_.push_back(rows_.stride);
    }
    rows_ = std::exchange(columns_, axis);
  }

  void run(const std::byte* source, std::byte* target, int64_t cell_bytes) const {
    const int64_t height = rows_.padded();
    const int64_t row_bytes = columns_.padded() * cell_bytes;
    const int64_t cost = 10 + cycles_to_move(row_bytes);
    device_.parallel_for(plane_shape_.count() * height, cost, [&](int64_t begin, int64_t end) {
      Odometer plane(plane_shape_, begin / height);
      for (int64_t row = begin, first = begin % height; row < end; first = 0, plane.advance()) {
        const int64_t count = std::min(height - first, end - row);
        const int64_t offset = plane_offset(plane);
        std::byte* to = target + row * row_bytes;
        with_cell(element_size_, [&](auto element) {
          if (offset < 0) return element.fill(to, value(), count * row_bytes / element.size());
          if (cell_bytes == element.size()) return pad_rows(element, element, source + offset, to, first, count);
          pad_rows(element, Cell<0>{cell_bytes}, source + offset, to, first, count);
        });
        row += count;
      }
    });
  }

 private:
  static constexpr std::byte zero[16] = {};

  const std::byte* value() const { return static_cast<const std::byte*>(value_); }

  // Where a plane starts in the source, or -1 if it is all border.
  int64_t plane_offset(const Odometer& plane) const {
    int64_t offset = 0;
    for (std::size_t i = 0; i < plane_shape_.size(); ++i) {
      const int64_t origin = PaddedAxis{.size = plane_sizes_[i], .before = plane_befores_[i]}.origin(plane[i], mode_);
      if (origin < 0) return -1;
      offset += origin * plane_strides_[i];
    }
    return offset;
  }

  template <class Element, class CellType>
  void pad_rows(Element element, CellType cell, const std::byte* plane, std::byte* target, int64_t first,
                int64_t count) const {
    const PaddedAxis columns = columns_;
    const int64_t width = columns.padded();
    const int64_t elements = cell.size() / element.size();
    for (int64_t row = first; row < first + count; ++row, target += width * cell.size()) {
      const int64_t origin = rows_.origin(row, mode_);
      if (origin < 0) {
        element.fill(target, value(), width * elements);
        continue;
      }
      const std::byte* source = plane + origin * rows_.stride;
      const auto border = [&](int64_t begin, int64_t end) {
        if (mode_ == PadMode::constant)
          return element.fill(target + begin * cell.size(), value(), (end - begin) * elements);
        for (int64_t i = begin; i < end; ++i)
          cell.copy(target + i * cell.size(), source + columns.origin(i, mode_) * cell.size());
      };
      border(0, columns.before);
      copy_run(source, target + columns.before * cell.size(), columns.size * cell.size());
      border(columns.before + columns.size, width);
    }
  }

  void copy_run(const std::byte* source, std::byte* target, int64_t bytes) const {
    if (bytes >= long_run) return copy_bytes(device_, source, target, static_cast<std::size_t>(bytes));
    std::memcpy(target, source, static_cast<std::size_t>(bytes));
  }

  const Device& device_;
  int64_t element_size_;
  PadMode mode_;
  const void* value_;
  Shape plane_shape_;
  Shape plane_sizes_;
  Shape plane_befores_;
  Shape plane_strides_;
  PaddedAxis rows_;
  PaddedAxis columns_;
};

}  // namespace

void pad(const Device& device, const void* source, void* target, std::size_t element_size, const Shape& shape,
         const Shape& pads, PadMode mode, const void* value) {
  const std::size_t rank = shape.size();
  Shape padded = shape;
  Shape kept = shape;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    padded[axis] = shape[axis] + pads[axis] + pads[axis + rank];
    for (const int64_t each : {pads[axis], pads[axis + rank]})
      kept[axis] = std::max<int64_t>(0, kept[axis] + std::min<int64_t>(each, 0));
  }
  if (padded.count() == 0) return;
  if (kept.count() == 0) {
    if (mode != PadMode::constant)
      fail(ErrorCode::invalid_input, "the pads ", pads, " leave nothing of ", shape, " to make a border from");
    return fill(device, value, target, element_size, padded.count());
  }

  const auto size = static_cast<int64_t>(element_size);
  std::size_t last = rank;  // the axes from here on have no pads, and make up a cell
  while (last > 0 && pads[last - 1] == 0 && pads[last - 1 + rank] == 0) --last;
  const Shape strides = shape.strides();
  const auto* first = static_cast<const std::byte*>(source);
  Padding padding(device, size, mode, value);
  for (std::size_t axis = 0; axis < last; ++axis) {
    first -= std::min<int64_t>(pads[axis], 0) * strides[axis] * size;
    padding.add_axis(
        {kept[axis], std::max<int64_t>(pads[axis], 0), std::max<int64_t>(pads[axis + rank], 0), strides[axis] * size});
  }
  padding.run(first, static_cast<std::byte*>(target), shape.count(last, rank) * size);
}

}  // namespace isonnx::kernels
