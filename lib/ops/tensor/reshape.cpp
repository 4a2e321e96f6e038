// Operators whose output is a view of their whole input.

#include "lib/ops/tensor/reshape.hpp"

#include <algorithm>

#include "lib/ops/base/dim.hpp"
#include "lib/ops/base/elements.hpp"
#include "lib/ops/base/traits.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/tensor/size_lists.hpp"

namespace isonnx::ops {
namespace {

// What a size that is not known to be a number stands for. It may turn out to be -1, or 0 and so a copy.
Dim resolve_symbolic(const Dim& size, const Dims* input, size_t axis, bool allow_zero) {
  if (!size.is_non_negative()) return {};
  if (allow_zero || is_positive(size)) return size;
  if (!input) return {};
  if (axis >= input->size()) return size;
  // A multiple of zero is zero, so that a copy changes nothing.
  const Dim& copied = (*input)[axis];
  return copied == size || exact_quotient(copied, size) ? size : Dim();
}

class View : public OperatorWithTraits {
 public:
  void compute(ComputeContext& context) const final {
    context.set_output(0, context.input(0).reshaped(context.output_shape()));
  }
};

class Reshape : public View {
 public:
  explicit Reshape(const Node& node) : params_(ReshapeParams::of(node)), shape_is_input_(node.opset >= 5) {
    require_valid(params_.shape.is_given(), "the shape is missing");
  }

  void infer(InferContext& context) const override {
    context.set_output(0, context.type(0));
    const std::optional<Dims> target =
        shape_is_input_ ? size_list(context, 1) : to_dims(params_.shape.get(context).value_or(Shape()));
    if (!target) return;
    const Dims* input = context.has_shape(0) ? &context.shape(0) : nullptr;
    context.set_output(0, context.type(0), reshaped_dims(input, *target, params_.allow_zero));
  }

 private:
  ReshapeParams params_;
  bool shape_is_input_;
};

class Flatten : public View {
 public:
  explicit Flatten(const Node& node) : params_(FlattenParams::of(node)) {}

  void infer(InferContext& context) const override {
    if (!context.has_shapes()) return context.set_output(0, context.type(0), Dims(2));
    const std::span<const Dim> input = context.shape(0);
    const size_t leading = params_.leading_axes(input.size());
    context.set_output(0, context.type(0), Dims{product(input.first(leading)), product(input.subspan(leading))});
  }

 private:
  FlattenParams params_;
};

class Squeeze : public View {
 public:
  explicit Squeeze(const Node& node) : params_(SqueezeParams::of(node)) {}

  std::optional<AxisEdit> follow_transpose(const Node& node, const Shape& perm) const override {
    const std::optional<Shape> axes = params_.axes.get(node);
    if (!axes || axes->empty()) return std::nullopt;
    const Shape gone = normalize_axes(*axes, perm.size());
    AxisEdit edit = {.lists = std::vector<Shape>{moved_axes(gone, perm)}};
    for (const int64_t axis : perm)
      if (std::ranges::count(gone, axis) == 0)
        edit.output_perm.push_back(axis - std::ranges::count_if(gone, [&](int64_t other) { return other < axis; }));
    return edit;
  }

  void infer(InferContext& context) const override {
    context.set_output(0, context.type(0));
    if (!context.has_shape(0)) return;
    const Dims& input = context.shape(0);
    Dims output;
    if (params_.squeezes_all) {
      for (const Dim& dim : input) {
        if (!dim.is_number() && !is_positive(dim - 1)) return;
        if (dim != 1) output.push_back(dim);
      }
    } else if (const std::optional<Shape> axes = params_.axes.get(context)) {
      const Shape removed = normalize_axes(*axes, input.size());
      for (size_t axis = 0; axis < input.size(); ++axis) {
        const bool is_removed = std::ranges::count(removed, static_cast<int64_t>(axis)) != 0;
        require(!is_removed || may_equal(input[axis], 1), "axis ", axis, " of ", input, " is not of size 1");
        if (!is_removed) output.push_back(input[axis]);
      }
    } else {
      const std::optional<Dims> unknown = size_list(context, 1);
      if (!unknown) return;
      require(unknown->size() <= input.size(), "cannot remove ", unknown->size(), " axes from ", input);
      output.resize(input.size() - unknown->size());
    }
    context.set_output(0, context.type(0), std::move(output));
  }

