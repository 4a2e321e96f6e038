#include <algorithm>

#include "kernels/movement/odometer.hpp"
#include "kernels/movement/strided_copy.hpp"
#include "kernels/widest.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/dispatch.hpp"
#include "lib/ops/base/shape_checks.hpp"
#include "lib/ops/base/traits.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/product/product.hpp"
#include "lib/ops/product/weights.hpp"
#include "lib/ops/tensor/views.hpp"

namespace isonnx::ops {
namespace {

struct IndexRange {
  int64_t begin;
  int64_t end;
};

// One of the two.
struct SpreadWeights {
  Weights matrix{};
  /// [tap, channel]
  Tensor depthwise{};

  explicit operator bool() const { return matrix || depthwise; }
};

// One run on channels-last tensors, in which tap t of input position i reaches `i * stride - pad + t * dilation`.
// Neither tensor is empty.
//
// A single product gives what each input pixel sends through each tap, as [group, tap, channel]. The output is made in
// bands along the first spatial axis, so that those products are summed while they are in cache. Where each group has
// one channel and one filter, there is no such product: each term is made as it is added.
template <class T>
class Spreading {
 public:
  Spreading(const ComputeContext& context, const kernels::Window& window, const SpreadWeights& weights, int64_t groups,
            const Tensor& x, Tensor& y)
      : context_(context),
        window_(window),
        weights_(weights),
        x_(x),
        y_(y),
        last_(window.rank() - 1),
        groups_(groups),
        channels_(y.shape().back()),
        taps_(window.kernel.count()),
        products_per_pixel_(weights.depthwise ? 0 : Shape{taps_, channels_}.count()),
        slab_pixels_(window.input.count(1, window.rank())) {}

  void run() const {
    const int64_t slab_size = Shape{slab_pixels_, products_per_pixel_}.count();
    const int64_t stride = window_.strides[0];
    const int64_t overlap = (window_.kernel[0] - 1) * window_.dilations[0] / stride;
    // Neighbouring bands both multiply the input that they share, so a band is much longer than that.
    const int64_t slabs =
        std::max({int64_t{1}, band_size / std::max<int64_t>(1, slab_size),
                  band_pixels / std::max<int64_t>(1, slab_pixels_), 8 * std::min(overlap, window_.input[0])});
    const int64_t band_length = slabs >= window_.input[0] ? window_.output[0] : slabs * stride;
    const int64_t bands = kernels::divide_up(window_.output[0], band_length);
    const int64_t jobs = x_.shape()[0] * bands;
    const int64_t threads = device_of(context_).threads();
    const int64_t shares = jobs % threads == 0 || jobs > 4 * threads ? threads : 1;
    const int64_t most_slabs = std::min(window_.input[0], slabs + std::min(overlap, window_.input[0]) + 1);
    Tensor buffers = context_.allocate(x_.type(), {shares, most_slabs, slab_size});
    context_.parallel_for(shares, y_.count() / shares * 2, [&](int64_t first, int64_t end) {
      T* products = buffers.mutable_data<T>() + first * most_slabs * slab_size;
      for (int64_t job = jobs * first / shares; job < jobs * end / shares; ++job) {
        context_.host().check_cancelled();
        const int64_t start = job % bands * band_length;
        run_band(job / bands, {start, std::min(start + band_length, window_.output[0])}, products);
      }
    });
  }

 private:
  // A band's products should fit the second-level cache, and have enough rows to be worth reading the weights for.
  static constexpr int64_t band_size = 32 << 10;
  static constexpr int64_t band_pixels = 192;

  // The first input position along an axis whose tap lands at or after `output`.
  int64_t first_reaching(size_t axis, int64_t tap, int64_t output) const {
    const int64_t distance = output + window_.pads_begin[axis] - tap * window_.dilations[axis];
    return std::min(kernels::divide_up(std::max<int64_t>(0, distance), window_.strides[axis]), window_.input[axis]);
  }

  void run_band(int64_t image, IndexRange band, T* products) const {
    const IndexRange slabs = {first_reaching(0, window_.kernel[0] - 1, band.begin), first_reaching(0, 0, band.end)};
    const int64_t depth = x_.shape().back();
    const T* x = x_.data<T>() + (image * window_.input[0] + slabs.begin) * slab_pixels_ * depth;
    if (!weights_.depthwise)
      weights_.matrix.multiply(device_of(context_), (slabs.end - slabs.begin) * slab_pixels_, Block<const T>{x, depth},
                               nullptr, Block<T>{products, products_per_pixel_});

    const Shape lines = window_.output.slice(0, last_);
    const int64_t lines_per_slab = window_.output.count(1, last_);
    const int64_t first = band.begin * lines_per_slab;
    const int64_t line_size = window_.output[last_] * channels_;
    T* y = y_.mutable_data<T>() + (image * lines.count() + first) * line_size;
    const int64_t cost = line_size + 10 * taps_;
    context_.parallel_for((band.end - band.begin) * lines_per_slab, cost, [&](int64_t begin, int64_t end) {
      kernels::Odometer line(lines, first + begin);
      for (int64_t i = begin; i < end; ++i, line.advance()) {
        const Block<T> target = {y + i * line_size, channels_};
        std::fill_n(target.data, line_size, T{0});
        add_taps({line, weights_.depthwise ? x : products, slabs.begin * slab_pixels_, target}, 0, 0, 0);
        if (const Tensor* bias = context_.optional_input(2))
          add(target, {bias->data<T>(), 0}, window_.output[last_], channels_);
      }
    });
  }

