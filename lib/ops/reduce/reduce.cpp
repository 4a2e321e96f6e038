#include <algorithm>
#include <utility>

#include "kernels/movement/strided_copy.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/dispatch.hpp"
#include "lib/ops/base/elements.hpp"
#include "lib/ops/base/ranges.hpp"
#include "lib/ops/base/traits.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/conversion.hpp"
#include "lib/ops/math/tensor_math.hpp"
#include "lib/ops/reduce/lines.hpp"

namespace isonnx::ops {
namespace {

// Adjacent reduced axes, with none but axes of size 1 between them, make lines as the tensor lies. Otherwise `x` is
// transposed so that they come last, in their order.
Lines gather_lines(const ComputeContext& context, Tensor& x, const Shape& is_reduced) {
  const Shape shape = x.shape();
  Lines lines;
  bool is_scattered = false;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    is_scattered |= is_reduced[axis] && shape[axis] != 1 && lines.inner != 1;
    (is_reduced[axis] ? lines.length : lines.length == 1 ? lines.outer : lines.inner) *= shape[axis];
  }
  if (!is_scattered || x.count() == 0) return lines;
  Shape order;
  for (const int64_t group : {0, 1})
    for (size_t axis = 0; axis < shape.size(); ++axis)
      if (is_reduced[axis] == group) order.push_back(static_cast<int64_t>(axis));
  const Tensor source = std::exchange(x, context.allocate(x.type(), {lines.count(), lines.length}));
  kernels::transpose(device_of(context), source.bytes(), x.mutable_bytes(), element_size(x.type()), shape, order);
  return {lines.count(), lines.length, 1};
}

// The opset from which the axes are an input, not an attribute.
int axes_input_since(const Node& node) { return node.is("ReduceSum") ? 13 : 18; }

// What the Reduce operators share: which axes go, and what shape remains.
class Reduce : public OperatorWithTraits {
 public:
  explicit Reduce(const Node& node)
      : axes_(node, "axes", 1, axes_input_since(node)),
        keepdims_(node.get<int64_t>("keepdims", 1) != 0),
        no_axes_means_all_(attribute_since<int64_t>(node, axes_input_since(node), "noop_with_empty_axes", 0) == 0),
        takes_bool_(node.is("ReduceMax") || node.is("ReduceMin")) {}

  void infer(InferContext& context) const override {
    if (!takes_bool_ || context.type(0) != DataType::boolean) require_type(context, 0, is_arithmetic_type);
    require_type(context, 1, {DataType::int64});
    context.set_output(0, context.type(0));
    const std::optional<Shape> axes = axes_.get(context);
    if (axes && axes->empty() && no_axes_means_all_ && !keepdims_) context.set_output(0, context.type(0), Dims());
    if (!context.has_shape(0)) return;
    if (!axes) return infer_without_axes(context);
    const Dims& input = context.shape(0);
    const Shape is_reduced = mark(*axes, input.size());
    Dims output;
    for (size_t axis = 0; axis < input.size(); ++axis)
      if (!is_reduced[axis] || keepdims_) output.push_back(is_reduced[axis] ? Dim(1) : input[axis]);
    context.set_output(0, context.type(0), std::move(output));
  }

  void compute(ComputeContext& context) const override {
    Tensor x = context.input(0);
    const Lines lines = gather_lines(context, x, mark(axes_.get(context), x.rank()));
    reduce(context, x, lines);
  }

 protected:
  /// Gives output 0 an element for each line.
  virtual void reduce(ComputeContext& context, const Tensor& x, const Lines& lines) const = 0;

  /// Whether it reduces just the axes from `first` on, and keeps them.
  bool keeps_axes_from(size_t first, const std::optional<Shape>& axes, size_t rank) const {
    const auto count = static_cast<int64_t>(rank);
    if (!keepdims_ || !axes || first >= rank) return false;
    if (axes->empty()) return no_axes_means_all_ && first == 0;
    for (auto axis = static_cast<int64_t>(first); axis < count; ++axis)
      if (std::ranges::none_of(*axes, [&](int64_t given) { return given == axis || given == axis - count; }))
        return false;
    return axes->size() == rank - first;
  }

  const IntsArgument& axes() const { return axes_; }

  // A 1 for each axis that is reduced. An axis may be named twice, as ONNX Runtime allows.
  Shape mark(const Shape& axes, size_t rank) const {
    Shape is_reduced = Shape::filled(rank, axes.empty() && no_axes_means_all_);
    for (const int64_t axis : axes) is_reduced[normalize_axis(axis, rank)] = 1;
    return is_reduced;
  }

 private:
  void infer_without_axes(InferContext& context) const {
    Dims output = context.shape(0);
    if (keepdims_) {
      for (Dim& dim : output)
        if (!(dim == 1)) dim = Dim();
    } else {
      const std::optional<Dims> axes = context.elements(1);
      if (!axes || axes->size() != 1 || output.empty()) return;
      output = Dims(output.size() - 1);
    }
    context.set_output(0, context.type(0), std::move(output));
  }

  IntsArgument axes_;
  bool keepdims_;
  bool no_axes_means_all_;
  bool takes_bool_;
};

// ReduceSum, ReduceMean, ReduceProd, ReduceMax and ReduceMin.
class PlainReduce : public Reduce {
 public:
  PlainReduce(const Node& node, Reduction reduction)
      : Reduce(node), reduction_(reduction), constant_axes_(axes().get(node)) {}

  void compute(ComputeContext& context) const override {
    const Tensor& x = context.input(0);
    if (!reduce_to_channels(context, reduction_, x, mark(axes().get(context), x.rank()), context.output()))
      Reduce::compute(context);
  }

