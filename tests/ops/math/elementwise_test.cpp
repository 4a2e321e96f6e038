#include <cmath>
#include <numbers>

#include "lib/ops/base/evaluate.hpp"
#include "tests/ops/math/typed_values.hpp"

namespace isonnx::test {
namespace {

using std::int32_t;
using std::int8_t;
using std::uint8_t;

constexpr int64_t lowest = std::numeric_limits<int64_t>::min();
constexpr int64_t highest = std::numeric_limits<int64_t>::max();

const std::vector<float> special = {0.0F, -0.0F, 1, -2.5F, 1e-42F, 100, -100, infinity, -infinity, not_a_number};

// The special values, and then ordinary ones from -8 to 8.
Tensor sweep() {
  std::vector<float> values = special;
  const Tensor ordinary = noise({500});
  for (const float x : ordinary.values<float>()) values.push_back(4 * x);
  return floats(values);
}

Tensor int_ramp(const Shape& shape, int64_t step) {
  std::vector<int64_t> values(shape.count());
  for (int64_t i = 0; i < shape.count(); ++i) values[i] = i * step;
  return ints(values, shape);
}

// The position in an operand of the element that broadcasts to position `index` of the result.
int64_t source_of(int64_t index, const Shape& result, const Shape& operand) {
  int64_t position = 0;
  for (std::size_t back = 1; back <= operand.size(); index /= result[result.size() - back], ++back) {
    const std::size_t axis = operand.size() - back;
    position += index % result[result.size() - back] % operand[axis] * operand.strides()[axis];
  }
  return position;
}

TEST(Broadcast, EqualsANaiveLoop) {
  const std::vector<std::array<Shape, 3>> cases = {
      {Shape{}, Shape{}, Shape{}},
      {Shape{1, 1}, Shape{1}, Shape{1, 1}},
      {Shape{700}, Shape{}, Shape{700}},
      {Shape{3, 1}, Shape{301}, Shape{3, 301}},
      {Shape{2, 0, 3}, Shape{3}, Shape{2, 0, 3}},
      {Shape{2, 3, 1, 5, 1}, Shape{3, 4, 1, 1}, Shape{2, 3, 4, 5, 1}},
      {Shape{47, 1, 17}, Shape{19, 17}, Shape{47, 19, 17}},
      {Shape{2, 1, 2, 1, 2, 1, 2, 1}, Shape{2, 1, 2, 1, 2, 1, 2}, Shape::filled(8, 2)}};
  for (const auto& [a, b, shape] : cases) {
    std::vector<int64_t> expected(shape.count());
    for (int64_t i = 0; i < shape.count(); ++i) expected[i] = 1000 * source_of(i, shape, a) - source_of(i, shape, b);
    EXPECT_THAT(run_op("Sub", {int_ramp(a, 1000), int_ramp(b, 1)}), Is(ints(expected, shape)));
    const std::vector<float> as_floats(expected.begin(), expected.end());
    EXPECT_THAT(run_op("Sub", {cast(int_ramp(a, 1000), DataType::float32), ramp(b)}), Is(floats(as_floats, shape)));
  }
}

TEST(Broadcast, RejectsShapesAndTypesThatDoNotFit) {
  EXPECT_THAT(error_of_op("Add", {ramp({2, 3}), ramp({2})}), HasSubstr("do not broadcast"));
  EXPECT_THAT(error_of_op("Add", {ramp({1}), ints({1})}), HasSubstr("must be float32"));
  EXPECT_THAT(error_of_op("Add", {of<bool>({true}), of<bool>({true})}), HasSubstr("cannot be of type bool"));
  EXPECT_THAT(error_of_op("Exp", {ints({1})}), HasSubstr("cannot be of type int64"));
  EXPECT_THAT(error_of_op("Max", {ramp({1}), Tensor(), ramp({1})}), HasSubstr("may not be omitted"));
}

TEST(Broadcast, FollowsTheAxisAttributeBeforeOpset7) {
  EXPECT_THAT(run_op("Add", {ramp({2, 2}), floats({10, 20})}, {{"broadcast", 1}, {"axis", 0}}, 6),
              Is(floats({10, 11, 22, 23}, {2, 2})));
  EXPECT_THAT(run_op("Greater", {ramp({2, 2}), floats({0, 3})}, {{"broadcast", 1}, {"axis", 0}}, 6),
              Is(Tensor::of<bool>({false, true, false, false}, {2, 2})));
  EXPECT_THAT(error_of_op("Add", {ramp({2, 2, 2}), ramp({2, 2})}, {{"broadcast", 1}, {"axis", 2}}, 6),
              HasSubstr("does not fit at axis 2"));
}

TEST(Arithmetic, IntegersWrapRound) {
  EXPECT_THAT(run_op("Add", {ints({highest}), ints({1})}), Is(ints({lowest})));
  EXPECT_THAT(run_op("Mul", {of<std::uint16_t>({65535}), of<std::uint16_t>({65535})}), Is(of<std::uint16_t>({1})));
  EXPECT_THAT(run_op("Div", {ints({lowest, -7}), ints({-1, 2})}), Is(ints({lowest, -3})));
  EXPECT_THAT(run_op("Neg", {of<int8_t>({-128, 5})}), Is(of<int8_t>({-128, -5})));
  EXPECT_THAT(run_op("Abs", {ints({lowest, -highest})}), Is(ints({lowest, highest})));
}

TEST(Arithmetic, IntegerDivisionByZeroIsAnError) {
  EXPECT_THAT(error_of_op("Div", {ints({1}), ints({0})}), HasSubstr("division by zero"));
  EXPECT_THAT(error_of_op("Mod", {ints({1}), ints({0})}), HasSubstr("division by zero"));
  EXPECT_THAT(error_of_op("Pow", {ints({0}), ints({-1})}), HasSubstr("division by zero"));
}

TEST(Arithmetic, HalvesRoundAtTheOutput) {
  const Tensor sum =
      run_op("Add", {cast(floats({2048, 2048}), DataType::float16), cast(floats({1, 3}), DataType::float16)});
  EXPECT_THAT(cast(sum, DataType::float32), Is(floats({2048, 2052})));
}

TEST(Mod, TakesTheSignOfTheDivisorUnlessFmod) {
  const std::vector<Tensor> inputs = {ints({-7, 7, -6, lowest}), ints({3, -3, 3, -1})};
  EXPECT_THAT(run_op("Mod", inputs), Is(ints({2, -2, 0, 0})));
  EXPECT_THAT(run_op("Mod", inputs, {{"fmod", 1}}), Is(ints({-1, 1, 0, 0})));
  EXPECT_THAT(error_of_op("Mod", {floats({1}), floats({1})}, {}, 27), HasSubstr("need fmod = 1"));
}

TEST(Pow, GivesTheSameBitsForAScalarExponentAsForAFullOne) {
  const Tensor x = sweep();
  for (const float exponent : {2.0F, 3.0F, 0.5F}) {
    const Tensor full = floats(std::vector<float>(x.count(), exponent));
    EXPECT_THAT(run_op("Pow", {x, Tensor::scalar(exponent)}), Is(run_op("Pow", {x, full})));
  }
  EXPECT_THAT(run_op("Pow", {x, ints({3})}), Is(run_op("Mul", {run_op("Mul", {x, x}), x})));
}

TEST(Pow, IsExactOnIntegers) {
  EXPECT_THAT(run_op("Pow", {ints({3, 2, -1, 5, 0}), ints({39, 64, -3, -1, 0})}),
              Is(ints({4052555153018976267, 0, -1, 0, 1})));
  EXPECT_THAT(run_op("Pow", {of<int32_t>({9, 2}), floats({0.5F, 40})}), Is(of<int32_t>({3, INT32_MAX})));
}

TEST(Fold, SumsInTheOrderOfItsInputs) {
  EXPECT_THAT(run_op("Sum", {floats({1e8F}), floats({1, 8}), floats({-1e8F})}), Is(floats({0, 8})));
  EXPECT_THAT(run_op("Mean", {of<double>({1e17}), of<double>({1, 48}), of<double>({-1e17})}), Is(of<double>({0, 16})));
}

TEST(Fold, MayWriteOverItsLastInput) {
  GraphBuilder g;
  Value* x = g.input<int64_t>({2});
  g.output(g.op("Neg", {g.op("Max", {x, x, g.op("Neg", {x})})}));
  EXPECT_THAT(run_everywhere(g.model(), {ints({-3, 4})}), ElementsAre(Is(ints({-3, -4}))));
}

TEST(Fold, MaxAndMinOrderZerosAndPropagateNanInDouble) {
  const std::vector<Tensor> inputs = {of<double>({0.0, -0.0, NAN, 1}), of<double>({-0.0, 0.0, 1, NAN})};
  EXPECT_THAT(run_op("Max", inputs), Is(of<double>({0.0, 0.0, NAN, NAN})));
  EXPECT_THAT(run_op("Min", inputs), Is(of<double>({-0.0, -0.0, NAN, NAN})));
}

TEST(Clip, AppliesTheLowerBoundFirst) {
  EXPECT_THAT(run_op("Clip", {floats({0, 5, not_a_number}), Tensor::scalar(3.0F), Tensor::scalar(1.0F)}),
              Is(floats({1, 1, not_a_number})));
  EXPECT_THAT(run_op("Clip", {ints({lowest, 9}), Tensor(), Tensor::scalar<int64_t>(4)}), Is(ints({lowest, 4})));
  EXPECT_THAT(error_of_op("Clip", {ramp({2}), ramp({2})}), HasSubstr("must be a scalar"));
}

TEST(Clip, HasFiniteDefaultsOnlyAsAttributes) {
  const Tensor x = floats({-infinity, -0.0F, infinity});
  EXPECT_THAT(run_op("Clip", {x, Tensor::scalar(0.0F)}), Is(floats({0, 0, infinity})));
  EXPECT_THAT(run_op("Clip", {x}, {{"min", 0.0F}}, 10), Is(floats({0, 0, std::numeric_limits<float>::max()})));
}

TEST(Sign, KeepsNanAndDropsTheSignOfZero) {
  EXPECT_THAT(run_op("Sign", {floats(special)}), Is(floats({0, 0, 1, -1, 1, 1, -1, 1, -1, not_a_number})));
  EXPECT_THAT(run_op("Sign", {of<int8_t>({-128, 0, 3})}), Is(of<int8_t>({-1, 0, 1})));
}

TEST(PRelu, HasOneSlopePerChannelBeforeOpset7) {
  const std::vector<Tensor> inputs = {floats({-1, -1, -1, 1}, {1, 2, 2}), floats({2, 3})};
  EXPECT_THAT(run_op("PRelu", inputs, {}, 6), Is(floats({-2, -2, -3, 1}, {1, 2, 2})));
  EXPECT_THAT(run_op("PRelu", inputs), Is(floats({-2, -3, -2, 1}, {1, 2, 2})));
}

TEST(Logic, ComparesEachKindOfElement) {
  EXPECT_THAT(run_op("Less", {of<uint8_t>({1, 200}), of<uint8_t>({100})}), Is(of<bool>({true, false})));
  EXPECT_THAT(run_op("GreaterOrEqual", {floats({0.0F, not_a_number}), floats({-0.0F})}), Is(of<bool>({true, false})));
  EXPECT_THAT(run_op("Equal", {ints({highest, highest - 1}), ints({highest})}), Is(of<bool>({true, false})));
  EXPECT_THAT(run_op("Equal", {Tensor::strings({"a", "ab"}, {2}), Tensor::strings({"ab"}, {})}),
              Is(of<bool>({false, true})));
}

TEST(Logic, ShiftsPastTheWidthToZero) {
  const std::vector<Tensor> inputs = {of<uint8_t>({0x81}), of<uint8_t>({1, 8, 255})};
  EXPECT_THAT(run_op("BitShift", inputs, {{"direction", "LEFT"}}), Is(of<uint8_t>({2, 0, 0})));
  EXPECT_THAT(run_op("BitShift", inputs, {{"direction", "RIGHT"}}), Is(of<uint8_t>({0x40, 0, 0})));
}

TEST(Logic, FindsNanAndInfinityInFloat8) {
  const Tensor x = bits_of(DataType::float8e5m2, {0x7b, 0x7c, 0xfc, 0x7d});
  EXPECT_THAT(run_op("IsNaN", {x}), Is(of<bool>({false, false, false, true})));
  EXPECT_THAT(run_op("IsInf", {x}, {{"detect_positive", 0}}), Is(of<bool>({false, false, true, false})));
}

// At `exact` the bools never leave a formula; at `none` each operator runs its typed loop.
TEST(Logic, ChainsOfTestsKeepTheirBitsWhenFused) {
  const int64_t count = std::ssize(special);
  for (const char* test : {"Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Equal"}) {
    GraphBuilder g;
    Value* x = g.input<float>({count, 1});
    Value* y = g.input<float>({count});
    g.output(g.op("Where", {g.op("Xor", {g.op(test, {x, y}), g.op("IsNaN", {x})}), x, y}));
    g.output(g.op("Where", {g.op("And", {g.op(test, {y, x}), g.op("Not", {g.op("IsInf", {x})})}), x, y}));
    Value* either =
        g.op("Or", {g.op("IsInf", {y}, {{"detect_positive", 0}}), g.op("Cast", {x}, {{"to", DataType::boolean}})});
    g.output(g.op("Cast", {either}, {{"to", DataType::float32}}));
    const std::vector<Tensor> outputs = run_everywhere(g.model(), {floats(special, {count, 1}), floats(special)});
    EXPECT_THAT(outputs[2].values<float>().first(count), ElementsAre(0, 0, 0, 0, 0, 0, 0, 0, 1, 0));
  }
}

TEST(Where, BroadcastsAllThreeInputsOfAnyType) {
  const Tensor condition = Tensor::of<bool>({true, false}, {2, 1});
  EXPECT_THAT(run_op("Where", {condition, Tensor::strings({"a", "b"}, {2}), Tensor::strings({"c"}, {})}),
              Is(Tensor::strings({"a", "b", "c", "c"}, {2, 2})));
}

// The function body, as a graph of the input.
Tensor by_body(const Tensor& x, const std::function<Value*(GraphBuilder&, Value*)>& body) {
  GraphBuilder g;
  g.output(body(g, g.input<float>({x.count()})));
  return run_everywhere(g.model(), {x})[0];
}

TEST(Activation, GeluHasTheBitsOfItsFunctionBody) {
  const Tensor x = sweep();
  const auto gated = [](GraphBuilder& g, Value* v, Value* gate) {
    return g.op("Mul", {g.op("Mul", {g.scalar(0.5F), v}), g.op("Sum", {g.scalar(1.0F), gate})});
  };
  EXPECT_THAT(run_op("Gelu", {x}), Is(by_body(x, [&](GraphBuilder& g, Value* v) {
                return gated(g, v, g.op("Erf", {g.op("Div", {v, g.op("Sqrt", {g.scalar(2.0F)})})}));
              })));
  EXPECT_THAT(run_op("Gelu", {x}, {{"approximate", "tanh"}}), Is(by_body(x, [&](GraphBuilder& g, Value* v) {
                Value* cubic = g.op("Sum", {v, g.op("Mul", {g.scalar(0.044715F), g.op("Pow", {v, g.scalar(3.0F)})})});
                return gated(g, v, g.op("Tanh", {g.op("Mul", {g.op("Sqrt", {g.scalar(0.63661977F)}), cubic})}));
              })));
}

TEST(Activation, GatedOnesHaveTheBitsOfTheirFunctionBodies) {
  const Tensor x = sweep();
  EXPECT_THAT(run_op("HardSwish", {x}), Is(by_body(x, [](GraphBuilder& g, Value* v) {
                Value* line = g.op("Add", {g.op("Mul", {v, g.scalar(1.0F / 6)}), g.scalar(0.5F)});
                return g.op("Mul", {v, g.op("Max", {g.op("Min", {line, g.scalar(1.0F)}), g.scalar(0.0F)})});
              })));
  EXPECT_THAT(run_op("com.microsoft.QuickGelu", {x}), Is(by_body(x, [](GraphBuilder& g, Value* v) {
                return g.op("Mul", {v, g.op("Sigmoid", {g.op("Mul", {g.scalar(1.702F), v})})});
              })));
}

TEST(Activation, Float32FollowsFloat64) {
  const Tensor x = sweep();
  const Tensor wide = cast(x, DataType::float64);
  for (const char* op : {"Relu", "LeakyRelu", "ThresholdedRelu", "Elu", "Celu", "Selu", "HardSigmoid", "HardSwish",
                         "Softplus", "Softsign", "Mish", "Gelu", "Swish", "Shrink", "Round", "Sigmoid", "Atan"})
    EXPECT_THAT(run_op(op, {x}), IsNear(cast(run_op(op, {wide}), DataType::float32), 3e-7)) << op;
}

TEST(Activation, SoftplusNeitherOverflowsNorLosesSmallResults) {
  const Tensor y = run_op("Softplus", {floats({1000, 0, -10, -50})});
  EXPECT_THAT(y.values<float>(), ElementsAre(1000, testing::FloatEq(std::numbers::ln2_v<float>),
                                             testing::FloatEq(4.5398899e-5F), testing::FloatEq(1.9287499e-22F)));
}

TEST(Activation, BiasedGelusAddTheBiasFirst) {
  for (const DataType type : {DataType::float32, DataType::float64}) {
    const std::vector<Tensor> inputs = {cast(noise({3, 5}), type), cast(noise({5}, 2), type)};
    const Tensor sum = run_op("Add", inputs);
    EXPECT_THAT(run_op("com.microsoft.BiasGelu", inputs), Is(run_op("Gelu", {sum})));
    EXPECT_THAT(run_op("com.microsoft.FastGelu", inputs), Is(run_op("Gelu", {sum}, {{"approximate", "tanh"}})));
  }
  EXPECT_THAT(error_of_op("com.microsoft.BiasGelu", {ramp({3, 5}), ramp({3})}), HasSubstr("length of the bias"));
}

TEST(Activation, ShrinkTakesIntegers) {
  EXPECT_THAT(run_op("Shrink", {of<int8_t>({-9, 1, 9})}, {{"lambd", 1.5F}, {"bias", 2.0F}}),
              Is(of<int8_t>({-7, 0, 7})));
}

// A run that is cancelled just after its step has begun.
class CancelledHost : public ops::StandaloneHost {
 public:
  CancelledHost() : StandaloneHost(std::size_t{1} << 30) { device_.set_checkpoint(&checkpoint_); }

