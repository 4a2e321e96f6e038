#include <cmath>
#include <memory>
#include <numeric>

#include "kernels/memory/scratch.hpp"
#include "lib/ops/base/keyword.hpp"
#include "lib/ops/base/traits.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/image/resample.hpp"
#include "lib/ops/math/scalar_arithmetic.hpp"

namespace isonnx::ops {
namespace {

enum class AspectPolicy { stretch, not_larger, not_smaller };

int64_t checked_size(double size) {
  if (!(size < 0x1p62)) fail(ErrorCode::limit_exceeded, "a resized axis of ", size, " elements is too long");
  return static_cast<int64_t>(size);
}

// The product is rounded to float32, so that a scale of 0.7 takes 10 to 7.
Dim scaled_size(const Dim& size, float scale) {
  require(scale > 0, "a scale must be positive, got ", scale);
  if (scale == std::floor(scale)) return size * checked_size(scale);
  return size.is_number() ? checked_size(static_cast<float>(size.number()) * scale) : Dim();
}

Sampling read_sampling(const Node& node) {
  Sampling sampling;
  sampling.filter = node.opset < 7 && node.get<std::string>("mode", "") == "bilinear"
                        ? Sampling::Filter::linear
                        : read_keyword<Sampling::Filter>(node, "mode", {"nearest", "linear", "cubic"});
  if (node.is("Upsample") || node.opset < 11) return sampling;
  sampling.mapping =
      read_keyword<Sampling::Mapping>(node, "coordinate_transformation_mode",
                                      {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                       "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
  sampling.rounding = read_keyword<Sampling::Rounding>(node, "nearest_mode",
                                                       {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  sampling.antialias = attribute_since<int64_t>(node, 18, "antialias", 0) != 0;
  sampling.exclude_outside = node.get<int64_t>("exclude_outside", 0) != 0;
  sampling.cubic_slope = node.get<float>("cubic_coeff_a", sampling.cubic_slope);
  sampling.extrapolation_value = node.get<float>("extrapolation_value", 0);
  return sampling;
}

// Also Upsample, which is what Resize was called before opset 10.
class Resize : public OperatorWithTraits {
 public:
  explicit Resize(const Node& node)
      : sampling_(read_sampling(node)), scales_input_(node.is("Resize") && node.opset >= 11 ? 2 : 1) {
    if (node.is("Resize") && node.opset >= 18) {
      policy_ = read_keyword<AspectPolicy>(node, "keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
      axes_ = node.get<Attribute::Ints>("axes", {});
    }
    require_valid(node.opset >= 9 || !node.input(1), "the scales are an attribute before opset 9");
    require_valid(node.opset >= 11 || (!node.input(2) && !node.input(sizes_input)),
                  "before opset 11 the only inputs are the image and the scales");
    if (node.opset < 7) {
      fixed_scales_ = Tensor::of<float>({1, 1, node.get<float>("height_scale"), node.get<float>("width_scale")});
    } else if (node.opset < 9) {
      fixed_scales_ = Tensor::of(node.get<Attribute::Floats>("scales"));
    }
    require_valid(fixed_scales_ || node.input(scales_input_) || node.input(sizes_input), "scales or sizes are needed");
  }

  void infer(InferContext& context) const override {
    if (sampling_.filter != Sampling::Filter::nearest) require_type(context, 0, is_arithmetic_type);
    require_type(context, scales_input_, {DataType::float32});
    require_type(context, sizes_input, {DataType::int64});
    context.set_output(0, context.type(0));
    if (!context.has_shape(0)) return;

    const Dims& input = context.shape(0);
    const Shape axes = resized_axes(input.size());
    Dims output = input;
    for (const int64_t axis : axes) output[axis] = Dim();
    const Tensor* scales = fixed_scales_ ? &fixed_scales_ : context.constant(scales_input_);
    const std::optional<Dims> sizes = context.elements(sizes_input);
    const bool has_scales = scales && scales->count() > 0;
    if (sizes && !sizes->empty()) {
      require(!has_scales, "scales and sizes may not both be given");
      require(sizes->size() == axes.size(), "expected ", axes.size(), " sizes, got ", sizes->size());
      infer_from_sizes(input, axes, *sizes, output);
    } else if (scales && (has_scales || sizes || !context.has_input(sizes_input))) {
      require(scales->count() == std::ssize(axes), "expected ", axes.size(), " scales, got ", scales->count());
      for (size_t i = 0; i < axes.size(); ++i) output[axes[i]] = scaled_size(input[axes[i]], scales->data<float>()[i]);
    } else {
      require(!sizes || axes.empty() || context.has_input(scales_input_), "expected ", axes.size(), " sizes, got 0");
    }
    context.set_output(0, context.type(0), std::move(output));
  }

  void compute(ComputeContext& context) const override { run(context, false); }
  ChannelsLast channels_last(const InferContext& /*context*/) const override { return ChannelsLast::possible; }
  void compute_channels_last(ComputeContext& context) const override { run(context, true); }

 private:
  static constexpr size_t roi_input = 1;
  static constexpr size_t sizes_input = 3;

  Shape resized_axes(size_t rank) const {
    if (!axes_.empty()) return normalize_axes(axes_, rank);
    Shape all = Shape::filled(rank, 0);
    std::iota(all.begin(), all.end(), 0);
    return all;
  }

  // The one scale of all resized axes, under a policy that keeps the aspect ratio.
  Ratio shared_scale(const Shape& input, const Shape& axes, const Shape& sizes) const {
    Ratio best;
    for (size_t i = 0; i < axes.size(); ++i) {
      require(input[axes[i]] > 0, "an empty input has no aspect ratio to keep");
      const Ratio each = {static_cast<double>(sizes[i]), static_cast<double>(input[axes[i]])};
      if (i == 0 || (policy_ == AspectPolicy::not_larger ? each.value() < best.value() : each.value() > best.value()))
        best = each;
    }
    return best;
  }

  void infer_from_sizes(const Dims& input, const Shape& axes, const Dims& sizes, Dims& output) const {
    for (const Dim& size : sizes)
      require(!size.is_number() || size.number() >= 0, "the sizes ", sizes, " are negative");
    if (policy_ == AspectPolicy::stretch) {
      for (size_t i = 0; i < axes.size(); ++i) output[axes[i]] = sizes[i];
      return;
    }
    const std::optional<Shape> known_sizes = to_shape(sizes);
    Shape known_input = Shape::filled(input.size(), 0);
    for (const int64_t axis : axes) {
      if (!known_sizes || !input[axis].is_number()) return;
      known_input[axis] = input[axis].number();
    }
    const Ratio scale = shared_scale(known_input, axes, *known_sizes);
    for (const int64_t axis : axes)
      output[axis] =
          checked_size(std::round(static_cast<double>(known_input[axis]) * scale.numerator / scale.denominator));
  }

  void read_scales(const ComputeContext& context, const Shape& resized, std::span<ResizedAxis> axes) const {
    const Tensor* sizes = context.optional_input(sizes_input);
    const bool has_sizes = sizes && sizes->count() > 0;
    Shape input;
    for (const ResizedAxis& axis : axes) input.push_back(axis.input);
    for (size_t i = 0; i < resized.size(); ++i) {
      ResizedAxis& axis = axes[resized[i]];
      axis.has_float_scale = !has_sizes;
      if (!has_sizes) {
        axis.scale = {(fixed_scales_ ? fixed_scales_ : context.input(scales_input_)).data<float>()[i]};
      } else if (policy_ == AspectPolicy::stretch) {
        axis.scale = {static_cast<double>(axis.output), static_cast<double>(axis.input)};
      } else {
        axis.scale = shared_scale(input, resized, read_ints(*sizes));
      }
    }
  }

  static void read_region(const ComputeContext& context, const Shape& resized, std::span<ResizedAxis> axes) {
    const Tensor* roi = context.optional_input(roi_input);
    if (!roi || roi->count() == 0) return;
    require(roi->count() == 2 * std::ssize(resized), "roi must have ", 2 * resized.size(), " elements, got ", *roi);
    const auto bound = [&](size_t i) {
      return read_number({roi->type(), {}, roi->bytes() + i * element_size(roi->type())});
    };
    for (size_t i = 0; i < resized.size(); ++i) {
      axes[resized[i]].start = bound(i);
      axes[resized[i]].end = bound(resized.size() + i);
    }
  }

  void run(ComputeContext& context, bool channels_last) const {
    const Tensor& x = context.input(0);
    const Shape& shape = context.output_shape();
    if (shape.count() == 0) return static_cast<void>(context.output());
    require(x.count() > 0, "cannot resize the empty ", x, " to ", shape);

    const kernels::Scratch<ResizedAxis> storage(std::ssize(shape));
    const std::span<ResizedAxis> axes(storage.data(), shape.size());
    for (size_t i = 0; i < axes.size(); ++i) {
      const size_t place = !channels_last || i == 0 ? i : (i == 1 ? axes.size() : i) - 1;
      std::construct_at(&axes[i], ResizedAxis{.place = place, .input = x.shape()[place], .output = shape[place]});
    }
    const Shape resized = resized_axes(axes.size());
    read_scales(context, resized, axes);
    if (sampling_.mapping == Sampling::Mapping::tf_crop_and_resize) read_region(context, resized, axes);
    resample(context, sampling_, axes);
  }

  Sampling sampling_;
  AspectPolicy policy_ = AspectPolicy::stretch;
  Shape axes_;
  size_t scales_input_;
  Tensor fixed_scales_;
};

}  // namespace

void define_resize(OperatorRegistry& registry) {
  registry.add<Resize>({.name = "Resize",
                        .since = 10,
                        .inputs = {1, 4},
                        .widens_halves = true,
                        .uses = {InputUse::computed, InputUse::size, InputUse::size, InputUse::size}});
  registry.add<Resize>(
      {.name = "Upsample", .inputs = {1, 2}, .widens_halves = true, .uses = {InputUse::computed, InputUse::size}});
}

}  // namespace isonnx::ops
