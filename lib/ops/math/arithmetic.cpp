// Add, Sub, Mul, Div, Mod, Pow, PRelu, and Max, Min, Sum and Mean of any number of inputs.

#include "kernels/quantized/convert.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/dim.hpp"
#include "lib/ops/base/elements.hpp"
#include "lib/ops/base/ranges.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/binary_operator.hpp"
#include "lib/ops/math/conversion.hpp"
#include "lib/ops/math/expression.hpp"
#include "lib/ops/math/scalar_arithmetic.hpp"

namespace isonnx::ops {
namespace {

using expression::Strip;
using expression::Traced;

constexpr int64_t division_cost = 10;
constexpr int64_t power_cost = 40;

DataType arithmetic_type(const InferContext& context) {
  for (size_t i = 0; i < context.input_count(); ++i) require_type(context, i, is_arithmetic_type);
  return common_type(context);
}

template <class T>
void check_divisor(T divisor) {
  require(divisor != 0, "integer division by zero");
}

// The lowest value over -1 overflows, which would be a signal.
template <class T>
bool is_minus_one(T divisor) {
  return std::is_signed_v<T> && divisor == static_cast<T>(-1);
}

constexpr auto divide = []<class T>(T a, T b) -> T {
  if constexpr (std::is_integral_v<T>) {
    check_divisor(b);
    if (is_minus_one(b)) return scalar::negate(a);
  }
  return static_cast<T>(a / b);
};

// The same for int32, in steps that vectors have. A quotient that is not whole is too far from one to round to it.
constexpr auto divide_in_double = [](std::int32_t a, std::int32_t b) {
  const std::int32_t negates = -static_cast<std::int32_t>(b == -1);
  const auto quotient =
      static_cast<std::int32_t>(static_cast<double>(a) / static_cast<double>((b ^ negates) - negates));
  return scalar::subtract(quotient ^ negates, negates);
};

// C's `fmod`. For float32 with a modest quotient, each step in double is exact.
template <class T>
T truncated_remainder(T a, T b) {
  if constexpr (std::is_same_v<T, float>) {
    const double quotient = double{a} / b;
    if (std::abs(quotient) < 0x1p28 && std::isfinite(b))
      return std::copysign(static_cast<float>(a - static_cast<std::int32_t>(quotient) * double{b}), a);
  }
  return std::fmod(a, b);
}

class Arithmetic : public BinaryOperator {
 public:
  Arithmetic(const Node& node, Opcode opcode) : BinaryOperator(node), opcode_(opcode) {}

  void infer(InferContext& context) const override {
    context.set_output(0, arithmetic_type(context), result_shape(context));
  }

  void compute(ComputeContext& context) const override {
    const DataType type = context.input(0).type();
    if (opcode_ == Opcode::div && type == DataType::int32 && context.output().count() > 0) {
      for (const std::int32_t divisor : context.input(1).values<std::int32_t>()) check_divisor(divisor);
      return map<std::int32_t>(context, divide_in_double);
    }
    if (opcode_ == Opcode::div)
      return dispatch(NumberTypes(), type, [&]<class T>() { map<T>(context, divide, division_cost); });
    dispatch(SignlessTypes(), without_sign(type), [&]<class T>() {
      if (opcode_ == Opcode::add) return map<T>(context, scalar::add);
      if (opcode_ == Opcode::sub) return map<T>(context, scalar::subtract);
      map<T>(context, scalar::multiply);
    });
  }

 private:
  std::optional<Term> formula(const FormulaContext& f) const override { return f(opcode_, f.input(0), f.input(1)); }

  Opcode opcode_;
};

class Mod : public BinaryOperator {
 public:
  explicit Mod(const Node& node)
      : BinaryOperator(node), follows_dividend_(node.get<int64_t>("fmod", 0) != 0), floors_floats_(node.opset >= 28) {}

  void infer(InferContext& context) const override {
    const DataType type = arithmetic_type(context);
    require(follows_dividend_ || floors_floats_ || !is_floating(type), "inputs of ", type,
            " need fmod = 1 before opset 28");
    context.set_output(0, type, result_shape(context));
  }

