#include <isonnx/optimize.hpp>
#include <isonnx/testing/matchers.hpp>
#include <isonnx/testing/suite.hpp>

#include "tests/io/files.hpp"
#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

using namespace isonnx::testing;
using ::testing::AllOf;
using ::testing::Not;

template <class T>
std::string explanation(const ::testing::Matcher<const T&>& matcher, const T& value) {
  ::testing::StringMatchResultListener listener;
  return matcher.MatchAndExplain(value, &listener) ? "it matches" : listener.str();
}

Model model_of(const std::string& op_type, const Attributes& attributes = {}) {
  GraphBuilder g;
  g.output(g.op("Neg", {g.op(op_type, {g.input<float>({"n", 3})}, attributes)}));
  return g.model();
}

TEST(HasSameBitsAs, TellsTheZerosApartButNotNaNs) {
  EXPECT_THAT(floats({1, not_a_number}), HasSameBitsAs(floats({1, -not_a_number})));
  EXPECT_THAT(explanation(HasSameBitsAs(floats({1, 0})), floats({1, -0.0F})), HasSubstr("at [1]: expected 0, got -0"));
  EXPECT_THAT(floats({1}, {1, 1}), Not(HasSameBitsAs(floats({1}))));
}

TEST(IsCloseTo, GivesTheSizeOfTheError) {
  EXPECT_THAT(floats({1.5}), IsCloseTo(floats({1}), {.atol = 0.5}));
  EXPECT_THAT(explanation(IsCloseTo(floats({1}), {.rtol = 0.1}), floats({1.5})), HasSubstr("largest error 0.5"));
}

TEST(IsEquivalentTo, NamesTheInputAndTheNodes) {
  EXPECT_THAT(model_of("Relu"), IsEquivalentTo(model_of("Relu")));
  EXPECT_THAT(explanation(IsEquivalentTo(model_of("Relu")), model_of("Abs")),
              AllOf(HasSubstr("on ordinary values"), HasSubstr("A: v0 = Relu(x0)"), HasSubstr("B: v0 = Abs(x0)")));
}

TEST(IsDeterministic, NamesTheSetting) {
  EXPECT_THAT(model_of("Softmax"), IsDeterministic());
  EXPECT_THAT(explanation(IsDeterministic(), model_of("Softmax", {{"axis", 0}})), HasSubstr("alone"));
}

Pass replacing(const std::string& op_type, const std::string& by) {
  return {.name = "replace", .roots = {op_type}, .rewrite = [=](Node& node, Rewriter& rewriter) {
            rewriter.set_op_type(node, by);
            return applied();
          }};
}

TEST(CasesForPass, FailForAPassThatNeverFires) {
  const ::testing::AssertionResult result = cases_for_pass(replacing("GRU", "RNN"), {.graphs = 20}).at(0).check();
  EXPECT_FALSE(result);
  EXPECT_THAT(result.message(), HasSubstr("untested"));
}

TEST(CasesForPass, CheckTheExamples) {
  const auto cases =
      cases_for_pass(replacing("Atan", "Tan"), {.graphs = 20, .examples = {model_of("Atan"), model_of("Abs")}});
  EXPECT_THAT(cases.at(0).check().message(), HasSubstr("changes the random graph")) << "it is steered to Atan";
  EXPECT_FALSE(cases.at(1).check());
  EXPECT_THAT(cases.at(1).check().message(), HasSubstr("caused by rewrite 1: replace"));
  EXPECT_THAT(cases.at(2).check().message(), HasSubstr("did not fire"));
}

TEST(CasesForModels, CheckEachFileBelowTheFolderAndNeedOne) {
  const ScratchFolder folder;
  EXPECT_FALSE(cases_for_models(folder.path).at(0).check());
  save(model_of("Softmax", {{"axis", 0}}), folder / "deep/mixes-samples.onnx");
  std::map<std::string, bool> results;
  for (const EquivalenceCase& each : cases_for_models(folder.path)) results[each.name] = each.check();
  EXPECT_EQ(results, (std::map<std::string, bool>{{"deep_mixes_samples_is_deterministic", false},
                                                  {"deep_mixes_samples_survives_optimize", true}}));
}

INSTANTIATE_TEST_SUITE_P(Exact, EquivalenceSuite,
                         ::testing::ValuesIn(cases_for_pass(builtin_pass("fuse_pad_into_pool"))), case_name);
INSTANTIATE_TEST_SUITE_P(Relaxed, EquivalenceSuite,
                         ::testing::ValuesIn(cases_for_pass(builtin_pass("fuse_bn_into_conv"))), case_name);

}  // namespace
}  // namespace isonnx::test
