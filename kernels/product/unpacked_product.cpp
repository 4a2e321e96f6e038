#include "kernels/product/unpacked_product.hpp"

#include "kernels/device.hpp"

namespace isonnx::kernels {

void multiply_unpacked(const Device& device, DataType type, const UnpackedProduct& product) {
  constexpr int64_t block_rows = 96;
  constexpr int64_t strip_columns = 64;
  const auto size = static_cast<int64_t>(element_size(type));
  const int64_t strips = divide_up(product.columns, strip_columns);
  const int64_t cost = (std::min(product.rows, block_rows) + 2) * (product.depth + 4) * size;
  const auto multiply = device.kernels<UnpackedKernels>().multiply;
  device.parallel_for(divide_up(product.rows, block_rows) * strips, cost, [&](int64_t begin, int64_t end) {
    while (begin < end) {
      const int64_t row = begin / strips * block_rows;
      const int64_t column = begin % strips * strip_columns;
      const int64_t count = std::min(end - begin, strips - begin % strips);
      UnpackedProduct part = product;
      part.a = static_cast<const std::byte*>(product.a) + row * product.a_strides.row_stride * size;
      part.b = static_cast<const std::byte*>(product.b) + column * product.b_strides.column_stride * size;
      part.c = static_cast<std::byte*>(product.c) + (row * product.c_stride + column) * size;
      part.rows = std::min(block_rows, product.rows - row);
      part.columns = std::min(count * strip_columns, product.columns - column);
      multiply(type, part);
      begin += count;
    }
  });
}

}  // namespace isonnx::kernels
