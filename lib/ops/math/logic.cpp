// Comparisons, tests of floats, logic on bools and on bits, and Where.

#include <functional>

#include "lib/ops/base/elements.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/binary_operator.hpp"
#include "lib/ops/math/conversion.hpp"
#include "lib/ops/math/scalar_arithmetic.hpp"

namespace isonnx::ops {
namespace {

// A bool is read as a byte: a caller's buffer may hold other values than 0 and 1.
using Truth = std::uint8_t;

Term negation(const FormulaContext& f, Term truth) { return f(Opcode::equal, truth, f.constant(0)); }

class Equal : public BinaryOperator {
 public:
  explicit Equal(const Node& node) : BinaryOperator(node) {}

  void infer(InferContext& context) const override {
    const DataType type = common_type(context);
    if (type != DataType::boolean && type != DataType::string) require_type(context, 0, is_arithmetic_type);
    context.set_output(0, DataType::boolean, result_shape(context));
  }

  void compute(ComputeContext& context) const override {
    const Tensor& second = context.input(1);
    if (second.type() == DataType::boolean)
      return map<Truth>(context, [](Truth a, Truth b) { return (a != 0) == (b != 0); });
    if (second.type() == DataType::string) {
      int64_t longest = 0;
      for (const std::string_view text : second.values<std::string_view>())
        longest = std::max<int64_t>(longest, std::ssize(text));
      return map<bool, std::string_view, std::string_view>(context, second, std::equal_to(), 1 + longest / 16);
    }
    dispatch(SignlessTypes(), without_sign(second.type()),
             [&]<class T>() { map<bool, T, T>(context, second, std::equal_to()); });
  }

 private:
  std::optional<Term> formula(const FormulaContext& f) const override {
    return f(Opcode::equal, f.input(0), f.input(1));
  }
};

enum class Order { ascending, descending };

class Comparison : public BinaryOperator {
 public:
  /// `opcode` is `less` or `less_equal`.
  Comparison(const Node& node, Opcode opcode, Order order) : BinaryOperator(node), opcode_(opcode), order_(order) {}

  void infer(InferContext& context) const override {
    common_type(context);
    require_type(context, 0, is_arithmetic_type);
    context.set_output(0, DataType::boolean, result_shape(context));
  }

  void compute(ComputeContext& context) const override {
    const Tensor second = lined_up(context, context.input(1));
    const Tensor* low = order_ == Order::ascending ? &context.input(0) : &second;
    const Tensor* high = order_ == Order::ascending ? &second : &context.input(0);
    dispatch(NumberTypes(), second.type(), [&]<class T>() {
      if (opcode_ == Opcode::less) return map_elements<bool, T, T>(context, {low, high}, context.output(), std::less());
      map_elements<bool, T, T>(context, {low, high}, context.output(), std::less_equal());
    });
  }

 private:
  std::optional<Term> formula(const FormulaContext& f) const override {
    return order_ == Order::ascending ? f(opcode_, f.input(0), f.input(1)) : f(opcode_, f.input(1), f.input(0));
  }

  Opcode opcode_;
  Order order_;
};

enum class Connective { both, either, exactly_one };

class Logic : public BinaryOperator {
 public:
  Logic(const Node& node, Connective connective) : BinaryOperator(node), connective_(connective) {}

  void infer(InferContext& context) const override {
    for (const size_t input : {0, 1}) require_type(context, input, {DataType::boolean});
    context.set_output(0, DataType::boolean, result_shape(context));
  }

  void compute(ComputeContext& context) const override {
    switch (connective_) {
      case Connective::both: return map<Truth>(context, [](Truth a, Truth b) { return std::min(a, b) != 0; });
      case Connective::either: return map<Truth>(context, [](Truth a, Truth b) { return (a | b) != 0; });
      case Connective::exactly_one: return map<Truth>(context, [](Truth a, Truth b) { return (a != 0) != (b != 0); });
    }
  }

 private:
  std::optional<Term> formula(const FormulaContext& f) const override {
    if (connective_ == Connective::exactly_one) return negation(f, f(Opcode::equal, f.input(0), f.input(1)));
    return f(connective_ == Connective::both ? Opcode::mul : Opcode::max, f.input(0), f.input(1));
  }