  // The output pixels along the last axis, and the products (or, depthwise, the input pixels) from `first_pixel` on.
  struct Line {
    const kernels::Odometer& position;
    const T* products;
    int64_t first_pixel;
    Block<T> target;
  };

  // Adds the taps that reach a line in row-major order. `pixel` and `tap` count over the axes before `axis`.
  void add_taps(const Line& line, size_t axis, int64_t pixel, int64_t tap) const {
    const int64_t stride = window_.strides[axis];
    for (int64_t t = 0; t < window_.kernel[axis]; ++t) {
      const IndexRange reached = axis == last_ ? IndexRange{0, window_.output[axis]}
                                               : IndexRange{line.position[axis], line.position[axis] + 1};
      const IndexRange sources = {first_reaching(axis, t, reached.begin), first_reaching(axis, t, reached.end)};
      if (sources.begin == sources.end) continue;
      const int64_t next_pixel = pixel * window_.input[axis] + sources.begin;
      const int64_t next_tap = tap * window_.kernel[axis] + t;
      if (axis < last_) {
        add_taps(line, axis + 1, next_pixel, next_tap);
        continue;
      }
      const int64_t column = sources.begin * stride - window_.pads_begin[axis] + t * window_.dilations[axis];
      if (weights_.depthwise) {
        add_weighted({line.target.from(column, 0).data, stride * channels_},
                     line.products + (next_pixel - line.first_pixel) * channels_,
                     weights_.depthwise.template data<T>() + next_tap * channels_, sources.end - sources.begin);
        continue;
      }
      const int64_t width = channels_ / groups_;
      const Block<const T> products = {line.products, products_per_pixel_};
      for (int64_t group = 0; group < groups_; ++group)
        add({line.target.from(column, group * width).data, stride * channels_},
            products.from(next_pixel - line.first_pixel, (group * taps_ + next_tap) * width),
            sources.end - sources.begin, width);
    }
  }

  void add_weighted(Block<T> target, const T* pixels, const T* weights, int64_t count) const {
    kernels::run_widest(device_of(context_).isa(), [=, channels = channels_] {
      for (int64_t i = 0; i < count; ++i) {
        T* const sums = target.from(i, 0).data;
        ISONNX_INDEPENDENT for (int64_t c = 0; c < channels; ++c) sums[c] += pixels[i * channels + c] * weights[c];
      }
    });
  }

  void add(Block<T> target, Block<const T> source, int64_t rows, int64_t columns) const {
    if (columns >= 8) {
      const BlockArithmetic<T> op = {device_of(context_).template kernels<kernels::ElementwiseKernels>(), rows,
                                     columns};
      return op(target, Opcode::add, target, source);
    }
    for (int64_t column = 0; column < columns; ++column)
      for (int64_t row = 0; row < rows; ++row) *target.from(row, column).data += *source.from(row, column).data;
  }

  const ComputeContext& context_;
  const kernels::Window& window_;
  const SpreadWeights& weights_;
  const Tensor& x_;
  Tensor& y_;
  size_t last_;
  int64_t groups_;
  int64_t channels_;
  int64_t taps_;
  int64_t products_per_pixel_;
  // The input pixels that share a position on the first axis.
  int64_t slab_pixels_;
};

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
    through_channels_last(context, [&](const Tensor& x, Tensor& y) { spread(context, x, y); });
  }

  ChannelsLast channels_last(const InferContext& /*context*/) const override { return ChannelsLast::preferred; }
  void compute_channels_last(ComputeContext& context) const override {
    if (context.output().count() > 0) spread(context, context.input(0), context.output());
  }

  double flops(const ComputeContext& context) const override {
    const Shape& w = context.input(1).shape();
    return 2 * static_cast<double>(context.input(0).count()) * static_cast<double>(w.count(1, w.size()));
  }

 private:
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
    return {{device, matrix, {{shape[1], columns, params_.groups}, params_.groups * columns}, host}};
  }

  // An empty input sends nothing, however large its other axes and the kernel are.
  template <class T>
  static void add_bias_to_zeros(const Tensor* bias, Tensor& y) {
    for (int64_t i = 0; i < y.count(); ++i)
      y.mutable_data<T>()[i] = bias ? T{0} + bias->data<T>()[i % bias->count()] : T{0};
  }

  void spread(const ComputeContext& context, const Tensor& x, Tensor& y) const {
    if (x.count() == 0)
      return dispatch(FloatTypes(), x.type(), [&]<class T>() { add_bias_to_zeros<T>(context.optional_input(2), y); });
    const Tensor& w = context.input(1);
    const kernels::Window window = resolve(x.shape(), w.shape(), y.shape());
    const SpreadWeights fresh = packed_ ? SpreadWeights() : pack(device_of(context), w, &context.host());
    dispatch(FloatTypes(), x.type(),
             [&]<class T>() { Spreading<T>(context, window, packed_ ? packed_ : fresh, params_.groups, x, y).run(); });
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
