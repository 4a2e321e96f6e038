#include "lib/ops/reduce/softmax.hpp"

#include <cstring>

#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/dispatch.hpp"
#include "lib/ops/base/ranges.hpp"
#include "lib/ops/base/traits.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/tensor_math.hpp"
#include "lib/ops/reduce/lines.hpp"

namespace isonnx::ops {
namespace {

// An operator that maps each line of floats to one of the same length.
class LineMap : public OperatorWithTraits {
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

class Softmax : public LineMap {
 public:
  Softmax(const Node& node, Normalizing kind) : LineMap(node), kind_(kind) {
    formula_.finish(softmax_of_rows(FormulaMath{formula_}, formula_.operand(0), kind));
  }

  std::optional<Term> express(const FormulaContext& f) const override {
    if (params().single_axis(f.rank()) != f.rank() - 1) return std::nullopt;
    return softmax_of_rows(f, f.input(0), kind_);
  }

  void compute(ComputeContext& context) const override {
    const Tensor& x = context.input(0);
    if (x.count() == 0) return context.set_output(0, x);
    const Lines lines = lines_of(x);
    if (x.type() == DataType::float32 && lines.inner == 1) {
      const Shape shape = {lines.outer, lines.length};
      const kernels::FormulaOperand operand = {x.data<float>(), &shape};
      kernels::evaluate(device_of(context), formula_, {&operand, 1}, shape, context.output().mutable_data<float>());
    } else {
      const Tensor rows = x.reshaped({lines.outer, lines.length, lines.inner});
      context.set_output(0, softmax_of_rows(TensorMath(context, x.type(), 1), rows, kind_).reshaped(x.shape()));
    }
  }

 private:
  Normalizing kind_;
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

Range range_of_softmax(const RangeQuery& q) { return bounds::float_result(q, bounds::loosened({0, 1, true, false})); }

}  // namespace

void define_softmax(OperatorRegistry& registry) {
  registry.add<Softmax>({.name = "Softmax", .widens_halves = true, .works_in_place = true, .range = range_of_softmax},
                        Normalizing::softmax);
  registry.add<Softmax>({.name = "LogSoftmax", .widens_halves = true, .works_in_place = true}, Normalizing::logarithm);
  registry.add<Hardmax>({.name = "Hardmax", .widens_halves = true});
}

}  // namespace isonnx::ops

namespace isonnx {

SoftmaxParams SoftmaxParams::of(const Node& node) {
  return {.axis = node.get<int64_t>("axis", node.opset < 13 ? 1 : -1), .spans_trailing_axes = node.opset < 13};
}

std::optional<size_t> SoftmaxParams::single_axis(size_t rank) const {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) return std::nullopt;
  const size_t first = ops::normalize_axis(axis, rank);
  return spans_trailing_axes && first + 1 < rank ? std::nullopt : std::optional(first);
}

}  // namespace isonnx
