#include <array>
#include <cmath>

#include "kernels/movement/odometer.hpp"
#include "lib/ops/base/dispatch.hpp"
#include "lib/ops/base/shape_checks.hpp"
#include "lib/ops/base/window.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/tensor_math.hpp"
#include "lib/ops/product/product.hpp"
#include "lib/ops/tensor/views.hpp"

namespace isonnx::ops {
namespace {

// The corners of a cell double with each axis.
constexpr size_t most_axes = 6;

// The elements of a plane that linear interpolation blends, in row-major order. Those outside are zeros, and left out.
template <class T>
class Corners {
 public:
  void restart() {
    count_ = 1;
    corners_[0] = {0, 1};
  }

  void add_axis(T position, int64_t size) {
    if (!(position > -1 && position < static_cast<T>(size))) count_ = 0;
    if (count_ == 0) return;
    const auto low = static_cast<int64_t>(std::floor(position));
    const T share = position - std::floor(position);
    const int64_t first = low >= 0 ? 0 : 1;
    const int64_t found = std::min<int64_t>(2, size - low) - first;
    for (int64_t i = count_; i-- > 0;) {
      const Corner outer = corners_[i];
      for (int64_t side = first; side < first + found; ++side)
        corners_[i * found + side - first] = {outer.offset * size + low + side,
                                              outer.weight * (side == 0 ? 1 - share : share)};
    }
    count_ *= found;
  }

  T blend(const T* plane) const {
    T sum = 0;
    for (int64_t i = 0; i < count_; ++i) sum += corners_[i].weight * plane[corners_[i].offset];
    return sum;
  }

 private:
  struct Corner {
    int64_t offset;
    T weight;
  };

  std::array<Corner, size_t{1} << most_axes> corners_{};
  int64_t count_ = 0;
};

class DeformConv : public Operator {
 public:
  explicit DeformConv(const Node& node)
      : window_(WindowParams::of(node, {.dilations = true, .auto_pad = false, .ceil_mode = false})),
        groups_(node.get<int64_t>("group", 1)),
        offset_groups_(node.get<int64_t>("offset_group", 1)) {
    require_valid(groups_ > 0 && offset_groups_ > 0, "group and offset_group must be positive");
  }

  void infer(InferContext& context) const override {
    require_type(context, 0, is_floating);
    context.set_output(0, common_type(context));
    if (!context.has_shapes()) return;
    const Dims& x = context.shape(0);
    const Dims& w = context.shape(1);
    require(x.size() >= 3, "the input needs a spatial axis, got shape ", x);
    if (x.size() - 2 > most_axes) fail(ErrorCode::unsupported, "at most ", most_axes, " axes are sampled, got ", x);
    require_rank(context, 1, x.size());
    window_.check_rank(x.size() - 2);
    unify(x[1], w[1] * groups_, "the channels of the input and of the weights' groups");
    require_multiple(w[0], groups_, "the output channels");
    require_multiple(x[1], offset_groups_, "the input channels");
    require_shape(context, bias_input, {w[0]});

    Dims output = {x[0], offset_groups_ * product(std::span(w).subspan(2))};
    for (size_t axis = 0; axis + 2 < x.size(); ++axis) {
      if (!window_.kernel.empty()) unify(w[axis + 2], window_.kernel[axis], "kernel_shape and the weights' shape");
      output.push_back(window_.output_size(axis, x[axis + 2], w[axis + 2]));
    }
    require_shape(context, mask_input, output);
    output[1] = output[1] * (x.size() - 2);
    require_shape(context, offset_input, output);
    output[1] = w[0];
    context.set_output(0, common_type(context), std::move(output));
  }

  // The samples are laid out as Conv's operands are: taps in row-major order, with the group's channels innermost.
  void compute(ComputeContext& context) const override {
    const Tensor& x = context.input(0);
    const Tensor& w = context.input(1);
    const Shape& shape = context.output_shape();
    if (shape.count() == 0) return static_cast<void>(context.output());
    const kernels::Window window = window_of(window_, x.shape().slice(2, x.rank()), w.shape().slice(2, w.rank()));
    const int64_t depth = w.shape().count(1, w.rank());
    Tensor samples = context.allocate(x.type(), {shape[0], groups_, depth, window.output.count()});
    if (depth > 0) dispatch(FloatTypes(), x.type(), [&]<class T>() { sample<T>(context, window, samples); });

    const Tensor filters = transposed(context, w.reshaped({shape[1], w.shape()[1], window.kernel.count()}), {0, 2, 1});
    Tensor y = multiplied(context, filters.reshaped({groups_, shape[1] / groups_, depth}), samples);
    if (const Tensor* bias = context.optional_input(bias_input))
      y = TensorMath(context, y.type())(Opcode::add, y, bias->reshaped({groups_, shape[1] / groups_, 1}));
    context.set_output(0, y.reshaped(shape));
  }

 private:
  static constexpr size_t offset_input = 2;
  static constexpr size_t bias_input = 3;
  static constexpr size_t mask_input = 4;

  // A job is one tap of one offset group of one image, which is also how offsets and masks are laid out.
  template <class T>
  void sample(const ComputeContext& context, const kernels::Window& window, Tensor& samples) const {
    const Tensor& x = context.input(0);
    const int64_t channels = x.shape()[1];
    const int64_t per_group = channels / groups_;
    const int64_t per_offset = channels / offset_groups_;
    const int64_t taps = window.kernel.count();
    const int64_t points = window.output.count();
    const int64_t plane_size = window.input.count();
    const int64_t axes = std::ssize(window.input);
    const T* masks = context.has_input(mask_input) ? context.input(mask_input).data<T>() : nullptr;
    context.parallel_for(
        x.shape()[0] * offset_groups_ * taps, points * (per_offset + 4), [&](int64_t begin, int64_t end) {
          Corners<T> corners;
          for (int64_t job = begin; job < end; ++job) {
            const kernels::Odometer tap(window.kernel, job % taps);
            const T* offsets = context.input(offset_input).data<T>() + job * axes * points;
            kernels::Odometer place(window.output, 0);
            for (int64_t point = 0; point < points; ++point, place.advance()) {
              corners.restart();
              for (int64_t axis = 0; axis < axes; ++axis) {
                const int64_t regular =
                    place[axis] * window.strides[axis] - window.pads_begin[axis] + tap[axis] * window.dilations[axis];
                corners.add_axis(static_cast<T>(regular) + offsets[axis * points + point], window.input[axis]);
              }
              const T mask = masks ? masks[job * points + point] : 1;
              for (int64_t plane = job / taps * per_offset; plane < (job / taps + 1) * per_offset; ++plane) {
                const int64_t row = (plane / per_group * taps + job % taps) * per_group + plane % per_group;
                samples.mutable_data<T>()[row * points + point] =
                    corners.blend(x.data<T>() + plane * plane_size) * mask;
              }
            }
          }
        });
  }

  WindowParams window_;
  int64_t groups_;
  int64_t offset_groups_;
};

}  // namespace

void define_deform_conv(OperatorRegistry& registry) {
  registry.add<DeformConv>({.name = "DeformConv", .since = 19, .inputs = {3, 5}, .widens_halves = true});
}

}  // namespace isonnx::ops
