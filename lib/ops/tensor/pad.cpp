#include <algorithm>
#include <isonnx/parameters.hpp>

#include "kernels/movement/padding.hpp"
#include "kernels/quantized/half.hpp"
#include "lib/ops/base/arguments.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/keyword.hpp"
#include "lib/ops/base/ranges.hpp"
#include "lib/ops/base/traits.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/scalar_arithmetic.hpp"
#include "lib/ops/tensor/size_lists.hpp"

namespace isonnx::ops {
namespace {

PadMode mode_of(const Node& node) {
  return read_keyword<PadMode>(node, "mode", {"constant", "reflect", "edge", "wrap"});
}

IntsArgument pads_of(const Node& node) {
  require_valid(node.opset >= 11 || node.inputs().size() == 1,
                "before opset 11 the pads are an attribute, not an input");
  IntsArgument pads(node, node.opset < 2 ? "paddings" : "pads", 1, 11);
  require_valid(pads.is_given(), "the pads are missing");
  return pads;
}

Tensor attribute_value_of(const Node& node) {
  return node.opset < 11 && node.attribute("value") ? Tensor::scalar(node.get<float>("value")) : Tensor();
}

// The pads of all `rank` axes, from those of `axes`. `List` holds numbers or dimensions.
template <class List>
List spread_pads(const List& pads, const std::optional<Shape>& axes, size_t rank) {
  const size_t count = axes ? axes->size() : rank;
  require(pads.size() == 2 * count, "expected two pads for each of ", count, " axes, got ", pads);
  if (!axes) return pads;
  List result;
  while (result.size() < 2 * rank) result.push_back(0);
  for (size_t i = 0; const int64_t axis : normalize_axes(*axes, rank)) {
    result[static_cast<size_t>(axis)] = pads[i];
    result[static_cast<size_t>(axis) + rank] = pads[count + i++];
  }
  return result;
}

// `pads` are as in `PadParams::pads_for`.
void set_padded_output(ComputeContext& context, const Shape& pads, PadMode mode, const void* value) {
  const Tensor& input = context.input(0);
  if (std::ranges::all_of(pads, [](int64_t pad) { return pad == 0; })) return context.set_output(0, input);
  kernels::pad(device_of(context), input.bytes(), context.output().mutable_bytes(), element_size(input.type()),
               input.shape(), pads, mode, value);
}

class Pad : public OperatorWithTraits {
 public:
  explicit Pad(const Node& node) : mode_(mode_of(node)), pads_(pads_of(node)), value_(attribute_value_of(node)) {}

  void infer(InferContext& context) const override {
    context.set_output(0, context.type(0));
    check_value(context);
    if (!context.has_shape(0)) return;
    Dims shape = context.shape(0);
    const size_t rank = shape.size();
    const std::optional<Shape> axes = context.ints(3);
    if (context.has_input(3) && !axes) return context.set_output(0, context.type(0), Dims(rank));
    if (axes) require_list_length(axes->size());
    const std::optional<Dims> given =
        context.has_input(1) ? size_list(context, 1) : to_dims(pads_.get(context).value_or(Shape()));
    const Dims pads = spread_pads(given.value_or(Dims(2 * (axes ? axes->size() : rank))), axes, rank);
    for (size_t axis = 0; axis < rank; ++axis) shape[axis] = shape[axis] + pads[axis] + pads[axis + rank];
    require_sizes(shape, "the padded shape");
    context.set_output(0, context.type(0), std::move(shape));
  }

  void compute(ComputeContext& context) const override { pad(context, full_pads(context)); }

  ChannelsLast channels_last(const InferContext& /*context*/) const override { return ChannelsLast::possible; }
  void compute_channels_last(ComputeContext& context) const override {
    Shape pads = full_pads(context);
    const size_t rank = pads.size() / 2;
    for (int64_t* half : {pads.begin(), pads.begin() + rank}) std::rotate(half + 1, half + 2, half + rank);
    pad(context, pads);
  }

 private:
  void check_value(const InferContext& context) const {
    using enum DataType;
    if (value_) require_type(context, 0, {float16, float32, float64});
    if (!context.has_input(2) || mode_ != PadMode::constant) return;
    require(context.type(0) == undefined || context.type(2) == undefined || context.type(0) == context.type(2),
            "the value must be ", context.type(0), " like the data, got ", context.type(2));
    const std::optional<Shape> shape = context.input(2).fixed_shape();
    require(!shape || shape->count() <= 1, "the value must be a scalar, got shape ", shape.value_or(Shape()));
  }

