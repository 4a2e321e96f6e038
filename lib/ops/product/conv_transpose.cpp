#include "kernels/conv/planar.hpp"
#include "kernels/movement/strided_copy.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/dispatch.hpp"
#include "lib/ops/base/permutation.hpp"
#include "lib/ops/base/shape_checks.hpp"
#include "lib/ops/base/traits.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/tensor_math.hpp"
#include "lib/ops/product/product.hpp"
#include "lib/ops/product/spreading.hpp"
#include "lib/ops/tensor/views.hpp"

namespace isonnx::ops {
namespace {

class ConvTranspose : public OperatorWithTraits {
 public:
  explicit ConvTranspose(const Node& node)
      : params_(ConvParams::of(node)),
        output_padding_(node.get<Attribute::Ints>("output_padding", {})),
        output_sizes_(node.get<Attribute::Ints>("output_shape", {})) {
    for (const int64_t size : output_padding_) require_valid(size >= 0, "attribute 'output_padding' is negative");
  }

  void infer(InferContext& context) const override {
    require_type(context, 0, is_floating);
    const DataType type = common_type(context);
    if (!context.has_shape(1)) return context.set_output(0, type);
    const Dims& w = context.shape(1);
    require(w.size() >= 3, "the weights need a spatial axis, got shape ", w);
    require_rank(context, 0, w.size());
    const Dims x = context.input(0).shape.value_or(Dims(w.size()));
    const size_t rank = w.size() - 2;
    params_.window.check_rank(rank);
    require_valid(output_padding_.empty() || output_padding_.size() == rank, "attribute 'output_padding' must hold ",
                  rank, " values, got ", output_padding_);
    require_valid(output_sizes_.empty() || output_sizes_.size() == rank || output_sizes_.size() == rank + 2,
                  "attribute 'output_shape' must hold ", rank, " values, got ", output_sizes_);
    require_multiple(unify(x[1], w[0], "the channels of the input and of the weights"), params_.groups, "the channels");
    Dims output = {x[0], w[1] * params_.groups};
    require_shape(context, 2, {output[1]});
    for (size_t axis = 0; axis < rank; ++axis) {
      require(w[axis + 2] != 0, "the kernel is empty: the weights are ", w);
      if (!params_.window.kernel.empty())
        unify(w[axis + 2], params_.window.kernel[axis], "kernel_shape and the weights' sizes");
      output.push_back(output_size(axis, rank, x[axis + 2], w[axis + 2]));
      require(!output.back().is_number() || output.back().number() > 0, "spatial axis ", axis,
              " of the output would have size ", output.back());
    }
    context.set_output(0, type, std::move(output));
  }

  void prepare(PrepareContext& context) override {
    const Tensor* w = packable_constant(context, 1, 3, Arity::any);
    if (!w || w->shape()[0] % params_.groups != 0) return;
    packed_ = pack(device_of(context), *w, nullptr);
    context.release(1);
  }

  void compute(ComputeContext& context) const override {
    if (context.output_shape().count() == 0) return static_cast<void>(context.output());
    const Tensor& planes = context.input(0);
    if (packed_.plain && planes.count() > 0) {
      const Shape perm = to_channels_last(planes.rank());
      const Shape& w = context.input(1).shape();
      const kernels::Window window = resolve(permuted(planes.shape(), perm), w, permuted(context.output_shape(), perm));
      if (reaches_each_output_once(window)) return tile_planes(context);
      if (has_few_products(w) && planes.shape().back() >= kernels::narrowest_plane)
        return spread_planes(context, window);
    }
    through_channels_last(context, [&](const Tensor& x, Tensor& y) { convolve(context, x, y); });
  }

  ChannelsLast channels_last(const InferContext& context) const override {
    const Tensor* w = context.constant(1);
    return w && suits_planes(w->shape()) ? ChannelsLast::preferred_in_company : ChannelsLast::preferred;
  }
  void compute_channels_last(ComputeContext& context) const override {
    if (context.output().count() > 0) convolve(context, context.input(0), context.output());
  }