  Connective connective_;
};

class Not : public OperatorWithTraits {
 public:
  void infer(InferContext& context) const override {
    require_type(context, 0, {DataType::boolean});
    context.set_output(0, DataType::boolean, context.input(0).shape);
  }

  void compute(ComputeContext& context) const override {
    map_elements<Truth, Truth>(context, {&context.input(0)}, context.output(), std::logical_not());
  }

  std::optional<Term> express(const FormulaContext& f) const override { return negation(f, f.input(0)); }
};

class Bitwise : public BinaryOperator {
 public:
  Bitwise(const Node& node, Connective connective) : BinaryOperator(node), connective_(connective) {}

  void infer(InferContext& context) const override {
    require_type(context, 0, is_whole_type);
    context.set_output(0, common_type(context), result_shape(context));
  }

  void compute(ComputeContext& context) const override {
    dispatch(UnsignedTypes(), without_sign(context.input(0).type()), [&]<class T>() {
      if (connective_ == Connective::both) return map<T>(context, std::bit_and());
      if (connective_ == Connective::either) return map<T>(context, std::bit_or());
      map<T>(context, std::bit_xor());
    });
  }

 private:
  Connective connective_;
};

class BitwiseNot : public Operator {
 public:
  void infer(InferContext& context) const override {
    require_type(context, 0, is_whole_type);
    context.set_output_like(0, 0);
  }

  void compute(ComputeContext& context) const override {
    dispatch(UnsignedTypes(), without_sign(context.input(0).type()),
             [&]<class T>() { map_elements<T, T>(context, {&context.input(0)}, context.output(), std::bit_not()); });
  }
};

// A shift by a negative count, or by the width of the type or more, shifts every bit out.
class BitShift : public BinaryOperator {
 public:
  explicit BitShift(const Node& node) : BinaryOperator(node), takes_signed_(node.opset >= 28) {
    const std::string& direction = node.get<std::string>("direction");
    is_left_ = direction == "LEFT";
    require_valid(is_left_ || direction == "RIGHT", "direction must be LEFT or RIGHT, got '", direction, "'");
  }

  void infer(InferContext& context) const override {
    require_type(context, 0, is_whole_type);
    require(takes_signed_ || !is_signed_integer(context.type(0)), "inputs of ", context.type(0), " need opset 28");
    context.set_output(0, common_type(context), result_shape(context));
  }

  void compute(ComputeContext& context) const override {
    const DataType type = context.input(0).type();
    dispatch(UnsignedTypes(), without_sign(type), [&]<class T>() {
      constexpr size_t width = 8 * sizeof(T);
      map<T>(context, [this, extends_sign = !is_left_ && is_signed_integer(type)](std::uint64_t x, T count) {
        const std::uint64_t fill = extends_sign && x >> (width - 1) != 0 ? std::numeric_limits<T>::max() : 0;
        if (count >= width) return fill;
        return is_left_ ? x << count : ((x ^ fill) >> count) ^ fill;
      });
    });
  }

 private:
  bool takes_signed_;
  bool is_left_;
};

// What IsNaN and IsInf share.
class FloatTest : public OperatorWithTraits {
 public:
  void infer(InferContext& context) const override {
    require_type(context, 0, is_floating);
    context.set_output(0, DataType::boolean, context.input(0).shape);
  }

 protected:
  template <class Test>
  static void apply(ComputeContext& context, Test test) {
    const Tensor& input = context.input(0);
    const Tensor wide = input.type() == DataType::float64 ? input : converted(context, input, DataType::float32);
    dispatch(FloatTypes(), wide.type(),
             [&]<class T>() { map_elements<bool, T>(context, {&wide}, context.output(), test); });
  }
};

class IsNaN : public FloatTest {
 public:
  void compute(ComputeContext& context) const override {
    apply(context, [](auto x) { return std::isnan(x); });
  }

  std::optional<Term> express(const FormulaContext& f) const override { return f(Opcode::is_nan, f.input(0)); }
};

class IsInf : public FloatTest {
 public:
  explicit IsInf(const Node& node)
      : positive_(node.get<int64_t>("detect_positive", 1) != 0),
        negative_(node.get<int64_t>("detect_negative", 1) != 0) {}