 private:
  SqueezeParams params_;
};

class Unsqueeze : public View {
 public:
  explicit Unsqueeze(const Node& node) : axes_(SqueezeParams::of(node).axes) {
    require_valid(axes_.is_given(), "the axes are missing");
  }

  void infer(InferContext& context) const override {
    context.set_output(0, context.type(0));
    if (!context.has_shape(0)) return;
    const Dims& input = context.shape(0);
    const std::optional<Shape> axes = axes_.get(context);
    if (!axes) {
      if (const std::optional<Dims> unknown = size_list(context, 1))
        context.set_output(0, context.type(0), Dims(input.size() + unknown->size()));
      return;
    }
    require_list_length(axes->size());
    Dims output(input.size() + axes->size());
    for (const int64_t axis : normalize_axes(*axes, output.size())) output[static_cast<size_t>(axis)] = 1;
    auto next = input.begin();
    for (Dim& dim : output)
      if (dim.is_unknown()) dim = *next++;
    context.set_output(0, context.type(0), std::move(output));
  }

 private:
  IntsArgument axes_;
};

}  // namespace

Dims reshaped_dims(const Dims* input, const Dims& target, bool allow_zero) {
  Dims output(target.size());
  std::optional<size_t> open;  // the axis whose size follows from the others
  // An axis that is copied cancels from both counts, even if its size is unknown.
  Dims unmatched = input ? *input : Dims();
  Dim others = 1;
  bool is_surely_empty = false;
  size_t unsure = 0;
  size_t last_unsure = 0;
  for (size_t axis = 0; axis < target.size(); ++axis) {
    const Dim& size = target[axis];
    if (size == -1) {
      require(!open, "the shape ", target, " has more than one -1");
      open = axis;
    } else if (size == 0 && !allow_zero) {
      if (!input) continue;
      require(axis < input->size(), "the shape ", target, " copies axis ", axis, ", which ", *input, " lacks");
      output[axis] = std::exchange(unmatched[axis], 1);
      is_surely_empty |= output[axis] == 0;
    } else {
      require(!size.is_number() || size.number() >= 0, "the shape ", target, " has a size below -1");
      output[axis] = size.is_number() ? size : resolve_symbolic(size, input, axis, allow_zero);
      if (output[axis].is_unknown()) {
        ++unsure;
        last_unsure = axis;
      } else {
        others = others * output[axis];
      }
    }
  }
  if (!input) return output;

  const Dim count = product(unmatched);
  if (open) {
    require(others != 0 && !is_surely_empty, "the -1 in ", target, " could be any size, since another is 0");
    if (unsure > 0) return output;
    output[*open] = floor_div(count, others);
    if (count.is_number() && others.is_number())
      require(count.number() % others.number() == 0, "cannot reshape ", *input, " to ", target);
  } else if (unsure == 1) {
    if (std::ranges::count_if(output, is_positive) + 1 == std::ssize(output))
      output[last_unsure] = floor_div(count, others);
  } else if (unsure == 0) {
    require(may_equal(product(*input), product(output)), "cannot reshape ", *input, " to ", target);
  }
  return output;
}

void define_reshape(OperatorRegistry& registry) {
  registry.add<Reshape>(
      {.name = "Reshape", .inputs = {1, 2}, .uses = {InputUse::moved, InputUse::size}, .elements = same_elements});
  registry.add<Flatten>({.name = "Flatten", .uses = {InputUse::moved}, .elements = same_elements});
  registry.add<Squeeze>(
      {.name = "Squeeze", .inputs = {1, 2}, .uses = {InputUse::moved, InputUse::size}, .elements = same_elements});
  registry.add<Unsqueeze>(
      {.name = "Unsqueeze", .inputs = {1, 2}, .uses = {InputUse::moved, InputUse::size}, .elements = same_elements});
}

}  // namespace isonnx::ops
