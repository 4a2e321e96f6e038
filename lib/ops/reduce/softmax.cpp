#include "lib/ops/reduce/softmax.hpp"

#include <cstring>

#include "lib/ops/catalog.hpp"
#include "lib/ops/dispatch.hpp"
#include "lib/ops/evaluate.hpp"
#include "lib/ops/fusion.hpp"
#include "lib/ops/reduce/lines.hpp"

namespace isonnx::ops {
namespace {

// An operator that maps each line of floats to one of the same length.
class LineMap : public Operator {
 public:
  explicit LineMap(const Node& node) : params_(SoftmaxParams::of(node)) {}

  void infer(InferContext& context) const override {
    require_type(context, 0, is_real_type);
    context.set_output_like(0, 0);
    if (context.has_shapes()) normalize_axis(params_.axis, context.shape(0).size());
  }

 protected:
  const SoftmaxParams& params() const { return params_; }

  Lines lines_of(const Tensor& x) const {
    const size_t axis = normalize_axis(params_.axis, x.rank());
    return lines_over(x.shape(), axis, params_.spans_trailing_axes ? x.rank() : axis + 1);
  }

 private:
  SoftmaxParams params_;
};

class Softmax : public LineMap, public Expressible {
 public:
  Softmax(const Node& node, bool is_logarithm) : LineMap(node), is_logarithm_(is_logarithm) {
    const FormulaContext::Input input = {formula_.operand(0)};
    formula_.finish(along_rows({formula_, {&input, 1}, 2}));
  }

  std::optional<Term> express(const FormulaContext& f) const override {
    if (params().single_axis(f.rank()) != f.rank() - 1) return std::nullopt;
    return along_rows(f);
  }

  void compute(ComputeContext& context) const override {
    const Tensor& x = context.input(0);
    const Lines lines = lines_of(x);
    if (x.type() == DataType::float32 && lines.inner == 1) {
      const Shape shape = {lines.outer, lines.length};
      const kernels::FormulaOperand operand = {x.data<float>(), &shape};
      kernels::evaluate(context.device(), formula_, {&operand, 1}, shape, context.output().mutable_data<float>());
    } else {
      context.set_output(0, x.count() == 0 ? x : step_by_step(context, x, lines).reshaped(x.shape()));
    }
  }

 private:
  Term along_rows(const FormulaContext& f) const {
    const Term shifted = f(Opcode::sub, f.input(0), f(Opcode::row_max, f.input(0)));
    const Term powers = f(Opcode::exp, shifted);
    const Term sum = f(Opcode::row_sum, powers);
    return is_logarithm_ ? f(Opcode::sub, shifted, f(Opcode::log, sum)) : f(Opcode::div, powers, sum);
  }

  // The same steps on whole tensors.
  Tensor step_by_step(const ComputeContext& context, const Tensor& x, const Lines& lines) const {
    const Eager op(context);
    Tensor per_line = context.allocate(x.type(), {lines.outer, 1, lines.inner});
    reduce_lines(context, Reduction::max, x, lines, per_line);
    const Tensor shifted = op("Sub", {x.reshaped({lines.outer, lines.length, lines.inner}), per_line});
    const Tensor powers = op("Exp", {shifted});
    reduce_lines(context, Reduction::sum, powers, lines, per_line);
    return is_logarithm_ ? op("Sub", {shifted, op("Log", {per_line})}) : op("Div", {powers, per_line});
  }

  bool is_logarithm_;
  kernels::Formula formula_;
};

class Hardmax : public LineMap {
 public:
  using LineMap::LineMap;

  void compute(ComputeContext& context) const override {
    const Tensor& x = context.input(0);
    Tensor& y = context.output();
    if (x.count() == 0) return;
    const Lines lines = lines_of(x);
    Tensor winners = context.allocate(DataType::int64, {lines.count()});
    search_lines(context, {}, x, lines, winners.mutable_data<int64_t>());
    std::memset(y.mutable_bytes(), 0, y.byte_size());
    dispatch(FloatTypes(), x.type(), [&]<class T>() {
      for (int64_t line = 0; line < lines.count(); ++line)
        y.mutable_data<T>()[lines.start(line) + winners.data<int64_t>()[line] * lines.inner] = 1;
    });
  }
};

}  // namespace

SoftmaxParams SoftmaxParams::of(const Node& node) {
  return {.axis = node.get<int64_t>("axis", node.opset < 13 ? 1 : -1), .spans_trailing_axes = node.opset < 13};
}

std::optional<size_t> SoftmaxParams::single_axis(size_t rank) const {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) return std::nullopt;
  const size_t first = normalize_axis(axis, rank);
  return spans_trailing_axes && first + 1 < rank ? std::nullopt : std::optional(first);
}

void define_softmax(OperatorRegistry& registry) {
  registry.add<Softmax>({.name = "Softmax", .widens_halves = true, .works_in_place = true}, false);
  registry.add<Softmax>({.name = "LogSoftmax", .widens_halves = true, .works_in_place = true}, true);
  registry.add<Hardmax>({.name = "Hardmax", .widens_halves = true});
}

}  // namespace isonnx::ops