  const kernels::Device& device() override { return device_; }
  void check_cancelled() override { stop(); }

 private:
  static constexpr auto stop = [] { fail(ErrorCode::cancelled, "stopped"); };

  FunctionRef<void()> checkpoint_ = stop;
  kernels::Device device_{supported_isas().back()};
};

std::string error_once_cancelled(std::string_view op_type, const std::vector<Tensor>& inputs) {
  CancelledHost host;
  return error_of([&] { ops::evaluate(host, op_type, inputs); });
}

TEST(Cancellation, ReachesWorkThatComesInManySmallParts) {
  const Tensor term = Tensor::zeros(DataType::float64, {1000});
  EXPECT_THAT(error_once_cancelled("Sum", std::vector(1000, term)), HasSubstr("stopped"));
  EXPECT_THAT(error_once_cancelled("Det", {noise({1000, 8, 8})}), HasSubstr("stopped"));
  EXPECT_THAT(error_once_cancelled("DFT", {noise({2048, 64, 1})}), HasSubstr("stopped"));
}

TEST(Cancellation, ReachesComparisonsOfLongStrings) {
  const Tensor texts = Tensor::strings(std::vector(200, std::string(10'000, 'a')), {200});
  EXPECT_THAT(error_once_cancelled("Equal", {texts.reshaped({200, 1}), texts}), HasSubstr("stopped"));
}

TEST(Mod, IsCsFmodForQuotientsOfAnySize) {
  const Tensor a = run_op("Sinh", {run_op("Mul", {noise({2000}), Tensor::scalar(12.0F)})});
  const Tensor b = run_op("Round", {run_op("Mul", {noise({2000}, 2), Tensor::scalar(9.0F)})});
  for (const Tensor& divisors : {b, noise({2000}, 3)}) {
    std::vector<float> expected(2000);
    std::ranges::transform(a.values<float>(), divisors.values<float>(), expected.begin(),
                           [](float x, float y) { return std::fmod(x, y); });
    EXPECT_THAT(run_op("Mod", {a, divisors}, {{"fmod", 1}}), Is(floats(expected)));
  }
}

TEST(Div, RoundsInt32TowardZeroAtItsLimits) {
  const std::vector<std::int32_t> numbers = {INT32_MIN, INT32_MIN + 1, -7,       -2, -1, 1, 3,
                                             46341,     INT32_MAX - 1, INT32_MAX};
  std::vector<std::int32_t> expected;
  for (const int64_t a : numbers)
    for (const int64_t b : numbers) expected.push_back(static_cast<std::int32_t>(a / b));
  EXPECT_THAT(run_op("Div", {Tensor::of(numbers, {10, 1}), Tensor::of(numbers)}), Is(Tensor::of(expected, {10, 10})));
  EXPECT_THAT(error_of_op("Div", {Tensor::of(numbers), Tensor::scalar(0)}), HasSubstr("division by zero"));
}

TEST(Add, SpellsOutAShortRowForManyRows) {
  const Tensor x = noise({1000, 3});
  const Tensor row = noise({3}, 2);
  EXPECT_THAT(run_op("Add", {x, row}), Is(run_op("Add", {x, run_op("Expand", {row, ints({1000, 3})})})));
}

TEST(Mod, GivesFloatsTheDivisorsSignFromOpset28) {
  EXPECT_THAT(
      run_op("Mod", {floats({-1, 1, 6, -0.0F, -1, 1, infinity}), floats({3, -3, -3, 3, infinity, infinity, 3})}),
      Is(floats({2, -2, -0.0F, 0, infinity, 1, not_a_number})));
}

TEST(BitShift, ExtendsTheSignToTheRight) {
  const std::vector<Tensor> inputs = {Tensor::of<std::int8_t>({-8, -8, -8, 65, 65}),
                                      Tensor::of<std::int8_t>({1, 8, -1, 1, -1})};
  EXPECT_THAT(run_op("BitShift", inputs, {{"direction", "RIGHT"}}), Is(Tensor::of<std::int8_t>({-4, -1, -1, 32, 0})));
  EXPECT_THAT(run_op("BitShift", inputs, {{"direction", "LEFT"}}), Is(Tensor::of<std::int8_t>({-16, 0, 0, -126, 0})));
  EXPECT_THAT(error_of_op("BitShift", inputs, {{"direction", "LEFT"}}, 27), HasSubstr("need opset 28"));
}

TEST(GatedActivations, HaveTheBitsOfTheirTwoSteps) {
  for (const DataType type : {DataType::float32, DataType::float64}) {
    const Tensor gate = cast(noise({3, 37}), type);
    const Tensor value = cast(noise({3, 37}, 2), type);
    const auto expect_gated = [&](const char* whole, const char* activation, const Attributes& attributes) {
      EXPECT_THAT(run_op(whole, {gate, value}, attributes),
                  Is(run_op("Mul", {run_op(activation, {gate}, attributes), value})));
    };
    expect_gated("SwiGLU", "Swish", {{"alpha", 0.5F}});
    expect_gated("GeGLU", "Gelu", {{"approximate", "tanh"}});
  }
  EXPECT_THAT(error_of_op("SwiGLU", {noise({2}), noise({1})}), HasSubstr("one shape"));
}

}  // namespace
}  // namespace isonnx::test
