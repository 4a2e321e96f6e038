#include <isonnx/optimize.hpp>

#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

TEST(Gemm, TakesAVectorOrABatchFromOpset29) {
  const Tensor b = noise({5, 4}, 2);
  const Tensor c = noise({4}, 3);
  for (const Shape& shape : {Shape{5}, Shape{2, 3, 5}})
    EXPECT_THAT(run_op("Gemm", {noise(shape), b, c}), Is(run_op("Add", {run_op("MatMul", {noise(shape), b}), c})));
  const Tensor a = noise({2, 5, 3});
  EXPECT_THAT(run_op("Gemm", {a, b}, {{"transA", 1}}),
              Is(run_op("MatMul", {run_op("Transpose", {a}, {{"perm", {0, 2, 1}}}), b})));
  EXPECT_THAT(error_of([&] { run_op("Gemm", {noise({2, 3, 5}), b}, {}, 28); }), HasSubstr("rank 2"));
}

// All sizes are equal, so that a pass which takes the wrong axis still gives a model that runs.
TEST(Gemm, WithABatchKeepsItsAxesApartInThePasses) {
  GraphBuilder g(29);
  Value* x = g.input<float>({3, 3, 3});
  const auto gemm = [&](Value* a, std::uint64_t seed) { return g.op("Gemm", {a, g.constant(noise({3, 3}, seed))}); };
  Value* channels = g.floats({1, 2, 3});
  g.output(gemm(g.op("Transpose", {x}), 2));
  g.output(g.op("Add", {gemm(x, 3), g.constant(noise({3, 1}))}));
  g.output(g.op("Relu", {g.op("Mul", {gemm(x, 4), channels})}));
  g.output(g.op("BatchNormalization", {gemm(x, 5), channels, channels, channels, channels}));
  const std::vector<Tensor> expected = run_everywhere(g.model(), {noise({3, 3, 3})});
  Model optimized = g.model();
  optimize(optimized, {.level = Level::relaxed});
  const std::vector<Tensor> actual = run_everywhere(optimized, {noise({3, 3, 3})});
  for (std::size_t i = 0; i < expected.size(); ++i) EXPECT_THAT(actual[i], IsNear(expected[i]));
}

TEST(GroupedMatMul, MultipliesEachTokenByTheGroupsThatItChose) {
  const Tensor tokens = floats({1, 2, 3, 4}, {2, 2});
  const Tensor weights = floats({1, 0, 0, 1, 10, 100}, {3, 2, 1});
  const Tensor choices = ints({2, 0, 2, 2}, {2, 2});
  const Tensor bias = floats({0.5, 0, 1000}, {3, 1});
  const Tensor expected = floats({1210, 1.5, 1430, 1430}, {2, 2, 1});
  EXPECT_THAT(run_op("GroupedMatMul", {tokens, weights, choices, bias}), Is(expected));
  EXPECT_THAT(run_op("GroupedMatMul", {tokens, weights.reshaped({3, 1, 2}), choices, bias}, {{"transB", 1}}),
              Is(expected));
  EXPECT_THAT(error_of([&] { run_op("GroupedMatMul", {tokens, weights, ints({0, -1}, {2, 1})}); }),
              HasSubstr("out of range"));
}

}  // namespace
}  // namespace isonnx::test
