#include "lib/ops/reduce/batch_normalization.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/quantized/half.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/dispatch.hpp"
#include "lib/ops/base/traits.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/tensor_math.hpp"
#include "lib/ops/reduce/lines.hpp"
#include "lib/ops/reduce/standardize.hpp"
#include "lib/ops/tensor/views.hpp"

namespace isonnx::ops {
namespace {

// From opset 15 on, the parameters and the statistics may each have a float type of their own.
template <class T>
T element(const Tensor& tensor, int64_t i) {
  switch (tensor.type()) {
    case DataType::float32: return tensor.data<float>()[i];
    case DataType::float64: return static_cast<T>(tensor.data<double>()[i]);
    case DataType::float16: return kernels::float16_to_float(tensor.data<std::uint16_t>()[i]);
    case DataType::bfloat16: return kernels::bfloat16_to_float(tensor.data<std::uint16_t>()[i]);
    default: reject_type(tensor.type());
  }
}

class BatchNormalization : public OperatorWithTraits {
 public:
  explicit BatchNormalization(const Node& node) : params_(BatchNormParams::of(node)) {
    require_valid(node.opset < 14 || node.outputs().size() <= 3, "expected at most 3 outputs, got ",
                  node.outputs().size());
    require_valid(params_.is_training || (!node.output(1) && !node.output(2)),
                  "the running statistics are outputs only with training_mode");
    const Term x = formula_.operand(0);
    const Term s = formula_.operand(1);
    formula_.finish(formula_.apply(Opcode::fma, x, s, formula_.operand(2)));
  }

  void infer(InferContext& context) const override {
    for (size_t i = 0; i < 5; ++i) require_type(context, i, is_real_type);
    common_type(context, 1, 3);
    const DataType statistics_type = common_type(context, 3, 5);
    context.set_output_like(0, 0);
    for (size_t i = 1; i < 5; ++i) context.set_output(i, statistics_type, context.input(3).shape);
    if (!context.has_shapes()) return;
    const Dims& x = context.shape(0);
    require(!x.empty(), "input 0 needs a batch axis, got a scalar");
    Dims expected(x.begin() + 1, params_.is_per_channel && x.size() > 1 ? x.begin() + 2 : x.end());
    if (expected.empty()) expected = {1};
    for (size_t i = 1; i < 5; ++i)
      require(std::ranges::equal(context.shape(i), expected, may_equal), "input ", i, " must have shape ", expected,
              " to fit the channels of ", x, ", got ", context.shape(i));
  }

  void prepare(PrepareContext& context) override {
    for (size_t i = 1; i < 5; ++i) {
      const Tensor* given = context.constant(i);
      if (!given || given->type() != DataType::float32 || given->count() != context.constant(1)->count()) return;
    }
    prepared_ = batch_norm_affine(DataType::float32, *context.constant(1), *context.constant(2), *context.constant(3),
                                  *context.constant(4), params_.epsilon);
  }

  void compute(ComputeContext& context) const override {
    const Shape& shape = context.input(0).shape();
    const Lines channels = lines_over(shape, 1, params_.is_per_channel && shape.size() > 1 ? 2 : shape.size());
    apply(context, channels, params_.is_training ? train(context, channels) : given_affine(context));
  }

  ChannelsLast channels_last(const InferContext& /*context*/) const override {
    return possible_if(params_.is_per_channel && !params_.is_training);
  }

  void compute_channels_last(ComputeContext& context) const override {
    const Shape& shape = context.input(0).shape();
    apply(context, lines_over(shape, shape.size() - 1, shape.size()), given_affine(context));
  }

 private:
  ChannelAffine given_affine(const ComputeContext& context) const {
    if (prepared_.s.type() == context.input(0).type()) return prepared_;
    return batch_norm_affine(context.input(0).type(), context.input(1), context.input(2), context.input(3),
                             context.input(4), params_.epsilon);
  }

