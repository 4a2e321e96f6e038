#include "lib/ops/tensor/slice.hpp"

#include <algorithm>

#include "lib/ops/base/traits.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/tensor/size_lists.hpp"
#include "lib/ops/tensor/views.hpp"

namespace isonnx::ops {
namespace {

// No tensor with elements has an axis this long, so a bound beyond it means "to the end".
constexpr int64_t endless = int64_t{1} << 62;

// A bound as a position in [low, high], where `low` is -1 or 0 and `high` is `size - 1` or `size`.
Dim clamp_bound(const Dim& bound, const Dim& size, int64_t low, const Dim& high) {
  if (!size.is_number() && bound.is_number()) {
    if (bound.number() >= endless) return high;
    if (bound.number() <= -endless) return low;
    if (bound == 0 && low == 0) return 0;
  }
  if (bound.is_non_negative()) return min(bound, high);
  if (bound.is_number() || (Dim(-1) - bound).is_non_negative()) return max(bound + size, low);
  return {};
}

// The attributes of opset 1, or the inputs that follow from opset 10.
class SliceArguments {
 public:
  explicit SliceArguments(const Node& node)
      : starts(node, "starts", 1, 10), ends(node, "ends", 2, 10), axes(node, "axes", 3, 10), steps(node, "", 4, 1) {
    require_valid(node.opset >= 10 || !node.input(4), "there are no steps before opset 10");
    require_valid(starts.is_given() && ends.is_given(), "the starts and ends are missing");
  }

  SliceParams complete(SliceParams given) const {
    const size_t count = given.starts.size();
    require_list_length(count);
    if (!axes.is_given()) given.axes = first_axes(count);
    if (!steps.is_given()) given.steps = Shape::filled(count, 1);
    require(given.ends.size() == count && given.axes.size() == count && given.steps.size() == count, "the starts ",
            given.starts, ", ends ", given.ends, ", axes ", given.axes, " and steps ", given.steps,
            " must be of one length");
    return given;
  }

  template <class Source>
  std::optional<SliceParams> get(const Source& source) const {
    std::optional<Shape> lists[] = {starts.get(source), ends.get(source), axes.get(source), steps.get(source)};
    if (!lists[0] || !lists[1] || !lists[2] || !lists[3]) return std::nullopt;
    return complete({std::move(*lists[0]), std::move(*lists[1]), std::move(*lists[2]), std::move(*lists[3])});
  }

  IntsArgument starts;
  IntsArgument ends;
  IntsArgument axes;
  IntsArgument steps;
};

class Slice : public OperatorWithTraits {
 public:
  std::optional<AxisEdit> follow_transpose(const Node& node, const Shape& perm) const override {
    const std::optional<SliceParams> params = SliceParams::of(node);
    if (!params) return std::nullopt;
    return AxisEdit{.lists = {{params->starts, params->ends, moved_axes(params->axes, perm), params->steps}},
                    .output_perm = perm};
  }

  explicit Slice(const Node& node) : arguments_(node) {}

  void infer(InferContext& context) const override {
    context.set_output(0, context.type(0));
    if (!context.has_shape(0)) return;
    Dims shape = context.shape(0);
    if (const std::optional<SliceParams> params = arguments_.get(context)) {
      for (size_t i = 0; const int64_t axis : normalize_axes(params->axes, shape.size())) {
        Dim& size = shape[static_cast<size_t>(axis)];
        size = SliceRange::of(size, params->starts[i], params->ends[i], params->steps[i]).count;
        ++i;
      }
    } else {
      slice_symbolically(context, shape);
    }
    context.set_output(0, context.type(0), std::move(shape));
  }

  void compute(ComputeContext& context) const override {
    const Tensor& input = context.input(0);
    const SliceParams params = arguments_.get(context).value_or(SliceParams());
    Shape strides = input.shape().strides();
    int64_t first = 0;
    for (size_t i = 0; i < params.axes.size(); ++i) {
      const size_t axis = normalize_axis(params.axes[i], input.rank());
      const SliceRange range = SliceRange::of(input.shape()[axis], params.starts[i], params.ends[i], params.steps[i]);
      if (range.count != 0) first += range.start.number() * strides[axis];
      strides[axis] *= range.step;
    }
    set_strided_output(context, 0, input, first, strides, context.output_shape());
  }

 private:
  void slice_symbolically(const InferContext& context, Dims& shape) const {
    const std::optional<Dims> starts = size_list(context, 1);
    const std::optional<Dims> ends = size_list(context, 2);
    const std::optional<Dims> steps = size_list(context, 4);
    std::optional<Shape> axes = arguments_.axes.get(context);
    if (!arguments_.axes.is_given()) axes = starts ? std::optional(first_axes(starts->size())) : std::nullopt;
    if (!axes) {
      std::ranges::fill(shape, Dim());
      return;
    }
    const auto entry = [&](const std::optional<Dims>& list, size_t i) {
      require(!list || list->size() == axes->size(), "the starts, ends, axes and steps must be of one length");
      return list ? (*list)[i] : Dim();
    };
    for (size_t i = 0; const int64_t axis : normalize_axes(*axes, shape.size())) {
      Dim& size = shape[static_cast<size_t>(axis)];
      const Dim step = arguments_.steps.is_given() ? entry(steps, i) : 1;
      size = step.is_number() ? SliceRange::of(size, entry(starts, i), entry(ends, i), step.number()).count : Dim();
      ++i;
    }
  }

  SliceArguments arguments_;
};

}  // namespace

SliceRange SliceRange::of(const Dim& size, const Dim& start, const Dim& end, int64_t step) {
  require(step != 0, "a step cannot be 0");
  step = std::clamp(step, -endless, endless);
  SliceRange range{.start = {}, .count = {}, .step = step};
  Dim span;
  if (step > 0) {
    range.start = clamp_bound(start, size, 0, size);
    span = clamp_bound(end, size, 0, size) - range.start;
  } else {
    const Dim last = size - 1;
    // Only an empty axis has its last position below 0, and from -1 a start reaches no lower than that.
    range.start = start == -1 ? last : min(clamp_bound(start, size, 0, last), last);
    span = range.start - clamp_bound(end, size, -1, last);
  }
  span = max(span, 0);
  const int64_t stride = step > 0 ? step : -step;
  range.count = stride == 1 ? span : floor_div(span - 1, stride) + 1;
  if (range.count == 0 || range.count == 1) range.step = 1;
  return range;
}

std::optional<SliceParams> SliceParams::of(const Node& node) { return SliceArguments(node).get(node); }

std::vector<SliceRange> SliceParams::ranges(const Dims& shape) const {
  std::vector<SliceRange> result;
  for (const Dim& size : shape) result.push_back({.start = 0, .count = size});
  for (size_t i = 0; const int64_t axis : normalize_axes(axes, shape.size())) {
    result[static_cast<size_t>(axis)] = SliceRange::of(shape[static_cast<size_t>(axis)], starts[i], ends[i], steps[i]);
    ++i;
  }
  return result;
}

void define_slice(OperatorRegistry& registry) {
  registry.add<Slice>({.name = "Slice",
                       .inputs = {1, 5},
                       .uses = {InputUse::moved, InputUse::size, InputUse::size, InputUse::size, InputUse::size}});
}

}  // namespace isonnx::ops
