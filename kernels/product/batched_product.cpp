#include "kernels/product/batched_product.hpp"

#include "kernels/memory/scratch.hpp"
#include "kernels/product/unpacked_product.hpp"

namespace isonnx::kernels {

BatchedProduct::BatchedProduct(const StridedShape& left, const StridedShape& right, const Shape& result_strides) {
  const std::size_t left_rank = left.sizes.size();
  const std::size_t right_rank = right.sizes.size();
  depth = left.sizes.back();
  rows = left_rank > 1 ? left.sizes[left_rank - 2] : 1;
  columns = right_rank > 1 ? right.sizes.back() : 1;
  a = {left_rank > 1 ? left.strides[left_rank - 2] : 0, left.strides.back()};
  b = right_rank > 1 ? MatrixStrides{right.strides[right_rank - 2], right.strides.back()}
                     : MatrixStrides{right.strides[0], 1};

  const std::size_t rank = std::max({left_rank, right_rank, std::size_t{2}});
  batch_sizes_ = Shape::filled(rank - 2, 1);
  const auto batch_strides = [&](const StridedShape& operand) {
    Shape strides = Shape::filled(rank - 2, 0);
    for (std::size_t axis = 0; axis + 2 < operand.sizes.size(); ++axis) {
      if (operand.sizes[axis] == 1) continue;
      const std::size_t place = axis + rank - operand.sizes.size();
      batch_sizes_[place] = operand.sizes[axis];
      strides[place] = operand.strides[axis];
    }
    return strides;
  };
  a_strides_ = batch_strides(left);
  b_strides_ = batch_strides(right);
  shape = batch_sizes_;
  shape.append(Shape{rows, columns});
  c_strides_ = result_strides.empty() ? shape.strides() : result_strides;
  c_row_stride = c_strides_[rank - 2];
  fold_batches_into_rows();
}

// Batches that share B, and whose rows follow each other evenly, are one taller product.
void BatchedProduct::fold_batches_into_rows() {
  for (; !batch_sizes_.empty(); batch_sizes_.pop_back()) {
    const std::size_t axis = batch_sizes_.size() - 1;
    if (batch_sizes_[axis] == 1) continue;
    if (b_strides_[axis] != 0) return;
    if (rows == 1) {
      a.row_stride = a_strides_[axis];
      c_row_stride = c_strides_[axis];
    } else if (a_strides_[axis] != rows * a.row_stride || c_strides_[axis] != rows * c_row_stride) {
      return;
    }
    rows *= batch_sizes_[axis];
  }
}

BatchedProduct::Offsets BatchedProduct::offsets(int64_t batch) const {
  Offsets at;
  for (std::size_t axis = batch_sizes_.size(); axis-- > 0; batch /= batch_sizes_[axis]) {
    const int64_t index = batch % batch_sizes_[axis];
    at = {at.a + index * a_strides_[axis], at.b + index * b_strides_[axis], at.c + index * c_strides_[axis]};
  }
  return at;
}

void BatchedProduct::for_batches(const Device& device, RangeBody body) const {
  const int64_t count = batches();
  if (count % device.threads() != 0 && count < int64_t{4} * device.threads()) return body(0, count);
  device.parallel_for(count, (rows + 16) * (depth + 16) * columns / 32, body);
}

bool BatchedProduct::is_thin(float scale) const {
  if (rows == 1) return b.row_stride == 1 || (scale == 1 && b.column_stride == 1 && columns >= 32);
  return columns == 1 && scale == 1 && c_row_stride == 1 && (a.column_stride == 1 || a.row_stride == 1);
}

void BatchedProduct::run_thin(const Device& device, const float* left, const float* right, float* result,
                              const Epilogue& epilogue, float scale) const {
  // A column of results is the row of the transposed product.
  const UnpackedProduct product =
      rows == 1
          ? UnpackedProduct{left, a, right, b, result, 0, 1, depth, columns, scale}
          : UnpackedProduct{right, {0, b.row_stride}, left, {a.column_stride, a.row_stride}, result, 0, 1, depth, rows};
  multiply_unpacked(device, DataType::float32, product);
  epilogue.apply(0, 0, {result, c_row_stride, rows, columns});
}

PackedWeights BatchedProduct::right_operand(const Device& device, const float* right, int64_t offset, void* storage,
                                            float scale) const {
  const StoredWeights matrix = {DataType::float32, right + offset, b.row_stride, b.column_stride};
  // Packing pays when many rows read the matrix, unless it is as dense as a panel already.
  const bool is_worth_packing = rows > 12 && b.row_stride > 64;
  if (!is_worth_packing && scale == 1 && b.column_stride == 1 && b.row_stride > 0)
    return PackedWeights::view(device, matrix, {depth, columns}, storage);
  PackedWeights packed(device, matrix, {depth, columns}, storage);
  if (scale != 1) {
    auto* const elements = static_cast<float*>(storage);
    const TileOperand operands[] = {{elements, 0, false}, {&scale, 0, true}};
    const auto count = reinterpret_cast<const float*>(packed.end()) - elements;
    device.kernels<ElementwiseKernels>().apply(Opcode::mul, operands, {elements, 0, 1, count});
  }
  return packed;
}

void BatchedProduct::run(const Device& device, const float* left, const float* right, float* result,
                         const Epilogue& epilogue) const {
  // Such matrices take less time to multiply than to pack and tile.
  constexpr int64_t largest_tiny_size = 32;
  for_batches(device, [&](int64_t begin, int64_t end) {
    if (is_thin()) {
      for (int64_t batch = begin; batch < end; ++batch) {
        const Offsets at = offsets(batch);
        run_thin(device, left + at.a, right + at.b, result + at.c, epilogue.from_row(batch * rows));
      }
      return;
    }
    if (std::max({rows, depth, columns}) <= largest_tiny_size && b.column_stride == 1) {
      const auto multiply = device.kernels<UnpackedKernels>().multiply_tiny;
      for (int64_t batch = begin; batch < end; ++batch) {
        const Offsets at = offsets(batch);
        multiply({left + at.a, a, right + at.b, b, result + at.c, c_row_stride, rows, depth, columns});
        epilogue.from_row(batch * rows).apply(0, 0, {result + at.c, c_row_stride, rows, columns});
      }
      return;
    }
    const Scratch<std::byte> storage(storage_bytes(device));
    PackedWeights packed;
    for (int64_t batch = begin, packed_offset = -1; batch < end; ++batch) {
      const Offsets at = offsets(batch);
      if (std::exchange(packed_offset, at.b) != at.b) packed = right_operand(device, right, at.b, storage.data());
      gemm(device, rows, {left + at.a, a.row_stride, a.column_stride}, packed, result + at.c, c_row_stride,
           epilogue.from_row(batch * rows));
    }
  });
}

void BatchedProduct::run(const Device& device, const float* left, const PackedWeights& right, float* result,
                         const Epilogue& epilogue) const {
  for_batches(device, [&](int64_t begin, int64_t end) {
    for (int64_t batch = begin; batch < end; ++batch) {
      const Offsets at = offsets(batch);
      gemm(device, rows, {left + at.a, a.row_stride, a.column_stride}, right, result + at.c, c_row_stride,
           epilogue.from_row(batch * rows));
    }
  });
}

}  // namespace isonnx::kernels