  Shape full_pads(const ComputeContext& context) const {
    const Tensor* axes = context.optional_input(3);
    return spread_pads(pads_.get(context), axes ? std::optional(read_ints(*axes)) : std::nullopt,
                       context.input(0).rank());
  }

  void pad(ComputeContext& context, const Shape& pads) const {
    Tensor value = context.has_input(2) ? context.input(2) : value_;
    if (value_ && context.input(0).type() == DataType::float64) value = Tensor::scalar(read_number(value_));
    if (value_ && context.input(0).type() == DataType::float16)
      value = Tensor::scalar(kernels::float_to_float16(*value_.data<float>()));
    set_padded_output(context, pads, mode_, value.count() == 1 ? value.bytes() : nullptr);
  }

  PadMode mode_;
  IntsArgument pads_;
  Tensor value_;
};

class CenterCropPad : public Operator {
 public:
  explicit CenterCropPad(const Node& node) {
    if (node.attribute("axes")) axes_ = node.get<Attribute::Ints>("axes");
  }

  void infer(InferContext& context) const override {
    const std::optional<Dims> window = size_list(context, 1);
    if (!context.has_shape(0)) return context.set_output(0, context.type(0));
    Dims shape = context.shape(0);
    const Shape axes = axes_ ? normalize_axes(*axes_, shape.size()) : first_axes(shape.size());
    const Dims sizes = window.value_or(Dims(axes.size()));
    require(sizes.size() == axes.size(), "expected a size for each of ", axes.size(), " axes, got ", sizes);
    require_sizes(sizes, "the shape");
    for (size_t i = 0; i < axes.size(); ++i) shape[static_cast<size_t>(axes[i])] = sizes[i];
    context.set_output(0, context.type(0), std::move(shape));
  }

  // Division rounds toward zero, so an odd element is both added and removed at the far end.
  void compute(ComputeContext& context) const override {
    const Shape& shape = context.input(0).shape();
    Shape pads = Shape::filled(2 * shape.size(), 0);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const int64_t growth = context.output_shape()[axis] - shape[axis];
      pads[axis] = growth / 2;
      pads[axis + shape.size()] = growth - growth / 2;
    }
    set_padded_output(context, pads, PadMode::constant, nullptr);
  }

 private:
  std::optional<Shape> axes_;
};

Range range_of_pad(const RangeQuery& q) {
  if (!q.node.input(2))
    return bounds::either(
        q.input(), bounds::float_result(q, bounds::point(q.node.opset < 11 ? q.node.get<float>("value", 0) : 0)));
  // An empty value stands for zero.
  const std::optional<Shape> shape = q.facts(2).fixed_shape();
  const Range fill = shape && shape->count() == 1 ? q.input(2) : bounds::either(q.input(2), bounds::point(0));
  return bounds::either(q.input(), fill);
}

}  // namespace

void define_pad(OperatorRegistry& registry) {
  registry.add<Pad>(
      {.name = "Pad", .inputs = {1, 4}, .uses = {InputUse::computed, InputUse::size}, .range = range_of_pad});
  registry.add<CenterCropPad>(
      {.name = "CenterCropPad", .since = 18, .inputs = {2}, .uses = {InputUse::computed, InputUse::size}});
}

}  // namespace isonnx::ops

namespace isonnx {

std::optional<PadParams> PadParams::of(const Node& node) {
  std::optional<Shape> pads = ops::pads_of(node).get(node);
  if (!pads) return std::nullopt;
  PadParams params{.mode = ops::mode_of(node), .pads = std::move(*pads), .value = ops::attribute_value_of(node)};
  if (node.input(2) && params.mode == PadMode::constant) {
    const Tensor* value = node.input(2)->constant();
    if (!value || value->count() > 1) return std::nullopt;
    if (value->count() == 1) params.value = *value;
  }
  if (node.input(3)) {
    const Tensor* axes = node.input(3)->constant();
    if (!axes) return std::nullopt;
    params.axes = ops::read_ints(*axes);
  }
  return params;
}

Shape PadParams::pads_for(size_t rank) const { return ops::spread_pads(pads, axes, rank); }

std::optional<double> PadParams::fill_number() const {
  if (!value) return 0.0;
  const DataType type = value.type();
  const bool is_plain = is_integer(type) || type == DataType::boolean || ops::is_real_type(type);
  return is_plain ? std::optional(ops::read_number(value)) : std::nullopt;
}

}  // namespace isonnx
