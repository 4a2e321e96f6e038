#include "lib/ops/product/weights.hpp"

#include "kernels/product/unpacked_product.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/dispatch.hpp"

namespace isonnx::ops {

kernels::PackedWeights pack_for_step(Host& host, const kernels::StoredWeights& source,
                                     const kernels::WeightShape& shape, Tensor& memory) {
  memory = host.allocate(DataType::uint8, {kernels::PackedWeights::storage_bytes(device_of(host), source, shape)});
  return {device_of(host), source, shape, memory.mutable_bytes()};
}

Weights::Weights(const kernels::Device& device, const Tensor& source, const Layout& layout, Host* host)
    : layout_(layout) {
  if (source.count() == 0) layout_ = {layout.shape, 0, 0};
  if (source.type() == DataType::float64) {
    memory_ = source;
    return;
  }
  if (source.type() != DataType::float32) reject_type(source.type());
  const kernels::StoredWeights stored = {DataType::float32, source.data<float>() + layout_.offset, layout_.row_stride,
                                         layout_.column_stride};
  packed_ =
      host ? pack_for_step(*host, stored, layout.shape, memory_) : kernels::PackedWeights(device, stored, layout.shape);
}

void Weights::multiply(const kernels::Device& device, int64_t rows, Block<const float> a, const float* bias,
                       Block<float> c, bool starts_at_end) const {
  if (rows == 1) return kernels::multiply_row(device, a.data, packed_, c.data, bias, starts_at_end);
  kernels::gemm(device, rows, {a.data, a.stride}, packed_, c.data, c.stride, bias);
}

void Weights::multiply(const kernels::Device& device, int64_t rows, Block<const double> a, const double* bias,
                       Block<double> c, bool /*starts_at_end*/) const {
  const kernels::WeightShape& shape = layout_.shape;
  for (int64_t group = 0; group < shape.groups; ++group) {
    const int64_t column = group * shape.columns;
    kernels::multiply_unpacked(device, DataType::float64,
                               {a.from(0, group * shape.depth).data,
                                {a.stride, 1},
                                memory_.data<double>() + layout_.offset + column * layout_.column_stride,
                                {layout_.row_stride, layout_.column_stride},
                                c.from(0, column).data,
                                c.stride,
                                rows,
                                shape.depth,
                                shape.columns});
  }
  for (int64_t row = 0; bias && row < rows; ++row)
    for (int64_t column = 0; column < shape.groups * shape.columns; ++column) *c.from(row, column).data += bias[column];
}

Tensor Weights::multiply(const ComputeContext& context, const Tensor& a, const Tensor* bias) const {
  Shape shape = a.shape();
  shape.back() = layout_.shape.columns;
  Tensor c = context.allocate(a.type(), shape);
  if (c.count() == 0) return c;
  dispatch(FloatTypes(), a.type(), [&]<class T>() {
    multiply(device_of(context), c.count() / shape.back(), Block<const T>{a.data<T>(), a.shape().back()},
             bias ? bias->data<T>() : nullptr, Block<T>{c.mutable_data<T>(), shape.back()});
  });
  return c;
}

const Tensor* packable_constant(const PrepareContext& context, size_t input, size_t least_rank, size_t most_rank) {
  const Tensor* constant = context.constant(input);
  if (!constant || constant->type() != DataType::float32 || constant->count() == 0) return nullptr;
  return constant->rank() >= least_rank && constant->rank() <= most_rank ? constant : nullptr;
}

}  // namespace isonnx::ops
