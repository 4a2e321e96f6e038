#include "kernels/convolution.hpp"
#include "lib/ops/arguments.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/evaluate.hpp"
#include "lib/ops/layer_operator.hpp"
#include "lib/ops/permutation.hpp"
#include "lib/ops/product/product.hpp"

namespace isonnx::ops {
namespace {

class Conv : public ProductOperator, public LayerOperator {
 public:
  explicit Conv(const Node& node) : Conv(ConvParams::of(node), false) {}
  Conv(ConvParams params, bool is_channels_last) : params_(std::move(params)), is_channels_last_(is_channels_last) {}

  void infer(InferContext& context) const override {
    require_type(context, 0, {DataType::float32, DataType::float64, DataType::float16, DataType::bfloat16});
    const DataType type = common_type(context);
    require_rank(context, 2, 1);
    if (!context.has_shape(1)) return context.set_output(0, type);
    const Dims& weights = context.shape(1);
    if (context.has_shape(2) && !weights.empty())
      unify(context.shape(2)[0], weights[0], "the numbers of biases and filters");
    const Dims input = context.has_shape(0) ? context.shape(0) : Dims(weights.size());
    if (!is_channels_last_) return context.set_output(0, type, params_.output_shape(input, weights));
    const Dims output = params_.output_shape(permuted(input, to_channels_first(input.size())), weights);
    context.set_output(0, type, permuted(output, to_channels_last(output.size())));
  }

  void prepare(PrepareContext& context) override {
    const Tensor* weights = context.constant(1);
    if (!weights || weights->type() != DataType::float32 || weights->rank() < 3 || weights->count() == 0 ||
        weights->shape()[0] % params_.groups != 0)
      return;
    filters_ = kernels::PackedFilters(context.device(), weights->data<float>(), weights->shape(), params_.groups);
    context.release(1);
  }

  void compute_with(ComputeContext& context, const Tail* tail) const override {
    const Tensor& input = context.input(0);
    if (context.output_shape().count() == 0) {
      context.output();  // allocates the empty output
    } else if (input.type() == DataType::float64) {
      compute_float64(context);
    } else if (is_channels_last_) {
      convolve(context, input, context.output(), tail);
    } else {
      const Eager op(context);
      const Shape perm = to_channels_last(input.rank());
      Tensor output = context.allocate(DataType::float32, permuted(context.output_shape(), perm));
      convolve(context, op("Transpose", {input}, {{"perm", perm}}), output, nullptr);
      context.set_output(0, op("Transpose", {output}, {{"perm", inverse(perm)}}));
      apply_tail(context, tail);
    }
  }

  double flops(const ComputeContext& context) const override {
    const Shape& weights = context.input(1).shape();
    return 2 * static_cast<double>(context.output_shape().count()) *
           static_cast<double>(weights.count(1, weights.size()));
  }

  bool is_layer() const override { return is_channels_last_; }

  std::optional<kernels::Layer> layer(const Shape& image, std::span<const Datum* const> parameters) const override {
    if (!filters_) return std::nullopt;
    const Shape& weights = parameters[0]->tensor().shape();
    const bool has_bias = parameters.size() > 1 && parameters[1];
    return kernels::Layer{.window = params_.window.resolve(image.slice(1, 3), weights.slice(2, 4)),
                          .input_channels = image.back(),
                          .filters = &filters_,
                          .bias = has_bias ? parameters[1]->tensor().data<float>() : nullptr};
  }

 private:
  void convolve(ComputeContext& context, const Tensor& input, Tensor& output, const Tail* tail) const {
    const Tensor& weights = context.input(1);
    const kernels::Window window =
        params_.window.resolve(input.shape().slice(1, input.rank() - 1), weights.shape().slice(2, weights.rank()));
    const BoundTail bound(context, context.has_input(2) ? context.input(2).data<float>() : nullptr, tail);
    const auto run = [&](const kernels::PackedFilters& filters) {
      filters.convolve(context.device(), window, input.shape()[0], input.data<float>(), output.mutable_data<float>(),
                       filters.filters(), bound.epilogue());
    };
    if (filters_) return run(filters_);
    const int64_t size = kernels::PackedFilters::storage_size(context.device(), weights.shape(), params_.groups);
    Tensor storage = context.allocate(DataType::float32, {size});
    run({context.device(), weights.data<float>(), weights.shape(), params_.groups, storage.mutable_data<float>()});
  }

  void compute_float64(ComputeContext& context) const {
    const Tensor& input = context.input(0);
    const Tensor& weights = context.input(1);
    const kernels::Window window =
        params_.window.resolve(input.shape().slice(2, input.rank()), weights.shape().slice(2, weights.rank()));
    kernels::convolve_plain(context.device(), window, input.shape()[0], params_.groups, input.data<double>(),
                            weights.data<double>(), weights.shape(),
                            context.has_input(2) ? context.input(2).data<double>() : nullptr,
                            context.output().mutable_data<double>());
  }

  ConvParams params_;
  bool is_channels_last_;
  kernels::PackedFilters filters_;
};

}  // namespace

ConvParams ConvParams::of(const Node& node) {
  ConvParams params = {WindowParams::of(node), node.get<int64_t>("group", 1)};
  require_valid(params.groups > 0, "attribute 'group' must be positive, got ", params.groups);
  return params;
}

Dims ConvParams::output_shape(const Dims& input, const Dims& weights) const {
  require(input.size() >= 3 && weights.size() == input.size(),
          "input and weights must have one rank of 3 or more, got ", input, " and ", weights);
  window.check_rank(input.size() - 2);
  unify(input[1], weights[1] * groups, "the input's channels and those of the weights in all groups");
  require(!weights[0].is_number() || weights[0].number() % groups == 0, weights[0], " filters do not make ", groups,
          " groups");
  Dims output = {input[0], weights[0]};
  for (size_t axis = 0; axis + 2 < input.size(); ++axis) {
    const Dim& size = weights[axis + 2];
    require(size != 0, "the kernel is empty: the weights are ", weights);
    const Dim kernel =
        window.kernel.empty() ? size : unify(size, window.kernel[axis], "kernel_shape and the weights' sizes");
    output.push_back(window.output_size(axis, input[axis + 2], kernel));
  }
  return output;
}

std::unique_ptr<ProductOperator> make_channels_last_conv(const ConvParams& params) {
  return std::make_unique<Conv>(params, true);
}

void define_conv(OperatorRegistry& registry) {
  registry.add<Conv>({.name = "Conv", .inputs = {2, 3}, .widens_halves = true});
}

}  // namespace isonnx::ops
