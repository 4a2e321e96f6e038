#include <isonnx/inference.hpp>
#include <isonnx/optimize.hpp>
#include <isonnx/verify.hpp>
#include <set>

#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

using ::testing::AllOf;

Model relu_then_tanh() {
  GraphBuilder g;
  g.output(g.op("Tanh", {g.op("Relu", {g.input<float>({"n", 3})})}));
  return g.model();
}

Pass at_relu(std::function<void(Node&, Rewriter&)> edit) {
  return {.name = "mine", .roots = {"Relu"}, .rewrite = [=](Node& node, Rewriter& rewriter) {
            return edit(node, rewriter), applied();
          }};
}

void expect_refused(const Pass& pass, const std::string& cause) {
  Model model = relu_then_tanh();
  EXPECT_THAT(error_of([&] { optimize(model, {.extra_passes = {pass}}); }),
              AllOf(HasSubstr("pass mine"), HasSubstr(cause)));
  EXPECT_EQ(listing(model), listing(relu_then_tanh()));
}

Pass replacing_with(std::string op_type, std::size_t inputs, Attributes attributes = {}) {
  return at_relu([=](Node& node, Rewriter& rewriter) {
    rewriter.replace(node.output(), rewriter.op(op_type, std::vector(inputs, node.input(0)), attributes));
  });
}

TEST(OwnPass, IsNamedWhereItWouldLeaveTheModelInvalid) {
  expect_refused(replacing_with("Rleu", 1), "no operator Rleu");
  expect_refused(replacing_with("Abs", 2), "at most 1 inputs");
  expect_refused(replacing_with("Abs", 1, {{"alpha", 1.0}}), "no attribute 'alpha'");
  expect_refused(replacing_with("Cast", 1, {{"to", DataType::float64}}), "float64");
  expect_refused(replacing_with("Concat", 2, {{"axis", 1}}), "6]");
  expect_refused(replacing_with("com.microsoft.Gelu", 1), "import the domain 'com.microsoft'");
  expect_refused(
      at_relu([](Node& node, Rewriter& rewriter) { rewriter.set_input(node, 0, node.graph().outputs()[0]); }),
      "is not defined before it");
}

TEST(OwnPass, IsNamedEvenIfItGoesRoundTheRewriter) {
  expect_refused({.name = "mine",
                  .sweep = [](Rewriter& rewriter) { rewriter.model().graph->nodes().front().set_attribute({"p", 2}); }},
                 "no attribute 'p'");
}

TEST(OwnPass, WritesOperatorsOfOtherDomains) {
  Model model = relu_then_tanh();
  optimize(model, {.extra_passes = {at_relu([](Node& node, Rewriter& rewriter) {
                     rewriter.import_domain("com.microsoft");
                     rewriter.replace(node.output(), rewriter.op("com.microsoft.Gelu", {node.input(0)}));
                   })}});
  const Node& gelu = model.graph->nodes().front();
  EXPECT_EQ(std::tie(gelu.domain, gelu.op_type, gelu.opset), std::tuple("com.microsoft", "Gelu", 1));
  EXPECT_EQ(Session(model).run({{"x0", ramp({1, 3})}})[0].shape(), Shape({1, 3}));
}

TEST(OwnPass, CanBeNamedAndSkipped) {
  const auto count = [](OptimizeOptions options) {
    Model model = relu_then_tanh();
    options.extra_passes = {replacing_with("Abs", 1)};
    return optimize(model, options).count("mine");
  };
  EXPECT_EQ(count({.passes = {"mine", "eliminate_deadend"}}), 1);
  EXPECT_EQ(count({.passes = {"nop"}}), 1);
  EXPECT_EQ(count({.skip = {"mine"}}), 0);
}

TEST(OwnPass, SeesWhatIsRandomAndTheShapesOfCustomOperators) {
  struct Pairs : Operator {
    void infer(InferContext& context) const override { context.set_output(0, DataType::int32, Dims{2}); }
    void compute(ComputeContext& /*context*/) const override {}
  };
  OperatorRegistry operators = builtin_operators();
  operators.add<Pairs>({.name = "Pairs", .domain = "test"});
  GraphBuilder g;
  g.import_domain("test");
  Value* x = g.input<float>({3});
  for (const char* op_type : {"test.Pairs", "test.Unknown", "RandomUniformLike"}) g.output(g.op(op_type, {x}));
  Node& choice = g.node("If", {g.input<bool>({})});
  for (const char* branch : {"then_branch", "else_branch"}) {
    GraphBuilder inner = g.subgraph(choice, branch);
    inner.output(inner.op(branch[0] == 't' ? "Neg" : "Bernoulli", {x}));
  }
  g.output(choice.output());
  std::set<std::string> random;
  std::optional<Shape> shape;
  const Pass look = {.name = "look", .rewrite = [&](Node& node, Rewriter& rewriter) {
                       if (rewriter.is_random(node)) random.insert(node.op_type);
                       if (node.op_type == "Pairs") shape = rewriter.facts(node.output()).fixed_shape();
                       return no_match();
                     }};
  Model model = g.model();
  optimize(model, {.extra_passes = {look}, .operators = &operators});
  EXPECT_THAT(random, ElementsAre("Bernoulli", "If", "RandomUniformLike", "Unknown"));
  EXPECT_EQ(shape, Shape{2});
}

}  // namespace
}  // namespace isonnx::test
