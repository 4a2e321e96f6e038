// GoogleTest cases for a pass of your own and for the models that you ship. Link isonnx::testing and GTest::gtest_main,
// and run it from the root of the checkout.

#include <isonnx/isonnx.hpp>
#include <isonnx/testing/suite.hpp>

using namespace isonnx;
using namespace isonnx::testing;

namespace {

// Abs(Neg(x)) becomes Abs(x). Abs clears the sign that Neg flips, and the lowest integer wraps round in both.
Outcome skip_neg_before_abs(Node& abs, Rewriter& rewriter) {
  const Node* neg = abs.input(0)->produced_by("Neg");
  if (!neg) return no_match();
  rewriter.replace(abs.output(), rewriter.op("Abs", {neg->input(0)}));
  return applied();
}

template <class T>
Model abs_of_neg() {
  GraphBuilder g;
  g.output(g.op("Abs", {g.op("Neg", {g.input<T>({"batch", 3})})}));
  return g.model();
}

// The pass must fire on each example, and keep every bit of those and of the random graphs.
std::vector<EquivalenceCase> pass_cases() {
  const Pass pass{.name = "skip_neg_before_abs", .roots = {"Abs"}, .rewrite = skip_neg_before_abs};
  return cases_for_pass(pass, {.graphs = 300, .examples = {abs_of_neg<float>(), abs_of_neg<std::int32_t>()}});
}

INSTANTIATE_TEST_SUITE_P(MyPass, EquivalenceSuite, ::testing::ValuesIn(pass_cases()), case_name);

// Each model in the folder must be deterministic, and keep its outputs through `optimize`.
INSTANTIATE_TEST_SUITE_P(Shipped, EquivalenceSuite, ::testing::ValuesIn(cases_for_models("examples/digits")),
                         case_name);

}  // namespace
