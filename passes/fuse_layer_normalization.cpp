// LayerNormalization is defined by the very steps that exporters write:
//
//     centered = x - mean(x)
//     y = centered / sqrt(mean(centered * centered) + epsilon) * scale + bias

#include "passes/catalog.hpp"
#include "passes/operands.hpp"
#include "passes/reduced_axes.hpp"

namespace isonnx::passes {
namespace {

struct Standardization {
  Value* x;
  const Node* mean;
  const Node* variance;
  const Value* epsilon;
  // The values that must have no readers outside the pattern, and how many they have inside.
  std::vector<std::pair<const Value*, std::size_t>> inner;
};

bool is_square_of(const Value* value, const Value* base) {
  if (const Node* mul = arithmetic_behind(value, "Mul")) return mul->input(0) == base && mul->input(1) == base;
  const Node* pow = arithmetic_behind(value, "Pow");
  return pow && pow->input(0) == base && single_number(pow->input(1)) == 2 && pow->input(1)->constant()->rank() <= 1;
}

std::optional<Standardization> match(const Node& div) {
  const Node* sub = arithmetic_behind(div.input(0), "Sub");
  const Node* sqrt = div.input(1)->produced_by("Sqrt");
  const Node* add = sub && sqrt ? arithmetic_behind(sqrt->input(0), "Add") : nullptr;
  const auto sum = add ? ConstantOperand::of(*add) : std::nullopt;
  if (!sum || !single_number(sum->constant)) return std::nullopt;
  const Node* mean = sub->input(1)->produced_by("ReduceMean");
  const Node* variance = sum->variable->produced_by("ReduceMean");
  if (!mean || !variance || mean->input(0) != sub->input(0) || !is_square_of(variance->input(0), sub->output()))
    return std::nullopt;
  const Value* squares = variance->input(0);
  return Standardization{sub->input(0),
                         mean,
                         variance,
                         sum->constant,
                         {{mean->output(), 1},
                          {sub->output(), squares->produced_by("Mul") ? 3 : 2},
                          {squares, 1},
                          {variance->output(), 1},
                          {add->output(), 1},
                          {sqrt->output(), 1}}};
}

// The first of the trailing axes that a mean is taken over, if it keeps them.
std::optional<std::size_t> first_axis_of(const Node& mean, std::size_t rank) {
  const Shape axes = reduced_axes(mean, rank).value_or(Shape());
  const bool are_trailing = !axes.empty() && axes[0] + std::ssize(axes) == static_cast<std::int64_t>(rank);
  return are_trailing && mean.get<std::int64_t>("keepdims", 1) != 0 ? std::optional(rank - axes.size()) : std::nullopt;
}

// If `op_type` alone reads `result`, with a constant of one value for each normalized element, `result` moves past it.
Value* take_operand(Value*& result, std::string_view op_type, const Shape& normalized) {
  const Node* reader = sole_reader(result);
  const auto operands = reader && reader->is(op_type) ? ConstantOperand::of(*reader) : std::nullopt;
  if (!operands || operands->contents().shape() != normalized) return nullptr;
  result = reader->output();
  return operands->constant;
}

Outcome fuse_spelled_out_normalization(Node& div, Rewriter& rewriter) {
  const std::optional<Standardization> steps = match(div);
  if (!steps) return no_match();
  if (rewriter.opset() < 17) return declined("LayerNormalization needs opset 17");
  const Facts x = rewriter.facts(steps->x);
  if (!x.shape || !is_floating(x.type)) return declined("the input's type or rank is unknown");
  const std::optional<std::size_t> axis = first_axis_of(*steps->mean, x.shape->size());
  if (!axis || first_axis_of(*steps->variance, x.shape->size()) != axis)
    return declined("the means do not both keep, and span, the same trailing axes");
  const std::optional<Shape> normalized = to_shape(std::span(*x.shape).subspan(*axis));
  if (!normalized || normalized->count() == 0) return declined("the normalized axes have no fixed size");
  if (!keeps_shape(x, rewriter.facts(steps->epsilon))) return declined("epsilon raises the rank");
  for (const auto& [value, readers] : steps->inner)
    if (value->uses().size() != readers) return declined("'", value->name, "' is needed too");
  const double epsilon = single_number(steps->epsilon).value_or(0);
  if (!rewriter.is_relaxed() && (!is_full_float(x.type) || static_cast<float>(epsilon) != epsilon))
    return needs_relaxed("in ", x.type, ", LayerNormalization rounds in another way");

  Value* result = div.output();
  Value* scale = take_operand(result, "Mul", *normalized);
  Value* bias = take_operand(result, "Add", *normalized);
  if (!scale && normalized->count() > (1 << 14)) return declined("a scale of ones would be large");
  rewriter.insert_before(*result->producer());
  std::vector<Value*> inputs = {steps->x, scale ? scale : rewriter.constant(filled(x.type, *normalized, 1))};
  if (bias) inputs.push_back(bias);
  const Attributes attributes = {{"axis", -std::ssize(*normalized)}, {"epsilon", epsilon}};
  supersede(result, rewriter.op("LayerNormalization", inputs, attributes), rewriter);
  return applied();
}

}  // namespace

Pass fuse_layer_normalization() {
  return {.name = "fuse_layer_normalization",
          .summary =
              "From opset 17 on, turns a layer normalization that is spelled out over trailing axes of fixed size into "
              "LayerNormalization. float16 and bfloat16 need `relaxed`.",
          .roots = {"Div"},
          .rewrite = fuse_spelled_out_normalization};
}

}  // namespace isonnx::passes