  void compute(ComputeContext& context) const override {
    dispatch(NumberTypes(), context.input(0).type(),
             [&]<class T>() { map<T>(context, [this](T a, T b) { return remainder(a, b); }, division_cost); });
  }

 private:
  template <class T>
  T remainder(T a, T b) const {
    if constexpr (std::is_integral_v<T>) {
      check_divisor(b);
      const auto rest = static_cast<T>(is_minus_one(b) ? 0 : a % b);
      const bool has_other_sign = rest != 0 && std::cmp_less(rest, 0) != std::cmp_less(b, 0);
      return has_other_sign && !follows_dividend_ ? static_cast<T>(rest + b) : rest;
    } else {
      const T rest = truncated_remainder(a, b);
      if (follows_dividend_) return rest;
      if (rest == 0) return std::copysign(rest, b);
      return (rest < 0) != (b < 0) ? rest + b : rest;
    }
  }

  bool follows_dividend_;
  bool floors_floats_;
};

// A negative exponent gives the quotient of 1 by the power, toward zero.
template <class T, class Exponent>
T whole_power(T base, Exponent exponent) {
  if (std::cmp_less(exponent, 0)) {
    check_divisor(base);
    if (base != 1 && base != -1) return 0;
  }
  T result = 1;
  for (auto bits = static_cast<std::uint64_t>(exponent); bits != 0; bits /= 2, base = scalar::multiply(base, base))
    if (bits % 2 != 0) result = scalar::multiply(result, base);
  return result;
}

// Raises bases of type `T` to float64 exponents.
template <class T>
void raise_to_real_powers(const kernels::Device& device, const ElementRun& run) {
  const auto* bases = static_cast<const T*>(run.operands[0]);
  const auto* exponents = static_cast<const double*>(run.operands[1]);
  const auto is_short = [&](int64_t i) {
    return exponents[i] == 2 || exponents[i] == 3 || (exponents[i] == 0.5 && bases[i] > 0);
  };
  const auto from_double = [](double power) {
    if constexpr (std::is_integral_v<T>) {
      return kernels::saturate_to<T>(power);
    } else {
      return static_cast<T>(power);
    }
  };
  const auto short_power = [&](T base, double exponent) -> T {
    if (exponent == 0.5) return from_double(std::sqrt(static_cast<double>(base)));
    return exponent == 2 ? scalar::multiply(base, base) : scalar::multiply(scalar::multiply(base, base), base);
  };
  expression::for_each_strip(0, run.count, [&](int64_t first, int64_t count) {
    const auto strip_of = [&](const auto* values) {
      return Strip(device, first, count, [values](int64_t i) { return values[i]; });
    };
    bool all_are_short = true;
    for (int64_t i = first; i < first + count; ++i) all_are_short &= is_short(i);
    const Strip powers = all_are_short ? Strip(0) : pow(strip_of(bases), strip_of(exponents));
    for (int64_t i = first; i < first + count; ++i)
      static_cast<T*>(run.result)[i] =
          is_short(i) ? short_power(bases[i], exponents[i]) : from_double(powers[i - first]);
  });
}

class Pow : public BinaryOperator {
 public:
  explicit Pow(const Node& node) : BinaryOperator(node) {}

  void infer(InferContext& context) const override {
    require_type(context, 0,
                 [](DataType x) { return is_real_type(x) || x == DataType::int32 || x == DataType::int64; });
    require_type(context, 1, is_arithmetic_type);
    context.set_output(0, context.type(0), result_shape(context));
  }