  std::optional<Term> express(const FormulaContext& f) const override {
    if (!keeps_axes_from(f.rank() - 1, constant_axes_, f.rank())) return std::nullopt;
    const Term x = f.input(0);
    switch (reduction_) {
      case Reduction::sum: return f(Opcode::row_sum, x);
      case Reduction::mean: return f(Opcode::div, f(Opcode::row_sum, x), f(Opcode::row_length, x));
      case Reduction::max: return f(Opcode::row_max, x);
      default: return std::nullopt;
    }
  }

  bool has_read(size_t index) const override { return index == 1 && constant_axes_; }

  ChannelsLast channels_last(const InferContext& context) const override {
    return possible_if(context.has_shape(0) && keeps_axes_from(2, axes().get(context), context.shape(0).size()));
  }

  void compute_channels_last(ComputeContext& context) const override {
    reduce(context, context.input(0), channels_last_planes(context.input(0).shape()));
  }

 private:
  void reduce(ComputeContext& context, const Tensor& x, const Lines& lines) const override {
    reduce_lines(context, reduction_, x, lines, context.output());
  }

  Reduction reduction_;
  std::optional<Shape> constant_axes_;
};

// ReduceL1 and ReduceSumSquare.
class ReducePowers : public Reduce {
 public:
  ReducePowers(const Node& node, double power) : Reduce(node), power_(power) {}

 private:
  void reduce(ComputeContext& context, const Tensor& x, const Lines& lines) const override {
    reduce_lines(context, Reduction::sum, absolute_powers(context, x, power_), lines, context.output());
  }

  double power_;
};

// The functions below take floats as [outer, length, inner], and give [outer, 1, inner].

Lines middle_lines(const Tensor& x) { return lines_over(x.shape(), 1, 2); }

Tensor one_per_line(const ComputeContext& context, const Tensor& x) {
  return context.allocate(x.type(), {x.shape()[0], 1, x.shape()[2]});
}

Tensor euclidean_norm(const ComputeContext& context, const Tensor& x) {
  Tensor norms = one_per_line(context, x);
  norm_of_lines(context, x, middle_lines(x), 2, norms);
  return norms;
}

Tensor log_sum(const ComputeContext& context, const Tensor& x) {
  Tensor sums = one_per_line(context, x);
  reduce_lines(context, Reduction::sum, x, middle_lines(x), sums);
  return TensorMath(context, x.type())(Opcode::log, sums);
}

Tensor log_sum_exp(const ComputeContext& context, const Tensor& x) {
  Tensor shifts = one_per_line(context, x);
  reduce_lines(context, Reduction::max, x, middle_lines(x), shifts);
  // An infinite maximum is the result, but subtracting it would give NaN.
  dispatch(FloatTypes(), x.type(), [&]<class T>() {
    for (T& shift : std::span(shifts.mutable_data<T>(), static_cast<size_t>(shifts.count())))
      shift = std::clamp(shift, std::numeric_limits<T>::lowest(), std::numeric_limits<T>::max());
  });
  const TensorMath f(context, x.type());
  return f(Opcode::add, log_sum(context, f(Opcode::exp, f(Opcode::sub, x, shifts))), shifts);
}

// ReduceL2, ReduceLogSum and ReduceLogSumExp. Integers go through float64.
class RealReduce : public Reduce {
 public:
  using Function = Tensor (*)(const ComputeContext&, const Tensor&);

  RealReduce(const Node& node, Function function) : Reduce(node), function_(function) {}

 private:
  void reduce(ComputeContext& context, const Tensor& x, const Lines& lines) const override {
    const Tensor real = is_integer(x.type()) ? converted(context, x, DataType::float64) : x;
    const Tensor result = function_(context, real.reshaped({lines.outer, lines.length, lines.inner}));
    context.set_output(0, converted(context, result, x.type()).reshaped(context.output_shape()));
  }

  Function function_;
};

OperatorDefinition reduce_named(const char* name) {
  return {.name = name, .inputs = {1, 2}, .widens_halves = true, .uses = {InputUse::computed, InputUse::size}};
}

template <bool Multiplies>
std::optional<Dims> total_of_elements(const ElementQuery& q) {
  const std::optional<Dims> elements = same_elements(q);
  if (!elements || q.shape.count() != 1) return std::nullopt;
  Dim total = Multiplies ? 1 : 0;
  for (const Dim& element : *elements) total = Multiplies ? total * modest(element) : total + modest(element);
  return Dims{total};
}

}  // namespace

void define_reduce(OperatorRegistry& registry) {
  registry.add<PlainReduce>(with(reduce_named("ReduceSum"), bounds::of_total, total_of_elements<false>),
                            Reduction::sum);
  registry.add<PlainReduce>(with(reduce_named("ReduceMean"), bounds::of_total), Reduction::mean);
  registry.add<PlainReduce>(with(reduce_named("ReduceProd"), nullptr, total_of_elements<true>), Reduction::product);
  registry.add<PlainReduce>(reduce_named("ReduceMax"), Reduction::max);
  registry.add<PlainReduce>(reduce_named("ReduceMin"), Reduction::min);
  registry.add<ReducePowers>(reduce_named("ReduceL1"), 1.0);
  registry.add<ReducePowers>(reduce_named("ReduceSumSquare"), 2.0);
  registry.add<RealReduce>(reduce_named("ReduceL2"), &euclidean_norm);
  registry.add<RealReduce>(reduce_named("ReduceLogSum"), &log_sum);
  registry.add<RealReduce>(reduce_named("ReduceLogSumExp"), &log_sum_exp);
}

}  // namespace isonnx::ops
