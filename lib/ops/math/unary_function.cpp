#include "lib/ops/math/unary_function.hpp"

#include "lib/ops/catalog.hpp"
#include "lib/ops/math/broadcast_map.hpp"
#include "lib/ops/math/conversion.hpp"

namespace isonnx::ops {

void UnaryFunction::infer(InferContext& context) const {
  require_type(context, 0, takes_integers() ? is_arithmetic_type : is_real_type);
  context.set_output_like(0, 0);
}

void UnaryFunction::compute(ComputeContext& context) const {
  constexpr int64_t cost = 30;
  if (traced_ && compute_by_formula(*this, context)) return;
  const Tensor& input = context.input(0);
  const auto function = [this](double x) { return evaluate(x); };
  if (is_floating(input.type()))
    return dispatch(FloatTypes(), input.type(),
                    [&]<class T>() { map_elements<T, T>(context, {&input}, context.output(), function, cost); });
  Tensor wide = converted(context, input, DataType::float64);
  map_elements<double, double>(context, {&wide}, wide, function, cost);
  convert_elements(context, wide, context.output());
}

std::optional<Term> UnaryFunction::express(const FormulaContext& f) const {
  return traced_ ? std::optional(trace({f, f.input(0)})) : std::nullopt;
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

template <double (*function)(double)>
double from_c_library(double x, Coefficients /*none*/) {
  return function(x);
}

}  // namespace

void define_unary_function(OperatorRegistry& registry) {
  registry.add<SignFunction<real_neg, scalar::negate>>(unary_definition("Neg"));
  registry.add<SignFunction<real_abs, whole_abs>>(unary_definition("Abs"));
  registry.add<SignFunction<real_relu, whole_relu>>(unary_definition("Relu"));
  registry.add<SignFunction<real_sign, whole_sign>>(unary_definition("Sign", 9));
  registry.add<Erf>(unary_definition("Erf", 9));

  const auto add = [&](const char* name, int since, UnaryFunction function) {
    registry.add<UnaryFunction>(unary_definition(name, since), std::move(function));
  };
  add("Sqrt", 1, UnaryFunction([](auto x, Coefficients) { return sqrt(x); }));
  add("Reciprocal", 1, UnaryFunction([](auto x, Coefficients) { return 1 / x; }));
  add("Floor", 1, UnaryFunction([](auto x, Coefficients) { return floor(x); }));
  add("Ceil", 1, UnaryFunction([](auto x, Coefficients) { return ceil(x); }));
  add("Round", 11, UnaryFunction([](auto x, Coefficients) { return nearbyint(x); }));
  add("Exp", 1, UnaryFunction([](auto x, Coefficients) { return exp(x); }));
  add("Log", 1, UnaryFunction([](auto x, Coefficients) { return log(x); }));
  add("Tanh", 1, UnaryFunction([](auto x, Coefficients) { return tanh(x); }));
  add("Sigmoid", 1, UnaryFunction([](auto x, Coefficients) { return sigmoid(x); }));

  add("Sin", 7, UnaryFunction(from_c_library<std::sin>));
  add("Cos", 7, UnaryFunction(from_c_library<std::cos>));
  add("Tan", 7, UnaryFunction(from_c_library<std::tan>));
  add("Asin", 7, UnaryFunction(from_c_library<std::asin>));
  add("Acos", 7, UnaryFunction(from_c_library<std::acos>));
  add("Atan", 7, UnaryFunction(from_c_library<std::atan>));
  add("Sinh", 9, UnaryFunction(from_c_library<std::sinh>));
  add("Cosh", 9, UnaryFunction(from_c_library<std::cosh>));
  add("Asinh", 9, UnaryFunction(from_c_library<std::asinh>));
  add("Acosh", 9, UnaryFunction(from_c_library<std::acosh>));
  add("Atanh", 9, UnaryFunction(from_c_library<std::atanh>));
}

}  // namespace isonnx::ops