  void compute(ComputeContext& context) const override {
    apply(context, [this](auto x) { return std::isinf(x) && (x > 0 ? positive_ : negative_); });
  }

  std::optional<Term> express(const FormulaContext& f) const override {
    constexpr float infinity = std::numeric_limits<float>::infinity();
    if (!positive_ && !negative_) return std::nullopt;
    const Term x = positive_ && negative_ ? f(Opcode::abs, f.input(0)) : f.input(0);
    return f(Opcode::equal, x, f.constant(positive_ ? infinity : -infinity));
  }

 private:
  bool positive_;
  bool negative_;
};

class Where : public OperatorWithTraits {
 public:
  void infer(InferContext& context) const override {
    require_type(context, 0, {DataType::boolean});
    context.set_output(0, common_type(context, 1), broadcast_inputs(context));
  }

  void compute(ComputeContext& context) const override {
    dispatch_size(context.input(1).type(), [&]<class T>() {
      map_elements<T, Truth, T, T>(context, {&context.input(0), &context.input(1), &context.input(2)}, context.output(),
                                   [](Truth condition, T a, T b) { return condition != 0 ? a : b; });
    });
  }

  std::optional<Term> express(const FormulaContext& f) const override {
    return f(Opcode::select, f.input(0), f.input(1), f.input(2));
  }
};

OperatorDefinition of_two(std::string name, int since = 1) {
  return {.name = std::move(name), .since = since, .inputs = {2}, .widens_halves = true};
}

Dim sizes_equal(Sizes x) { return truth_of_equal(x[0], x[1]); }
Dim size_less(Sizes x) { return truth_of_less(x[0], x[1]); }
Dim size_greater(Sizes x) { return truth_of_less(x[1], x[0]); }
Dim size_at_most(Sizes x) { return 1 - size_greater(x); }
Dim size_at_least(Sizes x) { return 1 - size_less(x); }
Dim not_true(Sizes x) { return 1 - x[0]; }
Dim both_true(Sizes x) { return x[0] * x[1]; }
Dim either_true(Sizes x) { return 1 - (1 - x[0]) * (1 - x[1]); }

Dim chosen_size(Sizes x) {
  if (x[0] == 1 || x[1] == x[2]) return x[1];
  return x[0] == 0 ? x[2] : Dim();
}

}  // namespace

void define_logic(OperatorRegistry& registry) {
  registry.add<Equal>(with(of_two("Equal"), nullptr, each<sizes_equal>));
  registry.add<Comparison>(with(of_two("Less"), nullptr, each<size_less>), Opcode::less, Order::ascending);
  registry.add<Comparison>(with(of_two("Greater"), nullptr, each<size_greater>), Opcode::less, Order::descending);
  registry.add<Comparison>(with(of_two("LessOrEqual", 12), nullptr, each<size_at_most>), Opcode::less_equal,
                           Order::ascending);
  registry.add<Comparison>(with(of_two("GreaterOrEqual", 12), nullptr, each<size_at_least>), Opcode::less_equal,
                           Order::descending);
  registry.add<Logic>(with(of_two("And"), nullptr, each<both_true>), Connective::both);
  registry.add<Logic>(with(of_two("Or"), nullptr, each<either_true>), Connective::either);
  registry.add<Logic>(of_two("Xor"), Connective::exactly_one);
  registry.add<Not>({.name = "Not", .elements = each<not_true>});
  registry.add<Bitwise>(of_two("BitwiseAnd", 18), Connective::both);
  registry.add<Bitwise>(of_two("BitwiseOr", 18), Connective::either);
  registry.add<Bitwise>(of_two("BitwiseXor", 18), Connective::exactly_one);
  registry.add<BitwiseNot>({.name = "BitwiseNot", .since = 18});
  registry.add<BitShift>(of_two("BitShift", 11));
  registry.add<IsNaN>({.name = "IsNaN", .since = 9});
  registry.add<IsInf>({.name = "IsInf", .since = 10});
  registry.add<Where>({.name = "Where",
                       .since = 9,
                       .inputs = {3},
                       .works_in_place = true,
                       .uses = {InputUse::computed, InputUse::moved, InputUse::moved},
                       .elements = each<chosen_size>});
}

}  // namespace isonnx::ops
