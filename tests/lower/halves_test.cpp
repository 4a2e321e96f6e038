#include "tests/lower/steps.hpp"

namespace isonnx::test {
namespace {

class Halves : public ::testing::TestWithParam<DataType> {
 protected:
  Tensor half(const Shape& shape, std::uint64_t seed = 1) const { return cast(noise(shape, seed), GetParam()); }
  Value* constant(const Shape& shape) { return g.constant(half(shape, ++seed_)); }
  Value* input(const std::vector<DeclaredDim>& shape) { return g.input(GetParam(), shape); }

  GraphBuilder g{22};

 private:
  std::uint64_t seed_ = 1;
};

TEST_P(Halves, FuseIntoOneFormulaThatLoadsAndStoresThem) {
  Value* sum = g.op("Add", {input({"rows", "columns"}), input({"a", "b"})});
  g.output(g.op("Softmax", {g.op("Tanh", {g.op("Mul", {sum, constant({})})})}));
  for (const Shape& shape : {Shape{1, 7}, {19, 45}, {2, 5000}}) {
    for (const Shape& other : {shape, Shape{1, shape[1]}, Shape{shape[0], 1}, Shape{1, 1}})
      EXPECT_THAT(steps_of(g, {half(shape), half(other, 2)}, &ProfileEntry::schedule), ElementsAre("formula"));
  }
}

TEST_P(Halves, RunChannelsLastWithTheirActivations) {
  const auto layer = [&](Value* x) { return g.op("Relu", {g.op("Conv", {x, constant({8, 8, 3, 3}), constant({8})})}); };
  g.output(layer(layer(input({1, 8, 9, 9}))));
  const std::vector<std::string> steps = steps_of(g, {half({1, 8, 9, 9})});
  EXPECT_THAT(steps, ::testing::Contains("Transpose").Times(2));
  EXPECT_THAT(steps, ::testing::Contains("Conv+Relu"));
}

TEST_P(Halves, RunAttentionByRows) {
  const auto heads = [&](const Shape& perm) {
    return transpose(g, g.op("Reshape", {g.op("Neg", {input({2, 30, 16})}), g.ints({2, 30, 2, 8})}), perm);
  };
  Value* queries = heads({0, 2, 1, 3});
  Value* weights = g.op("Softmax", {g.op("Div", {g.op("MatMul", {queries, heads({0, 2, 3, 1})}), constant({})})});
  Value* mixed = transpose(g, g.op("MatMul", {weights, heads({0, 2, 1, 3})}), {0, 2, 1, 3});
  g.output(g.op("Reshape", {mixed, g.ints({2, 30, 16})}));
  const std::vector<Tensor> inputs = {half({2, 30, 16}, 1), half({2, 30, 16}, 2), half({2, 30, 16}, 3)};
  EXPECT_THAT(steps_of(g, inputs, &ProfileEntry::schedule), ::testing::Contains("rows"));
  EXPECT_THAT(steps_of(g, inputs), ::testing::Not(::testing::Contains("Transpose")));
}

TEST_P(Halves, StayNarrowWhereTheyAreOnlyMoved) {
  g.output(g.op("Concat", {input({3, 4}), g.op("Exp", {input({1, 4})})}, {{"axis", 0}}));
  EXPECT_THAT(steps_of(g, {half({3, 4}), half({1, 4})}, &ProfileEntry::output),
              ::testing::Each(::testing::StartsWith(std::string(to_string(GetParam())))));
}

TEST_P(Halves, AreRoundedBetweenTwoCasts) {
  Value* narrow = g.op("Cast", {g.op("Neg", {g.input<float>({50})})}, {{"to", GetParam()}});
  g.output(g.op("Exp", {g.op("Cast", {narrow}, {{"to", DataType::float32}})}));
  EXPECT_THAT(steps_of(g, {noise({50})}), ElementsAre("Neg+Exp"));
}

INSTANTIATE_TEST_SUITE_P(Lowering, Halves, ::testing::Values(DataType::float16, DataType::bfloat16));

}  // namespace
}  // namespace isonnx::test
