#include "kernels/conv/convolution.hpp"
#include "kernels/conv/planar.hpp"
#include "lib/ops/base/arguments.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/permutation.hpp"
#include "lib/ops/base/ranges.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/tensor_math.hpp"
#include "lib/ops/product/product.hpp"
#include "lib/ops/product/weights.hpp"
#include "lib/ops/tensor/views.hpp"

namespace isonnx::ops {
namespace {

class Conv : public OperatorWithTraits {
 public:
  explicit Conv(const Node& node) : params_(ConvParams::of(node)) {}
  explicit Conv(ConvParams params) : params_(std::move(params)) {}

  void infer(InferContext& context) const override {
    require_type(context, 0, {DataType::float32, DataType::float64, DataType::float16, DataType::bfloat16});
    const DataType type = common_type(context);
    require_rank(context, 2, 1);
    if (!context.has_shape(1)) return context.set_output(0, type);
    const Dims& weights = context.shape(1);
    if (context.has_shape(2) && !weights.empty())
      unify(context.shape(2)[0], weights[0], "the numbers of biases and filters");
    const Dims input = context.has_shape(0) ? context.shape(0) : Dims(weights.size());
    context.set_output(0, type, params_.output_shape(input, weights));
  }

  bool view_weights(const Shape& shape, WeightView& view) const override {
    if (params_.algorithms != ConvAlgorithms::direct) return false;
    if (shape.size() < 3 || shape[0] % params_.groups != 0 || PackedFilters::is_depthwise(shape, params_.groups))
      return false;
    view = {PackedFilters::matrix_shape(shape, params_.groups), true};
    return true;
  }
  void adopt(const kernels::PackedWeights& weights) override { filters_ = PackedFilters(weights); }

  void prepare(PrepareContext& context) override {
    const Tensor* weights = packable_constant(context, 1, 3, Arity::any);
    if (weights && params_.algorithms != ConvAlgorithms::direct) {
      filters_ = PackedFilters::for_winograd(device_of(context), *weights, params_.algorithms == ConvAlgorithms::both);
    } else if (weights && weights->shape()[0] % params_.groups == 0 &&
               PackedFilters::is_depthwise(weights->shape(), params_.groups)) {
      filters_ = {weights->data<float>(), weights->shape(), params_.groups,
                  Tensor::allocate(DataType::float32, weights->shape())};
    } else {
      return;
    }
    context.release(1);
  }

  void compute(ComputeContext& context) const override {
    const Tensor& input = context.input(0);
    if (context.output_shape().count() == 0) return static_cast<void>(context.output());
    if (input.type() == DataType::float64) return compute_float64(context);
    if (is_thin_product(context.input(1).shape())) return multiply_planes(context);
    if (suits_planes(input.shape().slice(2, input.rank()), context.input(1).shape())) return convolve_planes(context);
    through_channels_last(context, [&](const Tensor& image, Tensor& output) { convolve(context, image, output); });
  }

  ChannelsLast channels_last(const InferContext& context) const override {
    const std::optional<Shape> weights = context.input(1).fixed_shape();
    if (!weights) return ChannelsLast::preferred;
    if (is_thin_product(*weights)) return ChannelsLast::possible;
    if (!kernels::has_planar_form(*weights)) return ChannelsLast::preferred;
    const std::optional<Shape> sizes = to_shape(Dims(context.shape(0).begin() + 2, context.shape(0).end()));
    return !sizes || suits_planes(*sizes, *weights) ? ChannelsLast::preferred_in_company : ChannelsLast::preferred;
  }
  void compute_channels_last(ComputeContext& context) const override {
    if (context.output().count() > 0) convolve(context, context.input(0), context.output());
  }

  SourceKind source_kind() const override { return SourceKind::convolution; }
  std::unique_ptr<Source> source(const ComputeContext& context, bool is_channels_last) const override {
    const Shape& image = context.input(0).shape();
    if (!is_channels_last || !filters_ || image.count() == 0) return nullptr;
    const kernels::Layer layer = {window_over(image, context.input(1).shape()), image.back(), &filters_};
    return std::make_unique<Source>(Source{WindowSource{layer}, context.has_input(2)});
  }

  double flops(const ComputeContext& context) const override {
    const Shape& weights = context.input(1).shape();
    return 2 * static_cast<double>(context.output_shape().count()) *
           static_cast<double>(weights.count(1, weights.size()));
  }

 private:
  using PackedFilters = kernels::PackedFilters;

  kernels::Window window_over(const Shape& image, const Shape& weights) const {
    return window_over_planes(image.slice(1, image.size() - 1), weights);
  }