  SourceKind source_kind() const override { return SourceKind::product; }
  std::unique_ptr<Source> source(const ComputeContext& context, bool is_channels_last) const override {
    if (!is_channels_last || !packed_ || context.input(0).count() == 0) return nullptr;
    const kernels::Window window = resolve(context.input(0).shape(), context.input(1).shape(), context.output_shape());
    const auto run = [this, window, channels = context.output_shape().back()](
                         const ComputeContext& step, const Tensor& x, float* y, const kernels::Epilogue& epilogue) {
      spread_floats(step, window, packed_, x, {y, channels}, epilogue);
    };
    return std::make_unique<Source>(Source{LoopSource{run}, context.has_input(2)});
  }

  double flops(const ComputeContext& context) const override {
    const Shape& w = context.input(1).shape();
    return 2 * static_cast<double>(context.input(0).count()) * static_cast<double>(w.count(1, w.size()));
  }

 private:
  // The products of a pixel then take less time to turn channels-last than the pixel itself.
  static bool has_few_products(const Shape& w) { return w.count(1, w.size()) <= w[0]; }

  // Whether a channels-first input may be best left as it is.
  bool suits_planes(const Shape& w) const {
    constexpr int64_t most_weights = 64 << 10;
    return params_.groups == 1 && w.size() > 2 && w.size() <= 4 && w.count() > 0 && w.count() <= most_weights &&
           (has_few_products(w) || params_.window.strides == w.slice(2, w.size()));
  }

  // The output's size along an axis before any of it is cut off as padding.
  Dim full_size(size_t axis, const Dim& input, const Dim& kernel) const {
    return (input - 1) * params_.window.stride(axis) + (kernel - 1) * params_.window.dilation(axis) + 1 +
           (output_padding_.empty() ? 0 : output_padding_[axis]);
  }

  Dim output_size(size_t axis, size_t rank, const Dim& input, const Dim& kernel) const {
    const WindowParams& window = params_.window;
    if (!output_sizes_.empty()) return output_sizes_[output_sizes_.size() - rank + axis];
    if (window.pads_automatically()) return input * window.stride(axis);
    return full_size(axis, input, kernel) - window.pad_begin(axis) - window.pad_end(axis);
  }

  // A single spatial axis gets one of size 1 in front, so that there are always lines to make bands of.
  kernels::Window resolve(const Shape& x, const Shape& w, const Shape& y) const {
    const size_t rank = w.size() - 2;
    kernels::Window window;
    if (rank == 1) window = {{1}, {1}, {1}, {1}, {1}, {0}, {}};
    for (size_t axis = 0; axis < rank; ++axis) {
      int64_t pad = params_.window.pad_begin(axis);
      if (!output_sizes_.empty() || params_.window.pads_automatically()) {
        const int64_t total = max(full_size(axis, x[axis + 1], w[axis + 2]) - y[axis + 1], 0).number();
        pad = params_.window.auto_pad == AutoPad::same_upper ? total / 2 : total - total / 2;
      }
      window.input.push_back(x[axis + 1]);
      window.output.push_back(y[axis + 1]);
      window.kernel.push_back(w[axis + 2]);
      window.strides.push_back(params_.window.stride(axis));
      window.dilations.push_back(params_.window.dilation(axis));
      window.pads_begin.push_back(pad);
    }
    return window;
  }

  // From [group, channel, filter, tap] to a matrix of channels by [group, tap, filter].
  SpreadWeights pack(const kernels::Device& device, const Tensor& w, Host* host) const {
    const Shape shape = {params_.groups, w.shape()[0] / params_.groups, w.shape()[1], w.shape().count(2, w.rank())};
    Tensor matrix = host ? host->allocate(w.type(), shape) : Tensor::allocate(w.type(), shape);
    const bool is_depthwise = shape[1] == 1 && shape[2] == 1 && params_.groups > 1;
    if (w.count() > 0)
      kernels::transpose(device, w.bytes(), matrix.mutable_bytes(), element_size(w.type()), shape,
                         is_depthwise ? Shape{3, 0, 1, 2} : Shape{1, 0, 3, 2});
    if (is_depthwise) return {.depthwise = matrix};
    const int64_t columns = shape.count(2, 4);
    return {.matrix = {device, matrix, {{shape[1], columns, params_.groups}, params_.groups * columns}, host},
            .plain = !host && suits_planes(w.shape()) ? matrix.reshaped({shape[1], columns}) : Tensor()};
  }

