#pragma once

#include "kernels/product/gemm.hpp"

namespace isonnx::kernels {

/// A tensor's sizes, and how many elements apart its neighbours lie along each axis.
struct StridedShape {
  Shape sizes;
  Shape strides;
};

/// The geometry of a MatMul as NumPy defines it, with a result that is not empty.
class BatchedProduct {
 public:
  /// Where the matrices of one batch start.
  struct Offsets {
    int64_t a = 0;
    int64_t b = 0;
    int64_t c = 0;
  };

  /// Without `result_strides` the result is dense. With them, both operands are matrices, and the last stride is 1.
  BatchedProduct(const StridedShape& left, const StridedShape& right, const Shape& result_strides = {});

  int64_t batches() const { return batch_sizes_.count(); }
  Offsets offsets(int64_t batch) const;

  /// The float32 product. The epilogue's rows are those of all batches, in order.
  void run(const Device& device, const float* left, const float* right, float* result, const Epilogue& epilogue) const;
  /// The same for a single right operand that is packed.
  void run(const Device& device, const float* left, const PackedWeights& right, float* result,
           const Epilogue& epilogue) const;

  /// Whether each batch has one row or one column, and so is best left unpacked.
  bool is_thin(float scale = 1) const;
  /// One batch of such a product. Each element of `right` is first multiplied by `scale`.
  void run_thin(const Device& device, const float* left, const float* right, float* result, const Epilogue& epilogue,
                float scale = 1) const;

  /// The right operand at `offset`, read where it is or else packed into `storage`, of `storage_bytes`. Each
  /// element is first multiplied by `scale`.
  PackedWeights right_operand(const Device& device, const float* right, int64_t offset, void* storage,
                              float scale = 1) const;
  int64_t storage_bytes(const Device& device) const {
    return PackedWeights::storage_bytes(device, {}, {depth, columns});
  }

  /// Calls `body` on ranges of batches: in parallel if that keeps the threads busy, and else leaves them to `body`.
  void for_batches(const Device& device, RangeBody body) const;

  /// The result's shape, with an axis of size 1 where an operand is a vector.
  Shape shape;
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t depth = 0;
  MatrixStrides a{};
  MatrixStrides b{};
  int64_t c_row_stride = 0;

 private:
  void fold_batches_into_rows();

  Shape batch_sizes_;
  Shape a_strides_;
  Shape b_strides_;
  Shape c_strides_;
};

}  // namespace isonnx::kernels
