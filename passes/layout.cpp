#include "passes/layout.hpp"

#include <algorithm>

#include "lib/ops/base/dim.hpp"

namespace isonnx::passes {

using std::int64_t;
using std::size_t;

bool have_same_shape(const Value* a, const Value* b, const Rewriter& rewriter) {
  return a && b && rewriter.facts(a).shape && rewriter.facts(a).shape == rewriter.facts(b).shape;
}

Outcome forward(Node& node, Value* source, Rewriter& rewriter) {
  rewriter.replace(node.output(), source);
  return applied();
}

Node* view_behind(const Value* value) {
  for (const std::string_view op_type : {"Reshape", "Flatten", "Squeeze", "Unsqueeze"})
    if (Node* view = value->produced_by(op_type)) return view;
  return nullptr;
}

std::optional<Shape> constant_target(const std::optional<Dims>& from, const Dims& to, std::optional<size_t> open_axis) {
  Shape target;
  std::optional<size_t> open;
  bool others_are_positive = true;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    const Dim& size = to[axis];
    if (size.is_number() && size.number() > 0) {
      target.push_back(size.number());
    } else if (from && axis < from->size() && size == (*from)[axis]) {
      target.push_back(0);
      others_are_positive &= is_positive(size);
    } else if (!open) {
      target.push_back(-1);
      open = axis;
    } else {
      return std::nullopt;
    }
  }
  // Beside a size of zero, a -1 could be anything.
  return !open || others_are_positive || open == open_axis ? std::optional(target) : std::nullopt;
}

std::optional<Shape> absolute_axes(const Shape& axes, std::optional<size_t> rank) {
  if (rank) return ops::normalize_axes(axes, *rank);
  constexpr size_t any_rank = 1024;
  if (std::ranges::any_of(axes, [](int64_t axis) { return axis < 0; })) return std::nullopt;
  return ops::normalize_axes(axes, any_rank);
}

Value* add_ints(const Shape& numbers, Rewriter& rewriter) {
  return rewriter.constant(Tensor::of(std::vector<int64_t>(numbers.begin(), numbers.end())));
}

Value* add_reshape(Value* input, const Shape& target, Rewriter& rewriter) {
  if (rewriter.opset() < 5) return rewriter.op("Reshape", {input}, {{"shape", target}});
  return rewriter.op("Reshape", {input, add_ints(target, rewriter)});
}

Value* add_with_axes(const std::string& op_type, Value* input, const Shape& axes, Rewriter& rewriter) {
  if (rewriter.opset() < 13) return rewriter.op(op_type, {input}, {{"axes", axes}});
  return rewriter.op(op_type, {input, add_ints(axes, rewriter)});
}

Value* add_slice(Value* input, const ops::SliceParams& params, Rewriter& rewriter) {
  if (rewriter.opset() < 10)
    return rewriter.op("Slice", {input}, {{"starts", params.starts}, {"ends", params.ends}, {"axes", params.axes}});
  std::vector<Value*> inputs = {input, add_ints(params.starts, rewriter), add_ints(params.ends, rewriter),
                                add_ints(params.axes, rewriter)};
  if (params.steps != Shape::filled(params.steps.size(), 1)) inputs.push_back(add_ints(params.steps, rewriter));
  return rewriter.op("Slice", inputs);
}

Node& add_split(Value* input, size_t axis, const Shape& sizes, Rewriter& rewriter) {
  if (rewriter.opset() < 13) return rewriter.node("Split", {input}, {{"axis", axis}, {"split", sizes}}, sizes.size());
  return rewriter.node("Split", {input, add_ints(sizes, rewriter)}, {{"axis", axis}}, sizes.size());
}

}  // namespace isonnx::passes
