#include "kernels/product/byte_block_product.hpp"

#include <cassert>

#include "kernels/memory/scratch.hpp"

namespace isonnx::kernels {

// A panel stays in the first-level cache while a block of rows passes it, and that block in the second.
void multiply_by_byte_blocks(const Device& device, int64_t rows, Matrix a, const PackedWeights& b, float* c,
                             int64_t c_stride, const Epilogue& epilogue) {
  assert(a.column_stride == 1 && !epilogue.needs_whole_rows());
  const WeightShape& shape = b.shape();
  const WeightFormat& format = b.format();
  const int64_t blocks = divide_up(shape.depth, shape.block);
  const int64_t most_rows = std::clamp<int64_t>((192 << 10) / (blocks * shape.block) / 12 * 12, 12, 264);
  const int64_t block_rows = std::min(rows, divide_up(divide_up(rows, divide_up(rows, most_rows)), 6) * 6);
  const Scratch<std::int8_t> bytes(block_rows * blocks * shape.block);
  const Scratch<float> scales(block_rows * blocks);
  const Scratch<std::int32_t> sums(block_rows * blocks);
  // A formula has a cost for each row, so it finishes several panels at a time.
  const int64_t strip_columns = block_rows == 1 ? b.columns() : 128;
  for (int64_t row = 0; row < rows; row += block_rows) {
    const QuantizedRows left = {bytes.data(), scales.data(), sums.data(), blocks, std::min(block_rows, rows - row)};
    device.parallel_for(left.rows, shape.depth, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) format.quantize_row(a.data + (row + i) * a.row_stride, shape, left, i);
    });
    float* const target = c + row * c_stride;
    device.parallel_for(b.panel_count(), (left.rows + 4) * shape.depth * format.panel_columns / 48,
                        [&](int64_t begin, int64_t end) {
                          for (int64_t index = begin, unfinished = begin * format.panel_columns; index < end; ++index) {
                            const Panel panel = b.panel(index);
                            format.multiply_bytes(panel, shape, left, epilogue.registers_at(row, panel.first_column),
                                                  target + panel.first_column, c_stride);
                            const int64_t columns = panel.first_column + panel.columns - unfinished;
                            if (index + 1 < end && columns < strip_columns) continue;
                            epilogue.finish(row, unfinished, {target + unfinished, c_stride, left.rows, columns});
                            unfinished += columns;
                          }
                        });
  }
}

}  // namespace isonnx::kernels
