#include "lib/ops/math/unary_function.hpp"

#include "kernels/formula/functions.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/elements.hpp"
#include "lib/ops/base/ranges.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/broadcast_map.hpp"
#include "lib/ops/math/conversion.hpp"

namespace isonnx::ops {

void UnaryFunction::infer(InferContext& context) const {
  require_type(context, 0, takes_integers() ? is_arithmetic_type : is_real_type);
  context.set_output_like(0, 0);
}

void UnaryFunction::compute(ComputeContext& context) const {
  const Tensor& input = context.input(0);
  if (input.type() == DataType::float64) return evaluate(context, input, context.output());
  Tensor wide = converted(context, input, DataType::float64);
  evaluate(context, wide, wide);
  convert_elements(context, wide, context.output());
}

std::optional<Term> UnaryFunction::express(const FormulaContext& f) const { return trace({f, f.input(0)}); }

void UnaryFunction::evaluate(const ComputeContext& context, const Tensor& x, Tensor& result) const {
  constexpr int64_t cost = 15;
  expression::fill_by_strips(context, result, cost, [&](int64_t first, int64_t count) {
    return in_double_({device_of(context), x.values<double>().subspan(first, count)}, coefficients_);
  });
}

namespace {

using namespace expression;

// A function that is defined on integers too, and exact there.
template <auto on_reals, auto on_integers>
class SignFunction : public UnaryFunction {
 public:
  SignFunction() : UnaryFunction(on_reals) {}

  void compute(ComputeContext& context) const override {
    const Tensor& input = context.input(0);
    if (is_floating(input.type())) return UnaryFunction::compute(context);
    dispatch(IntegerTypes(), input.type(),
             [&]<class T>() { map_elements<T, T>(context, {&input}, context.output(), on_integers); });
  }

 private:
  bool takes_integers() const override { return true; }
};

constexpr auto real_neg = [](auto x, Coefficients) { return -x; };
constexpr auto real_abs = [](auto x, Coefficients) { return abs(x); };
constexpr auto real_relu = [](auto x, Coefficients) { return relu(x); };
constexpr auto real_sign = [](auto x, Coefficients) { return where(x < 0, -1, where(0 < x, 1, abs(x))); };
constexpr auto whole_abs = [](auto x) { return x > 0 ? x : scalar::negate(x); };
constexpr auto whole_relu = []<class T>(T x) { return scalar::maximum(x, T{0}); };
constexpr auto whole_sign = [](auto x) { return x > 0 ? 1 : x == 0 ? 0 : -1; };

class Erf : public UnaryFunction {
 public:
  explicit Erf(const Node& node)
      : UnaryFunction([](auto x, Coefficients) { return erf(x); }), takes_integers_(node.opset < 13) {}

 private:
  bool takes_integers() const override { return takes_integers_; }

  bool takes_integers_;
};

template <Opcode opcode>
UnaryFunction primitive() {
  return UnaryFunction([]<class T>(T x, Coefficients) { return T::apply(opcode, x); });
}

Range range_of_neg(const RangeQuery& q) { return bounds::result(q, bounds::negated(q.input())); }
Range range_of_abs(const RangeQuery& q) { return bounds::result(q, bounds::magnitude(q.input())); }
Range range_of_relu(const RangeQuery& q) { return bounds::maximum(q.input(), bounds::point(0)); }
Range range_of_sigmoid(const RangeQuery& q) { return bounds::float_result(q, {0, 1, q.input().may_be_nan, false}); }

Range range_of_sqrt(const RangeQuery& q) {
  const Range x = q.input();
  return bounds::float_result(
      q, {std::sqrt(std::max(x.low, 0.0)), std::sqrt(x.high), x.may_be_nan || x.low < 0, x.may_be_negative_zero});
}

Range range_of_exp(const RangeQuery& q) {
  const Range x = q.input();
  return bounds::float_result(
      q, bounds::loosened({kernels::exp(x.low), kernels::exp(std::max(x.high, -60.0)), x.may_be_nan, false}));
}

Range range_of_log(const RangeQuery& q) {
  const Range x = q.input();
  return bounds::float_result(
      q, bounds::loosened({kernels::log(std::max(x.low, 0.0)), kernels::log(x.high), x.may_be_nan || x.low < 0, true}));
}

Range range_of_squashed(const RangeQuery& q) {
  return bounds::float_result(q, bounds::loosened({-1, 1, q.input().may_be_nan, true}));
}

Range range_of_wave(const RangeQuery& q) {
  const Range x = q.input();
  return bounds::float_result(q, bounds::loosened({-1, 1, x.may_be_nan || bounds::holds_infinity(x), true}));
}

Dim negated_size(Sizes x) { return x[0] * -1; }
Dim absolute_size(Sizes x) { return max(x[0], x[0] * -1); }

}  // namespace

void define_unary_function(OperatorRegistry& registry) {
  registry.add<SignFunction<real_neg, scalar::negate>>(with(unary_definition("Neg"), range_of_neg, each<negated_size>));
  registry.add<SignFunction<real_abs, whole_abs>>(with(unary_definition("Abs"), range_of_abs, each<absolute_size>));
  registry.add<SignFunction<real_relu, whole_relu>>(with(unary_definition("Relu"), range_of_relu));
  registry.add<SignFunction<real_sign, whole_sign>>(unary_definition("Sign", 9));
  registry.add<Erf>(with(unary_definition("Erf", 9), range_of_squashed));

  const auto add = [&](const char* name, int since, UnaryFunction function, RangeRule range = nullptr) {
    registry.add<UnaryFunction>(with(unary_definition(name, since), range), std::move(function));
  };
  add("Reciprocal", 1, UnaryFunction([](auto x, Coefficients) { return 1 / x; }));
  add("Sqrt", 1, primitive<Opcode::sqrt>(), range_of_sqrt);
  add("Floor", 1, primitive<Opcode::floor>());
  add("Ceil", 1, primitive<Opcode::ceil>());
  add("Round", 11, primitive<Opcode::round>());
  add("Exp", 1, primitive<Opcode::exp>(), range_of_exp);
  add("Expm1", 29, primitive<Opcode::expm1>());
  add("Log", 1, primitive<Opcode::log>(), range_of_log);
  add("Log1p", 29, primitive<Opcode::log1p>());
  add("Tanh", 1, primitive<Opcode::tanh>(), range_of_squashed);
  add("Sigmoid", 1, primitive<Opcode::sigmoid>(), range_of_sigmoid);
  add("Sin", 7, primitive<Opcode::sin>(), range_of_wave);
  add("Cos", 7, primitive<Opcode::cos>(), range_of_wave);
  add("Tan", 7, primitive<Opcode::tan>());
  add("Asin", 7, primitive<Opcode::asin>());
  add("Acos", 7, primitive<Opcode::acos>());
  add("Atan", 7, primitive<Opcode::atan>());
  add("Sinh", 9, primitive<Opcode::sinh>());
  add("Cosh", 9, primitive<Opcode::cosh>());
  add("Asinh", 9, primitive<Opcode::asinh>());
  add("Acosh", 9, primitive<Opcode::acosh>());
  add("Atanh", 9, primitive<Opcode::atanh>());
}

}  // namespace isonnx::ops