  kernels::Window window_over_planes(const Shape& sizes, const Shape& weights) const {
    return window_of(params_.window, sizes, weights.slice(2, weights.size()));
  }

  // So few pointwise filters take less time than turning their input channels-last would.
  bool is_thin_product(const Shape& weights) const {
    const WindowParams& window = params_.window;
    return weights.size() > 2 && weights[0] <= 4 && weights[1] > 1 && weights.count(2, weights.size()) == 1 &&
           params_.groups == 1 && window.strides.count() == 1 && !window.is_padded();
  }

  bool suits_planes(const Shape& sizes, const Shape& weights) const {
    return params_.algorithms == ConvAlgorithms::direct &&
           kernels::suits_planes(weights, params_.groups, window_over_planes(sizes, weights));
  }

  // [filter, term], of filters that are fed or make a matrix.
  Tensor filter_rows(const ComputeContext& context) const {
    const Shape& shape = context.input(1).shape();
    const int64_t depth = shape.count(1, shape.size());
    if (!filters_)
      return transposed(context, context.input(1), to_channels_last(shape.size())).reshaped({shape[0], depth});
    Tensor rows = context.allocate(DataType::float32, {shape[0], depth});
    for (int64_t i = 0; i < shape[0]; ++i)
      filters_.matrix().copy_column(i, DataType::float32, rows.mutable_bytes() + i * depth * sizeof(float));
    return rows;
  }

  void convolve_planes(ComputeContext& context) const {
    const Tensor& x = context.input(0);
    const Tensor& w = context.input(1);
    const Tensor terms =
        filters_.depthwise() ? filters_.depthwise() : transposed(context, filter_rows(context), {1, 0});
    kernels::convolve_planes(device_of(context), window_over_planes(x.shape().slice(2, x.rank()), w.shape()),
                             x.shape()[0], params_.groups, w.shape(), x.data<float>(), terms.data<float>(),
                             context.has_input(2) ? context.input(2).data<float>() : nullptr,
                             context.output().mutable_data<float>());
  }

  // The filters times each image's planes.
  void multiply_planes(ComputeContext& context) const {
    const Tensor& x = context.input(0);
    const int64_t filters = context.input(1).shape()[0];
    const int64_t channels = x.shape()[1];
    const TensorMath f(context, DataType::float32);
    Tensor y =
        multiplied(context, filter_rows(context), x.reshaped({x.shape()[0], channels, x.shape().count(2, x.rank())}));
    if (context.has_input(2)) y = f(Opcode::add, y, context.input(2).reshaped({filters, 1}));
    context.set_output(0, y.reshaped(context.output_shape()));
  }

  PackedFilters pack_briefly(const ComputeContext& context, Tensor& memory) const {
    const Tensor& weights = context.input(1);
    if (PackedFilters::is_depthwise(weights.shape(), params_.groups))
      return {weights.data<float>(), weights.shape(), params_.groups,
              context.allocate(DataType::float32, weights.shape())};
    const kernels::WeightShape shape = PackedFilters::matrix_shape(weights.shape(), params_.groups);
    return PackedFilters(
        pack_for_step(context.host(), {DataType::float32, weights.bytes(), 1, shape.depth}, shape, memory));
  }

  void convolve(const ComputeContext& context, const Tensor& image, Tensor& output) const {
    Tensor memory;
    const PackedFilters filters = filters_ ? filters_ : pack_briefly(context, memory);
    filters.convolve(device_of(context), window_over(image.shape(), context.input(1).shape()), image.shape()[0],
                     image.data<float>(), output.mutable_data<float>(), filters.filters(),
                     context.has_input(2) ? context.input(2).data<float>() : nullptr);
  }

  void compute_float64(ComputeContext& context) const {
    const Tensor& input = context.input(0);
    const Tensor& weights = context.input(1);
    kernels::convolve_plain(
        device_of(context), window_over_planes(input.shape().slice(2, input.rank()), weights.shape()), input.shape()[0],
        params_.groups, input.data<double>(), weights.data<double>(), weights.shape(),
        context.has_input(2) ? context.input(2).data<double>() : nullptr, context.output().mutable_data<double>());
  }

  ConvParams params_;
  PackedFilters filters_;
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

std::unique_ptr<Operator> make_conv(const ConvParams& params) { return std::make_unique<Conv>(params); }

void define_conv(OperatorRegistry& registry) {
  registry.add<Conv>({.name = "Conv", .inputs = {2, 3}, .widens_halves = true, .range = bounds::of_product});
}

}  // namespace isonnx::ops
