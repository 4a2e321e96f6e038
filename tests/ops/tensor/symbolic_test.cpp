// What the shape functions and the parameter structs tell passes.

#include <isonnx/operator.hpp>
#include <isonnx/parameters.hpp>

#include "lib/ops/tensor/slice.hpp"
#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

const Dim b = Dim::symbol("b");
const Dim s = Dim::symbol("s");

Facts data(Dims shape) { return {.type = DataType::float32, .shape = std::move(shape)}; }
Facts sizes(Dims elements) { return {.type = DataType::int64, .shape = Dims{elements.size()}, .elements = elements}; }
Facts size(const Dim& element) { return {.type = DataType::int64, .shape = Dims(), .elements = Dims{element}}; }

// The shape of the last output, as text.
std::string inferred(std::string_view op_type, const std::vector<Facts>& inputs, const Attributes& attributes = {},
                     std::size_t output_count = 1) {
  GraphBuilder g;
  const Node& node =
      g.node(op_type, std::vector<Value*>(inputs.size(), g.input(ValueType())), attributes, output_count);
  std::vector<const Facts*> pointers;
  for (const Facts& input : inputs) pointers.push_back(&input);
  std::vector<Facts> outputs(output_count);
  InferContext context(pointers, outputs);
  builtin_operators().instantiate(node)->infer(context);
  return outputs.back().shape ? join_text(*outputs.back().shape) : "no rank";
}

std::string text(const Dims& shape) { return join_text(shape); }

TEST(ReshapeInference, DividesSymbolicCounts) {
  EXPECT_EQ(inferred("Reshape", {data({b, s, 768}), sizes({b, s, -1, 64})}), text({b, s, 12, 64}));
  EXPECT_EQ(inferred("Reshape", {data({b, s, 768}), sizes({-1, 768})}), text({b * s, 768}));
  EXPECT_EQ(inferred("Reshape", {data({Dim(), 3, 4}), sizes({0, -1})}), "[?, 12]");
}

TEST(ReshapeInference, KnowsNothingOfASizeThatMayCopyAnotherAxis) {
  // With b and s both 0, the second axis copies the 768.
  EXPECT_EQ(inferred("Reshape", {data({b * s, 768}), sizes({b, s, 768})}), "[b, ?, 768]");
  EXPECT_EQ(inferred("Reshape", {data({b * s, 768}), sizes({b, s, 768})}, {{"allowzero", 1}}), "[b, s, 768]");
  EXPECT_EQ(inferred("Reshape", {data({b * (s + 1), 768}), sizes({b, s + 1, 768})}), text({b, s + 1, 768}));
}

TEST(ReshapeInference, WorksOutOneUnknownSizeAmongPositiveOnes) {
  EXPECT_EQ(inferred("Reshape", {data({b, 6}), sizes({2, Dim()})}), text({2, b * 3}));
  EXPECT_EQ(inferred("Reshape", {data({b, 6}), sizes({b, Dim()})}), "[b, ?]");
}

TEST(SqueezeInference, HasNoRankWhereASizeMayBeOne) {
  EXPECT_EQ(inferred("Squeeze", {data({b, 1})}), "no rank");
  EXPECT_EQ(inferred("Squeeze", {data({b + 2, 1})}), text({b + 2}));
  EXPECT_EQ(inferred("Squeeze", {data({b, s, 1}), sizes({Dim()})}), "[?, ?]");
}

TEST(SliceInference, FollowsSymbolicSizesAndBounds) {
  const auto slice = [](const Dim& whole, const Dim& start, const Dim& end, int64_t step = 1) {
    return inferred("Slice", {data({whole, b}), sizes({start}), sizes({end}), sizes({0}), sizes({step})});
  };
  EXPECT_EQ(slice(s, 0, INT64_MAX), text({s, b}));
  EXPECT_EQ(slice(s, -1, INT64_MIN, -1), text({s, b}));
  EXPECT_EQ(slice(512, 0, s), text({min(s, 512), b}));
  EXPECT_EQ(slice(s + b, b, s + b), text({s, b}));
  EXPECT_EQ(slice(s + 1, -1, INT64_MAX), text({1, b}));
  EXPECT_EQ(slice(s * 2, 0, INT64_MAX, 2), text({s, b}));
  EXPECT_EQ(slice(s, 0, s - b), "[?, b]");  // the end may count from the back
}

TEST(DataMovementInference, KeepsSymbolicSizes) {
  EXPECT_EQ(inferred("Range", {size(0), size(s), size(1)}), "[s]");
  EXPECT_EQ(inferred("Range", {size(b), size(b + s), size(1)}), "[s]");
  EXPECT_EQ(inferred("Expand", {data({1, s}), sizes({b, 1})}), "[b, s]");
  EXPECT_EQ(inferred("ConstantOfShape", {sizes({b, 2})}), "[b, 2]");
  EXPECT_EQ(inferred("Tile", {data({s, 2}), sizes({b, 3})}), text({b * s, 6}));
  EXPECT_EQ(inferred("Concat", {data({b, s}), data({4, 1})}, {{"axis", 1}}), text({4, s + 1}));
  EXPECT_EQ(inferred("Split", {data({s * 3})}, {{"num_outputs", 3}}, 3), "[s]");
  EXPECT_EQ(inferred("Pad", {data({b, s}), sizes({0, 1, 0, b})}), text({b, s + b + 1}));
}

// Symbolic sizes can add up to a negative number, in a graph that no run gets through.
TEST(IndexTuples, CannotHaveANegativeLength) {
  const Facts indices = {.type = DataType::int64, .shape = Dims{(-3 - s) + s}};
  EXPECT_THAT(error_of([&] { inferred("GatherND", {data({2, 2}), indices}); }), HasSubstr("cannot be negative"));
  EXPECT_THAT(error_of([&] { inferred("ScatterND", {data({2, 2}), indices, data({2})}); }),
              HasSubstr("cannot be negative"));
}

TEST(SliceParams, GivesTheClampedRangeOfEveryAxis) {
  GraphBuilder g;
  Value* x = g.input<float>({"b", 10});
  const auto params =
      ops::SliceParams::of(g.node("Slice", {x, g.ints({99}), g.ints({-9}), g.ints({-1}), g.ints({-3})}));
  ASSERT_TRUE(params);
  const std::vector<ops::SliceRange> ranges = params->ranges({b, 10});
  EXPECT_TRUE(ranges[0].is_whole(b));
  EXPECT_EQ(text({ranges[1].start, ranges[1].count, ranges[1].step}), "[9, 3, -3]");
  EXPECT_FALSE(ops::SliceParams::of(g.node("Slice", {x, g.ints({0}), g.input<int64_t>({1})})));
}

TEST(PadParams, SpreadsThePadsOverAllAxes) {
  GraphBuilder g;
  Value* x = g.input<float>({1, 2, 3});
  const auto params = PadParams::of(g.node("Pad", {x, g.ints({1, 2}), g.scalar(-infinity), g.ints({-1})}));
  ASSERT_TRUE(params);
  EXPECT_THAT(params->pads_for(3), ElementsAre(0, 0, 1, 0, 0, 2));
  EXPECT_EQ(params->fill_number(), -infinity);
  EXPECT_FALSE(PadParams::of(g.node("Pad", {x, g.ints({1, 2}), g.input<float>({})})));
}

}  // namespace
}  // namespace isonnx::test