  void compute(ComputeContext& context) const override {
    const DataType base = context.input(0).type();
    const Tensor& exponent = context.input(1);
    if (is_floating(base) || is_floating(exponent.type())) {
      const Tensor reals = lined_up(context, converted(context, exponent, DataType::float64));
      return dispatch(Types<float, double, std::int32_t, int64_t>(), base, [&]<class T>() {
        broadcast_map(context, {&context.input(0), &reals}, context.output(), power_cost,
                      [&](const ElementRun& run) { raise_to_real_powers<T>(device_of(context), run); });
      });
    }
    dispatch(Types<std::int32_t, int64_t>(), base, [&]<class T>() {
      if (exponent.type() == DataType::uint64)
        return map<T, T, std::uint64_t>(context, exponent, whole_power<T, std::uint64_t>, power_cost);
      map<T, T, int64_t>(context, converted(context, exponent, DataType::int64), whole_power<T, int64_t>, power_cost);
    });
  }

 private:
  std::optional<Term> formula(const FormulaContext& f) const override {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    const Traced x(f, f.input(0));
    if (f.scalar(1) == 2.0F) return (x * x).term();
    if (f.scalar(1) == 3.0F) return (x * x * x).term();
    // A square root in double rounds to the one in float32. `pow` differs from it at -0 and -inf.
    if (f.scalar(1) == 0.5F) return where(is_equal(x, -infinity), infinity, abs(sqrt(x))).term();
    // So `pow` has the bits of those short forms too, but for the cube, which rounds twice.
    const Traced y(f, f.input(1));
    return (f.scalar(1) ? pow(x, y) : where(is_equal(y, 3), x * x * x, pow(x, y))).term();
  }
};

class PRelu : public BinaryOperator {
 public:
  // Before opset 7 the slopes were one for each channel.
  explicit PRelu(const Node& node) : BinaryOperator(node.opset < 7 ? std::optional<int64_t>(1) : std::nullopt) {}

  void infer(InferContext& context) const override {
    context.set_output(0, arithmetic_type(context), result_shape(context));
  }

  void compute(ComputeContext& context) const override {
    using Accepted = Types<float, double, std::int32_t, int64_t, std::uint32_t, std::uint64_t>;
    dispatch(Accepted(), context.input(0).type(), [&]<class T>() {
      map<T>(context, [](T x, T slope) { return x < T{0} ? scalar::multiply(slope, x) : x; });
    });
  }

 private:
  std::optional<Term> formula(const FormulaContext& f) const override {
    return f(Opcode::leaky, f.input(0), f.input(1));
  }
};

// Combines its inputs from the first to the last.
class Fold : public OperatorWithTraits {
 public:
  explicit Fold(Opcode opcode, bool averages = false) : opcode_(opcode), averages_(averages) {}

  void infer(InferContext& context) const override {
    if (opcode_ == Opcode::add)
      for (size_t i = 0; i < context.input_count(); ++i) require_type(context, i, is_real_type);
    context.set_output(0, arithmetic_type(context), broadcast_inputs(context));
  }

  void compute(ComputeContext& context) const override {
    if (context.input_count() == 1) return context.set_output(0, context.input(0));
    if (opcode_ != Opcode::add) {
      return dispatch(NumberTypes(), context.input(0).type(), [&]<class T>() {
        opcode_ == Opcode::max ? fold<T>(context, scalar::maximum) : fold<T>(context, scalar::minimum);
      });
    }
    fold<double>(context, scalar::add);
    if (!averages_) return;
    const auto count = static_cast<double>(context.input_count());
    map_elements<double, double>(context, {&context.output()}, context.output(), [=](double x) { return x / count; });
  }

  std::optional<Term> express(const FormulaContext& f) const override {
    Term result = f.input(0);
    for (size_t i = 1; i < f.input_count(); ++i) result = f(opcode_, result, f.input(i));
    return averages_ ? f(Opcode::div, result, f.constant(static_cast<float>(f.input_count()))) : result;
  }

 private:
  // The output may lie over any input, so only the last step writes there.
  template <class T, class Function>
  static void fold(ComputeContext& context, Function function) {
    const size_t last = context.input_count() - 1;
    Tensor partial = last > 1 ? context.allocate(data_type_of<T>, context.output_shape()) : Tensor();
    for (size_t i = 1; i <= last; ++i) {
      if (i % 4 == 0) context.host().check_cancelled();
      map_elements<T, T, T>(context, {i == 1 ? &context.input(0) : &partial, &context.input(i)},
                            i == last ? context.output() : partial, function);
    }
  }

