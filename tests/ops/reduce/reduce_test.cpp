#include <algorithm>

#include "tests/ops/reduce/definitions.hpp"

namespace isonnx::test {
namespace {

// [outer, length, inner]: rows and columns, around the sizes of a vector, a block, a strip and a thread's piece.
const std::vector<Shape> awkward_shapes = {
    {3, 1, 1}, {5, 7, 1},   {9, 16, 1},   {40, 49, 1}, {3, 1024, 1}, {2, 1025, 1},  {2, 5000, 1}, {1, 70001, 1},
    {2, 2, 3}, {2, 15, 17}, {1, 49, 530}, {2, 67, 80}, {1, 5200, 5}, {2, 1030, 19}, {150, 3, 1},  {131, 13, 1}};

Tensor over_middle(std::string_view op_type, const Tensor& x) { return run_op(op_type, {x}, {{"axes", {1}}}, 12); }

TEST(ReduceSum, FollowsTheSumOrderAlongAnyAxis) {
  for (const Shape& shape : awkward_shapes) {
    const Tensor x = noise(shape);
    EXPECT_THAT(over_middle("ReduceSum", x), Is(for_each_line(x, defined_sum<float>))) << join_text(shape);
  }
}

TEST(ReduceSum, FollowsTheSumOrderInFloat64) {
  std::vector<double> values;
  const Tensor source = noise({3100});
  for (const float value : source.values<float>()) values.push_back(value / 3.0);
  EXPECT_THAT(run_op("ReduceSum", {Tensor::of(values)}, {{"keepdims", 0}}), Is(Tensor::scalar(defined_sum(values))));
}

TEST(ReduceSum, TakesScatteredAxesInRowMajorOrderHoweverTheyAreListed) {
  const Tensor x = noise({5, 3, 7});
  const Tensor gathered = run_op("Transpose", {x}, {{"perm", {1, 0, 2}}}).reshaped({3, 35, 1});
  EXPECT_THAT(run_op("ReduceSum", {x, ints({-1, 0})}),
              Is(for_each_line(gathered, defined_sum<float>).reshaped({1, 3, 1})));
}

TEST(ReduceMean, OfEachChannelIsThatOfItsPlanesInARow) {
  for (const Shape& shape : {Shape{5, 3, 41, 37}, {40, 2, 8, 9}}) {
    const Tensor x = noise(shape);
    const Tensor rows = run_op("Transpose", {x}, {{"perm", {1, 0, 2, 3}}}).reshaped({shape[1], x.count() / shape[1]});
    for (const char* op_type : {"ReduceSum", "ReduceMean"})
      EXPECT_THAT(run_op(op_type, {x, ints({0, 2, 3})}, {{"keepdims", 0}}),
                  Is(run_op(op_type, {rows, ints({1})}, {{"keepdims", 0}})));
  }
}

TEST(ReduceSum, KeepsANegativeZero) {
  const Tensor zeros = floats(std::vector<float>(6, -0.0F), {2, 3});
  EXPECT_THAT(run_op("ReduceSum", {zeros, ints({1})}), Is(floats({-0.0F, -0.0F}, {2, 1})));
  EXPECT_THAT(run_op("ReduceSum", {zeros, ints({0})}), Is(floats({-0.0F, -0.0F, -0.0F}, {1, 3})));
}

TEST(ReduceMean, DividesTheSum) {
  for (const Shape& shape : {Shape{40, 49, 1}, Shape{2, 49, 40}})
    EXPECT_THAT(over_middle("ReduceMean", noise(shape)), Is(for_each_line(noise(shape), defined_mean)));
}

TEST(ReduceMax, PropagatesNaNAndOrdersTheZeros) {
  for (const Shape& shape : awkward_shapes) {
    const Tensor x = sprinkled(shape, shape[1] / 2 + 2, {0.0F, -0.0F, -0.0F, not_a_number, -infinity, 1});
    EXPECT_THAT(over_middle("ReduceMax", x), Is(for_each_line(x, defined_max))) << join_text(shape);
  }
}

TEST(ReduceMin, MirrorsReduceMax) {
  for (const Shape& shape : {Shape{50, 7, 1}, Shape{50, 70, 1}, Shape{2, 37, 50}}) {
    const Tensor x = sprinkled(shape, shape[1], {0.0F, -0.0F, not_a_number, 1});
    const Tensor negated = for_each_line(x, [](const auto& line) { return -defined_max(line); });
    EXPECT_THAT(over_middle("ReduceMin", run_op("Neg", {x})), Is(negated));
  }
}

TEST(ReduceProd, MultipliesInIndexOrder) {
  const Tensor x = noise({2, 40, 3});
  const Tensor expected = for_each_line(x, [](const std::vector<float>& line) {
    float product = 1;
    for (const float value : line) product *= value;
    return product;
  });
  EXPECT_THAT(over_middle("ReduceProd", x), Is(expected));
}

TEST(Reduce, GivesTheIdentityForAnEmptyAxis) {
  const std::pair<const char*, float> identities[] = {
      {"ReduceSum", 0}, {"ReduceProd", 1},           {"ReduceMax", -infinity},    {"ReduceMin", infinity},
      {"ReduceL1", 0},  {"ReduceSumSquare", 0},      {"ReduceLogSum", -infinity}, {"ReduceLogSumExp", -infinity},
      {"ReduceL2", 0},  {"ReduceMean", not_a_number}};
  for (const auto& [op_type, identity] : identities)
    EXPECT_THAT(run_op(op_type, {ramp({2, 0}), ints({1})}), Is(floats({identity, identity}, {2, 1}))) << op_type;
}

TEST(Reduce, OverNoAxesStillTransformsEachElement) {
  const Attributes none = {{"noop_with_empty_axes", 1}};
  EXPECT_THAT(run_op("ReduceSum", {floats({-2, -0.0F})}, none), Is(floats({-2, -0.0F})));
  EXPECT_THAT(run_op("ReduceL1", {floats({-2, 3}), ints({})}, none), Is(floats({2, 3})));
  EXPECT_THAT(run_op("ReduceSumSquare", {Tensor::scalar(-3.0F)}, none), Is(Tensor::scalar(9.0F)));
}

TEST(Reduce, WrapsIntegersRound) {
  const Tensor x = Tensor::of<std::int32_t>({INT32_MAX, 2});
  EXPECT_THAT(run_op("ReduceSum", {x}), Is(Tensor::of<std::int32_t>({INT32_MIN + 1})));
  EXPECT_THAT(run_op("ReduceProd", {x}), Is(Tensor::of<std::int32_t>({-2})));
  EXPECT_THAT(run_op("ReduceL1", {ints({INT64_MIN, -1})}), Is(ints({INT64_MIN + 1})));
}

TEST(Reduce, TruncatesIntegerMeansAndRoots) {
  EXPECT_THAT(run_op("ReduceMean", {ints({-3, -4})}), Is(ints({-3})));
  EXPECT_THAT(run_op("ReduceL2", {ints({3, -5})}), Is(ints({5})));
}

TEST(ReduceMin, OfBoolsIsTheirConjunction) {
  EXPECT_THAT(run_op("ReduceMin", {Tensor::of<bool>({true, false, true, true}, {2, 2}), ints({1})}),
              Is(Tensor::of<bool>({false, true}, {2, 1})));
  EXPECT_THAT(run_op("ReduceMin", {Tensor::of<bool>({})}), Is(Tensor::of<bool>({true})));
}

TEST(ReduceLogSumExp, SurvivesLargeAndInfiniteValues) {
  const Tensor x = floats({1000, 1000, -infinity, -infinity, infinity, 3, -infinity, 3}, {4, 2});
  EXPECT_THAT(run_op("ReduceLogSumExp", {x, ints({1})}, {{"keepdims", 0}}),
              IsNear(floats({1000.6931F, -infinity, infinity, 3}), 1e-6));
}

TEST(Reduce, RejectsBadArguments) {
  EXPECT_THAT(error_of([] { run_op("ReduceSum", {ramp({2}), ints({1})}); }), HasSubstr("axis 1 is out of range"));
  EXPECT_THAT(error_of([] { run_op("ReduceMean", {ints({})}); }), HasSubstr("division by zero"));
  EXPECT_THAT(error_of([] { run_op("ReduceSum", {Tensor::of<bool>({true})}); }), HasSubstr("cannot be of type bool"));
  EXPECT_THAT(error_of([] { run_op("ReduceMax", {ramp({2}), ints({0})}, {}, 13); }), HasSubstr("an attribute"));
}

int64_t defined_arg(std::vector<float> line, bool is_max, bool last) {
  if (last) std::reverse(line.begin(), line.end());
  auto winner = std::find_if(line.begin(), line.end(), [](float value) { return std::isnan(value); });
  if (winner == line.end())
    winner = is_max ? std::max_element(line.begin(), line.end()) : std::min_element(line.begin(), line.end());
  return last ? line.end() - 1 - winner : winner - line.begin();
}

// Both operators with both rules for ties, on `x` in the given type.
void expect_defined_args(const Tensor& x, DataType type) {
  GraphBuilder g;
  Value* input = g.op("Cast", {g.input<float>({"outer", "length", "inner"})}, {{"to", type}});
  for (int i = 0; i < 4; ++i)
    g.output(g.op(i < 2 ? "ArgMax" : "ArgMin", {input}, {{"axis", 1}, {"select_last_index", i % 2}}));
  const std::vector<Tensor> found = run_everywhere(g.model(), {x});
  for (int i = 0; i < 4; ++i) {
    const auto search = [&](const std::vector<float>& line) { return defined_arg(line, i < 2, i % 2 == 1); };
    EXPECT_THAT(found[i], Is(for_each_line<int64_t>(x, search))) << join_text("output ", i, " for ", x);
  }
}

TEST(ArgMax, BreaksTiesByIndexAndCountsTheZerosAsEqual) {
  for (const Shape& shape : awkward_shapes)
    expect_defined_args(sprinkled(shape, shape[1] / 6 + 2, {0.0F, -0.0F, -infinity}), DataType::float32);
}

TEST(ArgMax, LetsANaNWin) {
  for (const Shape& shape :
       {Shape{300, 2, 1}, Shape{150, 5, 1}, Shape{12, 3000, 1}, Shape{1, 70001, 1}, Shape{2, 21, 75}})
    expect_defined_args(sprinkled(shape, shape[1] / 4 + 2, {not_a_number, infinity, -infinity}), DataType::float32);
}

TEST(ArgMax, HasTheSameRulesInFloat64) {
  expect_defined_args(sprinkled({20, 9, 3}, 3, {0.0F, -0.0F, not_a_number, -infinity}), DataType::float64);
}

TEST(ArgMax, FindsTheEndsOfALineOfInfinities) {
  expect_defined_args(floats(std::vector<float>(2050, -infinity), {1, 2050, 1}), DataType::float32);
}

TEST(ArgMax, ComparesIntegersExactly) {
  EXPECT_THAT(run_op("ArgMax", {ints({INT64_MAX - 1, INT64_MAX})}, {{"keepdims", 0}}), Is(Tensor::scalar<int64_t>(1)));
}

TEST(ArgMax, RejectsAnEmptyAxisButNotAnEmptyBatch) {
  EXPECT_THAT(error_of([] { run_op("ArgMax", {ramp({0, 2})}); }), HasSubstr("is empty"));
  EXPECT_THAT(run_op("ArgMax", {ramp({2, 0})}), Is(ints({}, {1, 0})));
}

TEST(TopK, SortsNaNHighestAndTiesByIndex) {
  const Tensor x = floats({-0.0F, not_a_number, 0, infinity, -1, not_a_number});
  EXPECT_THAT(run_node("TopK", {x, ints({5})}, {}, 2),
              ElementsAre(Is(floats({not_a_number, not_a_number, infinity, -0.0F, 0})), Is(ints({1, 5, 3, 0, 2}))));
  EXPECT_THAT(run_node("TopK", {x, ints({5})}, {{"largest", 0}}, 2)[1], Is(ints({4, 0, 2, 3, 1})));
}

TEST(TopK, EqualsAStableSortOnLongLines) {
  std::vector<int64_t> values;
  for (int64_t i = 0; i < 1000; ++i) values.push_back(i * 37 % 101 + i / 50 - 60);
  std::vector<int64_t> order;
  for (int64_t i = 0; i < 1000; ++i) order.push_back(i);
  std::ranges::sort(order, {}, [&](int64_t i) { return std::pair(-values[i], i); });
  for (const int64_t k : {0, 1, 16, 17, 40, 1000})
    EXPECT_THAT(run_node("TopK", {ints(values), ints({k})}, {}, 2)[1], Is(ints({order.begin(), order.begin() + k})));
}

TEST(TopK, TakesKAsAnAttributeBeforeOpset10) {
  EXPECT_THAT(run_node("TopK", {floats({1, 6, 5, 2, 3, 4}, {3, 2})}, {{"k", 2}, {"axis", 0}}, 2, 9),
              ElementsAre(Is(floats({5, 6, 3, 4}, {2, 2})), Is(ints({1, 0, 2, 2}, {2, 2}))));
}

TEST(TopK, RejectsAKOutsideTheAxis) {
  for (const int64_t k : {-1, 4})
    EXPECT_THAT(error_of([&] { run_node("TopK", {ramp({3}), ints({k})}, {}, 2); }), HasSubstr("k must be from 0"));
}

template <class T>
void expect_mean(const std::vector<T>& values, T mean) {
  EXPECT_THAT(run_op("ReduceMean", {Tensor::of(values)}), Is(Tensor::of<T>({mean})));
}

TEST(ReduceMean, OfIntegersLiesAmongThem) {
  expect_mean<std::int32_t>({INT32_MAX, INT32_MAX - 1}, INT32_MAX - 1);
  expect_mean<std::int32_t>({INT32_MIN, INT32_MIN + 1}, INT32_MIN + 1);
  expect_mean<int64_t>({INT64_MAX, INT64_MAX - 2}, INT64_MAX - 1);
  expect_mean<std::uint64_t>({UINT64_MAX, UINT64_MAX - 2}, UINT64_MAX - 1);
  expect_mean<std::uint8_t>({200, 250}, 225);
}

}  // namespace
}  // namespace isonnx::test
