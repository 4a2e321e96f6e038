#include "kernels/gemm.hpp"
#include "kernels/weight_memory.hpp"

namespace isonnx::kernels {

PackedMatrix::PackedMatrix(const Device& device, const WeightShape& shape) : shape_(shape) {
  const auto& kernels = device.kernels<GemmKernels>();
  panel_width_ = kernels.panel_width;
  panels_per_group_ = divide_up(shape.columns, panel_width_);
  padded_columns_ = divide_up(shape.columns, kernels.vector_width) * kernels.vector_width;
}

PackedMatrix::PackedMatrix(const Device& device, Matrix source, const WeightShape& shape, float* storage)
    : PackedMatrix(device, shape) {
  if (!storage) {
    memory_ = allocate_weights(DataType::float32, storage_size(device, shape));
    storage = memory_.mutable_data<float>();
  }
  data_ = storage;
  if (shape.depth == 0) return;
  const auto pack = device.kernels<GemmKernels>().pack;
  const int64_t channels = shape.depth / shape.taps;
  device.parallel_for(panel_count(), shape.depth * panel_width_ / 2, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const Panel target = panel(index);
      for (int64_t tap = 0; tap < shape.taps; ++tap) {
        pack(source.data + target.first_column * source.column_stride + tap * source.row_stride,
             shape.taps * source.row_stride, source.column_stride, channels, target.columns,
             storage + (target.data - data_) + tap * channels * target.stride, target.stride);
      }
    }
  });
}

int64_t PackedMatrix::storage_size(const Device& device, const WeightShape& shape) {
  return Shape({shape.groups, shape.depth, PackedMatrix(device, shape).padded_columns_}).count();
}

bool PackedMatrix::can_view(const Device& device, Matrix source, int64_t columns) {
  return source.column_stride == 1 && source.row_stride > 0 &&
         columns % device.kernels<GemmKernels>().vector_width == 0;
}

PackedMatrix PackedMatrix::view(const Device& device, Matrix source, const WeightShape& shape) {
  PackedMatrix matrix(device, shape);
  matrix.data_ = source.data;
  matrix.view_stride_ = source.row_stride;
  return matrix;
}

PackedMatrix::Panel PackedMatrix::panel(int64_t index) const {
  const int64_t group = shape_.groups == 1 ? 0 : index / panels_per_group_;
  const int64_t column = (index - group * panels_per_group_) * panel_width_;
  const int64_t first_column = group * shape_.columns + column;
  const int64_t columns = std::min(panel_width_, shape_.columns - column);
  if (view_stride_) return {data_ + first_column, view_stride_, group, first_column, columns};
  return {data_ + (group * padded_columns_ + column) * shape_.depth, std::min(panel_width_, padded_columns_ - column),
          group, first_column, columns};
}

}  // namespace isonnx::kernels
