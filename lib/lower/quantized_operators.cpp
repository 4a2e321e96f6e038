#include "lib/lower/quantized_operators.hpp"

#include <cstring>

#include "kernels/widest.hpp"
#include "lib/ops/base/arguments.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/permutation.hpp"
#include "lib/ops/math/broadcast_map.hpp"

namespace isonnx::lower {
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
    return context.set_output(
        0, type, ops::matmul_shape(input, params_.view.is_column_major ? Dims{weights[1], weights[0]} : weights));
  const Shape perm = ops::to_channels_last(input.size());
  context.set_output(
      0, type, ops::permuted(params_.conv->output_shape(ops::permuted(input, ops::inverse(perm)), weights), perm));
}

void QuantizedProduct::prepare(PrepareContext& context) {
  weights_ = {device_of(context),
              ops::stored_bytes(*context.constant(1), params_.view, if_present(params_.weight_zero_points)),
              params_.view.shape};
  context.release(1);
}

ops::IntegerSource QuantizedProduct::operands(const ComputeContext& context) const {
  const Tensor& input = context.input(0);
  ops::IntegerSource source = {&weights_, input.shape(), {}, params_.factors.data(), params_.offsets.data()};
  if (params_.conv) {
    source.window =
        ops::window_of(params_.conv->window, spatial_sizes(input), context.input(1).shape().slice(2, input.rank()));
  } else {
    source.image = {context.output_shape().count() / weights_.columns(), weights_.shape().depth};
  }
  return source;
}

std::unique_ptr<ops::Source> QuantizedProduct::source(const ComputeContext& context, bool /*is_channels_last*/) const {
  return std::make_unique<ops::Source>(ops::Source{operands(context)});
}

void QuantizedProduct::compute(ComputeContext& context) const {
  Tensor& output = context.output();
  if (output.count() == 0) return;
  const ops::IntegerSource a = operands(context);
  const auto allocate = [&](DataType type, const Shape& shape) { return context.allocate(type, shape); };
  kernels::integer_gemm(
      device_of(context), allocate, {context.input(0).reshaped(a.image), a.window, context.optional_input(2)}, weights_,
      {a.factors, a.offsets, params_.bytes.value().rounding, output.mutable_data<uint8_t>(), weights_.columns()});
}

double QuantizedProduct::flops(const ComputeContext& context) const {
  return 2 * static_cast<double>(context.output_shape().count()) * static_cast<double>(weights_.shape().depth);
}

void QuantizedPair::infer(InferContext& context) const {
  context.set_output(0, output_.type, ops::broadcast_inputs(context));
}

void QuantizedPair::compute(ComputeContext& context) const {
  const auto add = device_of(context).kernels<kernels::QuantizationKernels>().add;
  ops::broadcast_map(context, {&context.input(0), &context.input(1)}, context.output(), 1,
                     [&](const ops::ElementRun& run) {
                       add(static_cast<const uint8_t*>(run.operands[0]), static_cast<const uint8_t*>(run.operands[1]),
                           run.count, sum_, output_.rounding, static_cast<uint8_t*>(run.result));
                     });
}

void ByteTable::compute(ComputeContext& context) const {
  const auto* const table = table_.data<uint8_t>();
  const auto* const x = context.input(0).data<uint8_t>();
  auto* const y = context.output().mutable_data<uint8_t>();
  context.parallel_for(context.input(0).count(), 1, [=](int64_t begin, int64_t end) {
    const auto look_up = [table](uint8_t byte) { return table[byte]; };
    uint8_t* target = y + begin;
    const uint8_t* source = x + begin;
    for (const uint8_t* const last = x + end; last - source >= 8; source += 8, target += 8) {
      std::uint64_t bytes = 0;  // one load for eight, since loads are what this waits on
      std::memcpy(&bytes, source, sizeof bytes);
      _Pragma("GCC unroll 8") for (int i = 0; i < 8; ++i) target[i] = look_up(static_cast<uint8_t>(bytes >> 8 * i));
    }
    std::transform(source, x + end, target, look_up);
  });
}

void QuantizedMean::infer(InferContext& context) const {
  Dims shape = context.shape(0);
  std::fill(shape.begin() + 2, shape.end(), 1);
  context.set_output(0, DataType::float32, std::move(shape));
}

void QuantizedMean::compute(ComputeContext& context) const {
  constexpr int64_t longest_run = 256;  // its sum fits 16 bits
  const Tensor& x = context.input(0);
  Tensor& y = context.output();
  const int64_t size = y.count() > 0 ? x.count() / y.count() : 0;
  const uint8_t flip = kernels::unsigned_flip(x.type());
  context.parallel_for(y.count(), 20 + size / 16, [&](int64_t begin, int64_t end) {
    kernels::run_widest(
        device_of(context).isa(), [=, this, bytes = x.data<uint8_t>(), means = y.mutable_data<float>()] {
          for (int64_t plane = begin; plane < end; ++plane) {
            int64_t total = -size * zero_point_;
            for (int64_t first = plane * size, last = first + size; first < last; first += longest_run) {
              std::uint16_t sum = 0;
              for (int64_t i = first; i < std::min(last, first + longest_run); ++i) sum += bytes[i] ^ flip;
              total += sum;
            }
            means[plane] = static_cast<float>(static_cast<double>(total) * scale_ / static_cast<double>(size));
          }
        });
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
  const auto allocate = [&](DataType type, const Shape& shape) { return context.allocate(type, shape); };
  const kernels::Patches patches(device_of(context), allocate, input,
                                 ops::window_of(window_, spatial_sizes(input), window_.kernel), {.size = channels}, 0);
  const auto max_of_segments = device_of(context).kernels<kernels::IntegerProductKernels>().max_of_segments;
  context.parallel_for(patches.rows(), window_.kernel.count() * (1 + channels / 64), [&](int64_t begin, int64_t end) {
    int64_t offsets[block];
    for (int64_t row = begin; row < end; row += block) {
      const int64_t count = std::min(block, end - row);
      max_of_segments(patches.locate(row, count, offsets), count, kernels::unsigned_flip(input.type()),
                      output.mutable_data<uint8_t>() + row * channels);
    }
  });
}

}  // namespace isonnx::lower
