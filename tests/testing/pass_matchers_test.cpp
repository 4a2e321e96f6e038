#include <isonnx/testing/pass_matchers.hpp>

#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

using ::testing::_;
using testing::IsLeftAloneBy;
using testing::IsRewrittenBy;
using ::testing::Not;

std::string explanation(const ::testing::Matcher<const Model&>& matcher, const Model& model) {
  ::testing::StringMatchResultListener listener;
  return matcher.MatchAndExplain(model, &listener) ? "it matches" : listener.str();
}

// Takes `op_type` for a node that does nothing.
Pass dropping(const std::string& op_type) {
  return {.name = "drop", .roots = {op_type}, .rewrite = [](Node& node, Rewriter& rewriter) {
            rewriter.replace(node.output(), node.input(0));
            return applied();
          }};
}

Model with_operand(const std::string& op_type, const Tensor& operand) {
  GraphBuilder g;
  g.output(g.op("Neg", {g.op(op_type, {g.input<float>({"n", 3}), g.constant(operand)})}));
  return g.model();
}

TEST(IsRewrittenBy, AcceptsARewriteThatKeepsEveryBit) {
  EXPECT_THAT(with_operand("Add", floats({-0.0F})), IsRewrittenBy(dropping("Add"), ElementsAre("Neg")));
}

TEST(IsRewrittenBy, FindsTheSignOfAZeroUnlessRelaxed) {
  const Model model = with_operand("Add", floats({0}));
  EXPECT_THAT(explanation(IsRewrittenBy(dropping("Add"), _), model), HasSubstr("on signed zeros"));
  EXPECT_THAT(model, IsRewrittenBy(dropping("Add"), _, Level::relaxed));
}

TEST(IsRewrittenBy, FindsAWrongResultWhenRelaxed) {
  EXPECT_THAT(with_operand("Add", floats({0.01F})), Not(IsRewrittenBy(dropping("Add"), _, Level::relaxed)));
}

TEST(IsRewrittenBy, TriesADynamicAxisAtSizeOne) {
  const Model model = with_operand("Mul", floats({1, 1, 1, 1}, {4, 1}));
  EXPECT_THAT(explanation(IsRewrittenBy(dropping("Mul"), _), model), HasSubstr("x0 float32[1, 3]"));
}

TEST(IsRewrittenBy, NamesTheOperatorsThatAreLeft) {
  EXPECT_THAT(explanation(IsRewrittenBy(dropping("Mul"), ElementsAre("Abs")), with_operand("Mul", floats({1}))),
              HasSubstr("the operators are [Neg]"));
}

TEST(IsRewrittenBy, NeedsARewrite) {
  EXPECT_THAT(with_operand("Mul", floats({1})), Not(IsRewrittenBy(dropping("Add"), _)));
}

TEST(IsLeftAloneBy, ChecksTheReason) {
  const Pass refusing{.name = "refuse", .rewrite = [](Node&, Rewriter&) { return declined("it is too late"); }};
  const Model model = with_operand("Mul", floats({1}));
  EXPECT_THAT(model, IsLeftAloneBy(refusing, HasSubstr("too late")));
  EXPECT_THAT(model, Not(IsLeftAloneBy(refusing, HasSubstr("too early"))));
  EXPECT_THAT(model, IsLeftAloneBy("eliminate_deadend", ""));
  EXPECT_THAT(model, Not(IsLeftAloneBy(dropping("Mul"))));
}

}  // namespace
}  // namespace isonnx::test