  // Takes the statistics of the batch, and sets the outputs that depend on them alone: 1 and 2 are the running mean
  // and variance, which update inputs 3 and 4, and 3 and 4 are those of this batch.
  ChannelAffine train(ComputeContext& context, const Lines& channels) const {
    const Tensor x = context.input(0).reshaped({channels.outer, channels.length, channels.inner});
    const Tensor rows = transposed(context, x, {1, 0, 2}).reshaped({channels.length, channels.outer * channels.inner});
    const RowStatistics<Tensor> statistics = statistics_of_rows(TensorMath(context, x.type()), rows);
    const Tensor& mean = statistics.mean;
    const Tensor& variance = statistics.variance;
    for (size_t i = 1; i < 5; ++i) {
      if (!context.has_output(i)) continue;
      Tensor& output = context.output(i);
      dispatch(FloatTypes(), output.type(), [&]<class T>() {
        const T momentum = params_.momentum;
        for (int64_t c = 0; c < channels.length; ++c) {
          const T now = element<T>(i % 2 == 1 ? mean : variance, c);
          output.mutable_data<T>()[c] =
              i > 2 ? now : element<T>(context.input(i + 2), c) * momentum + now * (1 - momentum);
        }
      });
    }
    return batch_norm_affine(x.type(), context.input(1), context.input(2), mean, variance, params_.epsilon);
  }

  void apply(ComputeContext& context, const Lines& channels, const ChannelAffine& affine) const {
    const Tensor& x = context.input(0);
    Tensor& y = context.output();
    if (x.type() == DataType::float32) {
      const Shape shape = {channels.outer, channels.length, channels.inner};
      const Shape per_channel = {channels.length, 1};
      const kernels::FormulaOperand operands[] = {
          {x.data<float>(), &shape}, {affine.s.data<float>(), &per_channel}, {affine.t.data<float>(), &per_channel}};
      return kernels::evaluate(device_of(context), formula_, operands, shape, y.mutable_data<float>());
    }
    context.parallel_for(x.count(), 20, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t c = i / channels.inner % channels.length;
        y.mutable_data<double>()[i] =
            std::fma(x.data<double>()[i], affine.s.data<double>()[c], affine.t.data<double>()[c]);
      }
    });
  }

  BatchNormParams params_;
  kernels::Formula formula_;
  ChannelAffine prepared_;
};

}  // namespace

BatchNormParams BatchNormParams::of(const Node& node) {
  // Before opset 14, asking for the statistics is what selects training.
  if (node.opset < 7) node.accept_attribute("is_test");
  const bool gives_statistics = node.output(1) || node.output(2) || node.output(3) || node.output(4);
  return {.epsilon = node.get<float>("epsilon", 1e-5F),
          .momentum = node.get<float>("momentum", 0.9F),
          .is_training = node.opset < 14 ? gives_statistics : node.get<int64_t>("training_mode", 0) != 0,
          .is_per_channel = node.opset >= 9 || node.get<int64_t>("spatial", 1) != 0};
}

ChannelAffine batch_norm_affine(DataType x_type, const Tensor& scale, const Tensor& bias, const Tensor& mean,
                                const Tensor& variance, float epsilon) {
  const int64_t channels = scale.count();
  require(bias.count() == channels && mean.count() == channels && variance.count() == channels,
          "scale, bias, mean and variance must be of one size, got ", scale, ", ", bias, ", ", mean, " and ", variance);
  const DataType type = x_type == DataType::float64 ? x_type : DataType::float32;
  ChannelAffine affine = {Tensor::allocate(type, {channels}), Tensor::allocate(type, {channels})};
  dispatch(FloatTypes(), type, [&]<class T>() {
    for (int64_t c = 0; c < channels; ++c) {
      const T s = element<T>(scale, c) / std::sqrt(element<T>(variance, c) + epsilon);
      affine.s.mutable_data<T>()[c] = s;
      affine.t.mutable_data<T>()[c] = std::fma(-element<T>(mean, c), s, element<T>(bias, c));
    }
  });
  return affine;
}

void define_batch_normalization(OperatorRegistry& registry) {
  const auto in_training = [](const Node& node) -> std::string_view {
    return BatchNormParams::of(node).is_training ? "normalizes by the statistics of the whole batch" : "";
  };
  registry.add<BatchNormalization>({.name = "BatchNormalization",
                                    .inputs = {5},
                                    .outputs = {1, 5},
                                    .widens_halves = true,
                                    .batch_dependence = in_training});
}

}  // namespace isonnx::ops
