#include "kernels/movement/strided_copy.hpp"

#include <algorithm>
#include <cstdlib>

#include "kernels/movement/cells.hpp"
#include "kernels/movement/odometer.hpp"
#include "kernels/movement/transposed_cells.hpp"
#include "kernels/movement/transposition.hpp"

namespace isonnx::kernels {
namespace {

// A block's source and target fit the L1 cache together.
constexpr int64_t block_bytes = 16 * 1024;
// Rows are cut in multiples of the widest vector.
constexpr int64_t block_multiple = 16;

// Strides count bytes.
struct Axis {
  int64_t size = 1;
  int64_t source_stride = 0;
  int64_t target_stride = 0;
};

struct Axes {
  bool empty() const { return sizes.empty(); }
  Axis operator[](std::size_t axis) const { return {sizes[axis], source_strides[axis], target_strides[axis]}; }

  void push(const Axis& axis) {
    sizes.push_back(axis.size);
    source_strides.push_back(axis.source_stride);
    target_strides.push_back(axis.target_stride);
  }

  Axis take(std::size_t axis) {
    const Axis taken = (*this)[axis];
    for (Shape* list : {&sizes, &source_strides, &target_strides}) {
      for (std::size_t i = axis + 1; i < list->size(); ++i) (*list)[i - 1] = (*list)[i];
      list->pop_back();
    }
    return taken;
  }

  Axis take_last() { return empty() ? Axis() : take(sizes.size() - 1); }

  Shape sizes;
  Shape source_strides;
  Shape target_strides;
};

// Drops axes of size one, and joins neighbours that are one run in both arrays.
Axes merge_axes(const Shape& shape, const Shape& source_strides, const Shape& target_strides, int64_t element_size) {
  Axes axes;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 1) continue;
    Axis axis{shape[i], source_strides[i] * element_size, target_strides[i] * element_size};
    if (!axes.empty() && axes.source_strides.back() == axis.size * axis.source_stride &&
        axes.target_strides.back() == axis.size * axis.target_stride)
      axis.size *= axes.take_last().size;
    axes.push(axis);
  }
  return axes;
}

template <class CellType>
void copy_cells(CellType cell, const std::byte* source, std::byte* target, Axis rows, Axis columns) {
  for (int64_t row = 0; row < rows.size; ++row) {
    const std::byte* from = source + row * rows.source_stride;
    std::byte* to = target + row * rows.target_stride;
    if (columns.source_stride == 0 && columns.target_stride == cell.size()) {
      cell.fill(to, from, columns.size);
    } else {
#pragma GCC unroll 4
      for (int64_t i = 0; i < columns.size; ++i)
        cell.copy(to + i * columns.target_stride, from + i * columns.source_stride);
    }
  }
}

// A copy as a stack of matrices of cells, which are cut into blocks.
class BlockedCopy {
 public:
  BlockedCopy(const Device& device, Axes axes, int64_t element_size)
      : device_(device), outer_(std::move(axes)), cell_(element_size) {
    if (!outer_.empty() && outer_.source_strides.back() == cell_ && outer_.target_strides.back() == cell_)
      cell_ *= outer_.take_last().size;
    columns_ = outer_.take_last();
    // Where the source runs along another axis than the target, a block spans both, and uses whole cache lines of each.
    const auto along = std::find(outer_.source_strides.begin(), outer_.source_strides.end(), cell_);
    const bool crosses = along != outer_.source_strides.end() && std::abs(columns_.source_stride) > cell_;
    rows_ = crosses ? outer_.take(static_cast<std::size_t>(along - outer_.source_strides.begin())) : outer_.take_last();
    transposes_ = crosses && cell_ == element_size && cell_ <= 8 && columns_.target_stride == cell_;
    // Tiny matrices are better walked along their stack, a few at a time.
    const bool is_stack = rows_.size * columns_.size <= 16 && !outer_.empty() && outer_.sizes.back() > 16;
    if (is_stack) {
      const Axis stack = outer_.take_last();
      layers_ = std::exchange(rows_, std::exchange(columns_, stack));
      transposes_ = false;
    }

    const int64_t cells = std::max<int64_t>(1, block_bytes / cell_ / layers_.size);
    // Columns that lie a multiple of this apart meet in a few sets of the cache.
    const bool clash = crosses && !transposes_ && columns_.source_stride % 1024 == 0;
    const int64_t most = crosses || is_stack ? cells / std::min<int64_t>(rows_.size, 32) : cells;
    block_columns_ = cut(columns_.size, clash ? std::min(most, block_multiple) : most);
    block_rows_ = cut(rows_.size, cells / block_columns_);
    block_layers_ = layers_.size;
    // Small transpositions share a block too, so that it is not found anew for each.
    if (transposes_ && !outer_.empty() && 8 * rows_.size * columns_.size <= cells) {
      layers_ = outer_.take(static_cast<std::size_t>(std::ranges::max_element(outer_.sizes) - outer_.sizes.begin()));
      block_layers_ = std::min(layers_.size, cells / rows_.size / columns_.size);
    }
  }