  // An empty input sends nothing, however large its other axes and the kernel are.
  template <class T>
  static void add_bias_to_zeros(const Tensor* bias, Tensor& y) {
    for (int64_t i = 0; i < y.count(); ++i)
      y.mutable_data<T>()[i] = bias ? T{0} + bias->data<T>()[i % bias->count()] : T{0};
  }

  void convolve(const ComputeContext& context, const Tensor& x, Tensor& y) const {
    if (x.count() == 0)
      return dispatch(FloatTypes(), x.type(), [&]<class T>() { add_bias_to_zeros<T>(context.optional_input(2), y); });
    const Tensor& w = context.input(1);
    const kernels::Window window = resolve(x.shape(), w.shape(), y.shape());
    const SpreadWeights fresh = packed_ ? SpreadWeights() : pack(device_of(context), w, &context.host());
    const SpreadWeights& weights = packed_ ? packed_ : fresh;
    const Tensor* bias = context.optional_input(2);
    const int64_t channels = y.shape().back();
    if (x.type() == DataType::float32)
      return spread_floats(context, window, weights, x, {y.mutable_data<float>(), channels},
                           bias ? bias->data<float>() : nullptr);
    const auto add_bias = [&](int64_t /*pixel*/, double* sums, int64_t count) {
      for (int64_t i = 0; bias && i < count * channels; ++i) sums[i] += bias->data<double>()[i % channels];
    };
    spread<double>(context, window, weights, params_.groups, x, {y.mutable_data<double>(), channels, add_bias});
  }

  void spread_planes(ComputeContext& context, const kernels::Window& window) const {
    const Tensor& x = context.input(0);
    const Shape perm = to_channels_last(x.rank());
    Tensor y = context.allocate(DataType::float32, permuted(context.output_shape(), perm));
    spread_floats(context, window, packed_, x, {y.mutable_data<float>(), y.shape().back()},
                  context.has_input(2) ? context.input(2).data<float>() : nullptr, true);
    set_transposed_output(context, y, y.shape(), inverse(perm));
  }

  // Each tap of each filter makes a plane, and those are interleaved.
  void tile_planes(ComputeContext& context) const {
    const Tensor& x = context.input(0);
    const Shape& w = context.input(1).shape();
    const auto axes = static_cast<int64_t>(w.size()) - 2;
    const int64_t pixels = x.shape().count(2, x.rank());
    Tensor planes =
        multiplied(context, transposed(context, packed_.plain, {1, 0}), x.reshaped({x.shape()[0], w[0], pixels}));
    if (context.has_input(2)) {
      planes = TensorMath(context, DataType::float32)(Opcode::add,
                                                      planes.reshaped({planes.count() / w[1] / pixels, w[1], pixels}),
                                                      context.input(2).reshaped({w[1], 1}));
    }
    Shape shape = {x.shape()[0]};  // [batch, taps..., filter, pixels...]
    shape.append(w.slice(2, w.size()));
    shape.push_back(w[1]);
    shape.append(x.shape().slice(2, x.rank()));
    Shape perm = {0, axes + 1};
    for (int64_t axis = 0; axis < axes; ++axis) perm.append(Shape{axes + 2 + axis, 1 + axis});
    set_transposed_output(context, planes, shape, perm);
  }

  void spread_floats(const ComputeContext& context, const kernels::Window& window, const SpreadWeights& weights,
                     const Tensor& x, kernels::ImageTarget y, const kernels::Epilogue& epilogue,
                     bool has_planes = false) const {
    const auto finish = [&](int64_t pixel, float* sums, int64_t count) {
      epilogue.apply(pixel, 0, {sums, y.stride, count, y.stride});
    };
    spread<float>(context, window, weights, params_.groups, x, {y.pixels, y.stride, finish}, has_planes);
  }

  ConvParams params_;
  Shape output_padding_;
  Shape output_sizes_;
  SpreadWeights packed_;
};

}  // namespace

void define_conv_transpose(OperatorRegistry& registry) {
  registry.add<ConvTranspose>({.name = "ConvTranspose", .inputs = {2, 3}, .widens_halves = true});
}

}  // namespace isonnx::ops