  Opcode opcode_;
  bool averages_;
};

OperatorDefinition on_elements(std::string name, Arity inputs, int since = 1) {
  return {.name = std::move(name), .since = since, .inputs = inputs, .widens_halves = true, .works_in_place = true};
}

Range range_of_add(const RangeQuery& q) { return bounds::result(q, bounds::sum(q.input(0), q.input(1))); }
Range range_of_sub(const RangeQuery& q) {
  return bounds::result(q, bounds::sum(q.input(0), bounds::negated(q.input(1))));
}
Range range_of_div(const RangeQuery& q) { return bounds::float_result(q, bounds::divided(q.input(0), q.input(1))); }

Range range_of_mul(const RangeQuery& q) {
  return bounds::result(
      q, q.node.input(0) == q.node.input(1) ? bounds::squared(q.input()) : bounds::multiplied(q.input(0), q.input(1)));
}

Range range_of_pow(const RangeQuery& q) {
  return q.input(1) == bounds::point(2) ? bounds::float_result(q, bounds::squared(q.input())) : range_of(q.type);
}

template <Range (*Combine)(const Range&, const Range&)>
Range range_of_fold(const RangeQuery& q) {
  Range combined = q.input();
  for (size_t i = 1; i < q.node.inputs().size(); ++i) combined = Combine(combined, q.input(i));
  return combined;
}

Dim add_sizes(Sizes x) { return modest(x[0]) + modest(x[1]); }
Dim subtract_sizes(Sizes x) { return modest(x[0]) - modest(x[1]); }
Dim multiply_sizes(Sizes x) { return modest(x[0]) * modest(x[1]); }
Dim largest_size(Sizes x) { return x.size() == 2 ? max(x[0], x[1]) : Dim(); }
Dim smallest_size(Sizes x) { return x.size() == 2 ? min(x[0], x[1]) : Dim(); }
bool are_non_negative(Sizes x) { return x[0].is_non_negative() && x[1].is_non_negative(); }
Dim remainder_of_sizes(Sizes x) { return are_non_negative(x) ? x[0] - floor_div(x[0], x[1]) * x[1] : Dim(); }

// Div rounds toward zero.
Dim divide_sizes(Sizes x) {
  return are_non_negative(x) ? floor_div(x[0], x[1]) : exact_quotient(x[0], x[1]).value_or(Dim());
}

}  // namespace

void define_arithmetic(OperatorRegistry& registry) {
  registry.add<Arithmetic>(with(on_elements("Add", {2}), range_of_add, each<add_sizes>), Opcode::add);
  registry.add<Arithmetic>(with(on_elements("Sub", {2}), range_of_sub, each<subtract_sizes>), Opcode::sub);
  registry.add<Arithmetic>(with(on_elements("Mul", {2}), range_of_mul, each<multiply_sizes>), Opcode::mul);
  registry.add<Arithmetic>(with(on_elements("Div", {2}), range_of_div, each<divide_sizes>), Opcode::div);
  registry.add<Mod>(with(on_elements("Mod", {2}, 10), nullptr, each<remainder_of_sizes>));
  registry.add<Pow>(with(on_elements("Pow", {2}), range_of_pow));
  registry.add<PRelu>(on_elements("PRelu", {2}));
  registry.add<Fold>(with(on_elements("Max", {1, Arity::any}), range_of_fold<bounds::maximum>, each<largest_size>),
                     Opcode::max);
  registry.add<Fold>(with(on_elements("Min", {1, Arity::any}), range_of_fold<bounds::minimum>, each<smallest_size>),
                     Opcode::min);
  registry.add<Fold>(on_elements("Sum", {1, Arity::any}), Opcode::add);
  registry.add<Fold>(on_elements("Mean", {1, Arity::any}), Opcode::add, true);
}

}  // namespace isonnx::ops