  void run(const std::byte* source, std::byte* target) {
    if (outer_.empty() && block_layers_ == layers_.size && block_rows_ == rows_.size && block_columns_ == columns_.size)
      return copy_block(source, target, layers_, rows_, columns_);
    outer_.push(blocks_of(layers_, block_layers_));
    const std::size_t row_axis = outer_.sizes.size();
    outer_.push(blocks_of(rows_, block_rows_));
    outer_.push(blocks_of(columns_, block_columns_));
    const auto copy_blocks = [&](int64_t begin, int64_t end) {
      Odometer block(outer_.sizes, begin);
      for (int64_t i = begin; i < end; ++i, block.advance()) {
        copy_block(source + block.offset(outer_.source_strides), target + block.offset(outer_.target_strides),
                   part_of(layers_, block_layers_, block[row_axis - 1]), part_of(rows_, block_rows_, block[row_axis]),
                   part_of(columns_, block_columns_, block[row_axis + 1]));
      }
    };
    const int64_t blocks = outer_.sizes.count();
    // A few long runs keep more threads busy if each is shared out by itself.
    if (cell_ > 16 * block_bytes && blocks < 4 * device_.threads()) return copy_blocks(0, blocks);
    device_.parallel_for(blocks, 20 + block_layers_ * block_rows_ * block_columns_ * cycles_to_move(cell_),
                         copy_blocks);
  }

 private:
  static int64_t cut(int64_t size, int64_t most) {
    if (size <= most) return size;
    return most >= block_multiple ? most / block_multiple * block_multiple : std::max<int64_t>(1, most);
  }
  static Axis blocks_of(const Axis& axis, int64_t block) {
    return {divide_up(axis.size, block), block * axis.source_stride, block * axis.target_stride};
  }
  static Axis part_of(const Axis& axis, int64_t block, int64_t index) {
    return {std::min(block, axis.size - index * block), axis.source_stride, axis.target_stride};
  }

  void copy_block(const std::byte* source, std::byte* target, const Axis& layers, const Axis& rows,
                  const Axis& columns) const {
    if (cell_ > block_bytes && layers.size == 1)  // the block is one cell
      return copy_bytes(device_, source, target, static_cast<std::size_t>(cell_));
    if (transposes_) {
      for (int64_t i = 0; i < layers.size; ++i)
        transpose_block(source + i * layers.source_stride, target + i * layers.target_stride, rows, columns);
      return;
    }
    with_cell(cell_, [&](auto cell) {
      for (int64_t i = 0; i < layers.size; ++i)
        copy_cells(cell, source + i * layers.source_stride, target + i * layers.target_stride, rows, columns);
    });
  }

  void transpose_block(const std::byte* source, std::byte* target, const Axis& rows, const Axis& columns) const {
    if (cell_ != 4)
      return transpose_cells(device_.isa(), cell_, source, columns.source_stride / cell_, target,
                             rows.target_stride / cell_, rows.size, columns.size);
    device_.kernels<TranspositionKernels>().transpose(reinterpret_cast<const float*>(source), columns.source_stride / 4,
                                                      reinterpret_cast<float*>(target), rows.target_stride / 4,
                                                      rows.size, columns.size);
  }

