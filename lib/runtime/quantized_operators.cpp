#include "lib/runtime/quantized_operators.hpp"

#include "lib/ops/arguments.hpp"
#include "lib/ops/math/broadcast_map.hpp"
#include "lib/ops/permutation.hpp"
#include "lib/ops/quantized/products.hpp"

namespace isonnx::runtime {
namespace {

using std::int64_t;
using std::uint8_t;

const Tensor* if_present(const Tensor& tensor) { return tensor ? &tensor : nullptr; }

Shape spatial_sizes(const Tensor& image) { return image.shape().slice(1, image.rank() - 1); }

}  // namespace

void QuantizedProduct::infer(InferContext& context) const {
  const DataType type = params_.bytes ? params_.bytes->type : DataType::float32;
  if (!context.has_shapes()) return context.set_output(0, type);
  const Dims& input = context.shape(0);
  const Dims& weights = context.shape(1);
  if (!params_.conv)
    return context.set_output(0, type,
                              ops::matmul_shape(input, params_.is_transposed ? Dims{weights[1], weights[0]} : weights));
  const Shape perm = ops::to_channels_last(input.size());
  context.set_output(
      0, type, ops::permuted(params_.conv->output_shape(ops::permuted(input, ops::inverse(perm)), weights), perm));
}

void QuantizedProduct::prepare(PrepareContext& context) {
  const Tensor& weights = *context.constant(1);
  weights_.emplace(context.device(), weights, params_.layout,
                   ops::ZeroPoints(weights.type(), if_present(params_.weight_zero_points)));
  context.release(1);
}

void QuantizedProduct::compute_with(ComputeContext& context, const ops::Tail* tail) const {
  Tensor& output = context.output();
  if (output.count() == 0) return;
  const int64_t columns = output.shape().back();
  Tensor input = context.input(0);
  kernels::Window window;
  if (params_.conv) {
    window = params_.conv->window.resolve(spatial_sizes(input), context.input(1).shape().slice(2, input.rank()));
  } else {
    input = input.reshaped({output.count() / columns, params_.layout.channels});
  }
  const auto multiply = [&](ops::IntegerWeights::Sink sink) {
    weights_->multiply(context.host(), input, window, {input.type(), if_present(params_.input_zero_point)}, nullptr,
                       sink);
  };
  if (!params_.bytes) {
    const ops::FloatSumWriter write(context, tail, columns, params_.factors.data(), params_.offsets.data());
    multiply(write);
    return write.finish();
  }
  const auto requantize = context.device().kernels<kernels::QuantizationKernels>().requantize;
  multiply([&](int64_t row, int64_t column, const kernels::SumTile& sums) {
    requantize(sums, params_.factors.data() + column, params_.offsets.data() + column, params_.bytes->rounding,
               output.mutable_data<uint8_t>() + row * columns + column, columns);
  });
}

double QuantizedProduct::flops(const ComputeContext& context) const {
  return 2 * static_cast<double>(context.output_shape().count()) *
         static_cast<double>(params_.layout.taps * params_.layout.channels);
}

void QuantizedAdd::infer(InferContext& context) const {
  context.set_output(0, output_.type, ops::broadcast_inputs(context));
}

void QuantizedAdd::compute(ComputeContext& context) const {
  const auto add = context.device().kernels<kernels::QuantizationKernels>().add;
  ops::broadcast_map(context, {&context.input(0), &context.input(1)}, context.output(), 1,
                     [&](const ops::ElementRun& run) {
                       add(static_cast<const uint8_t*>(run.operands[0]), static_cast<const uint8_t*>(run.operands[1]),
                           run.count, sum_, output_.rounding, static_cast<uint8_t*>(run.result));
                     });
}

void QuantizedMaxPool::infer(InferContext& context) const {
  Dims shape = context.shape(0);
  for (std::size_t axis = 0; axis < window_.kernel.size(); ++axis)
    shape[axis + 1] = window_.output_size(axis, shape[axis + 1], window_.kernel[axis]);
  context.set_output(0, context.type(0), std::move(shape));
}

void QuantizedMaxPool::compute(ComputeContext& context) const {
  constexpr int64_t block = 64;
  const Tensor& input = context.input(0);
  Tensor& output = context.output();
  if (output.count() == 0) return;
  const int64_t channels = input.shape().back();
  const ops::Patches patches(context.host(), input, window_.resolve(spatial_sizes(input), window_.kernel),
                             {.size = channels}, 0);
  const auto max_of_segments = context.device().kernels<kernels::IntegerProductKernels>().max_of_segments;
  context.parallel_for(patches.rows(), window_.kernel.count() * (1 + channels / 64), [&](int64_t begin, int64_t end) {
    int64_t offsets[block];
    for (int64_t row = begin; row < end; row += block) {
      const int64_t count = std::min(block, end - row);
      max_of_segments(patches.locate(row, count, offsets), count, ops::unsigned_flip(input.type()),
                      output.mutable_data<uint8_t>() + row * channels);
    }
  });
}

}  // namespace isonnx::runtime