  const Device& device_;
  Axes outer_;
  int64_t cell_;
  Axis layers_;
  Axis rows_;
  Axis columns_;
  int64_t block_layers_;
  int64_t block_rows_;
  int64_t block_columns_;
  bool transposes_;
};

// Calls `body(first, count)` on runs that cover `count` elements, and start at multiples of a cache line.
template <class Body>
void for_runs(const Device& device, int64_t count, int64_t element_size, const Body& body) {
  constexpr int64_t run = 1024;
  if (count <= run) return body(0, count);
  device.parallel_for(divide_up(count, run), cycles_to_move(run * element_size),
                      [&](int64_t begin, int64_t end) { body(begin * run, std::min(count, end * run) - begin * run); });
}

}  // namespace

void strided_copy(const Device& device, const void* source, const Shape& source_strides, void* target,
                  const Shape& target_strides, std::size_t element_size, const Shape& shape) {
  if (std::find(shape.begin(), shape.end(), 0) != shape.end()) return;
  const auto size = static_cast<int64_t>(element_size);
  BlockedCopy(device, merge_axes(shape, source_strides, target_strides, size), size)
      .run(static_cast<const std::byte*>(source), static_cast<std::byte*>(target));
}

void strided_copy(const Device& device, const void* source, const Shape& source_strides, void* target,
                  std::size_t element_size, const Shape& shape) {
  strided_copy(device, source, source_strides, target, shape.strides(), element_size, shape);
}

void transpose(const Device& device, const void* source, void* target, std::size_t element_size, const Shape& shape,
               const Shape& perm) {
  const Shape strides = shape.strides();
  Shape target_shape;
  Shape source_strides;
  for (const int64_t axis : perm) {
    target_shape.push_back(shape[static_cast<std::size_t>(axis)]);
    source_strides.push_back(strides[static_cast<std::size_t>(axis)]);
  }
  strided_copy(device, source, source_strides, target, element_size, target_shape);
}

bool is_transpose(const void* a, int64_t a_stride, const void* b, int64_t b_stride, std::size_t element_size,
                  int64_t rows, int64_t columns) {
  constexpr int64_t band = 16;
  bool is_equal = true;
  with_cell(static_cast<int64_t>(element_size), [&](auto cell) {
    for (int64_t first = 0; is_equal && first < rows; first += band)
      for (int64_t j = 0; is_equal && j < columns; ++j)
        for (int64_t i = first; i < std::min(rows, first + band); ++i)
          is_equal &=
              std::memcmp(static_cast<const std::byte*>(a) + (i * a_stride + j) * cell.size(),
                          static_cast<const std::byte*>(b) + (j * b_stride + i) * cell.size(), cell.size()) == 0;
  });
  return is_equal;
}

void copy_bytes(const Device& device, const void* source, void* target, std::size_t bytes) {
  if (bytes == 0) return;
  for_runs(device, static_cast<int64_t>(bytes), 1, [&](int64_t first, int64_t count) {
    std::memcpy(static_cast<std::byte*>(target) + first, static_cast<const std::byte*>(source) + first,
                static_cast<std::size_t>(count));
  });
}

void fill(const Device& device, const void* value, void* target, std::size_t element_size, int64_t count) {
  if (count == 0) return;
  const auto size = static_cast<int64_t>(element_size);
  const auto* bytes = static_cast<const std::byte*>(value);
  const bool is_one_byte = !bytes || std::all_of(bytes, bytes + size, [&](std::byte each) { return each == *bytes; });
  for_runs(device, count, size, [&](int64_t first, int64_t length) {
    std::byte* to = static_cast<std::byte*>(target) + first * size;
    if (is_one_byte) {
      std::memset(to, bytes ? std::to_integer<int>(*bytes) : 0, static_cast<std::size_t>(length * size));
    } else {
      with_cell(size, [&](auto cell) { cell.fill(to, bytes, length); });
    }
  });
}

}  // namespace isonnx::kernels
