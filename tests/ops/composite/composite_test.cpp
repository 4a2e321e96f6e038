#include <isonnx/inference.hpp>
#include <isonnx/optimize.hpp>

#include "lib/verify/input_roles.hpp"
#include "passes/composites.hpp"
#include "tests/support/calculator.hpp"

namespace isonnx::test {
namespace {

GraphBuilder builder_with_contrib(int opset = 11) {
  GraphBuilder g(opset);
  g.import_domain("com.microsoft");
  return g;
}

Model expanded(Model model) {
  passes::expand_composites(model, builtin_operators(), {.level = Level::none, .for_session = true});
  return model;
}

TEST(Composite, ExpandsWithItsWeightsPrepared) {
  GraphBuilder g = builder_with_contrib();
  const Tensor weights = noise({5, 3});
  g.output(g.op("com.microsoft.FusedMatMul", {g.input<float>({"n", 3}), g.constant(weights)},
                {{"transB", 1}, {"alpha", 0.5}}));
  const Model model = expanded(g.model());
  ASSERT_THAT(operators_of(model), ElementsAre("MatMul", "Mul"));
  EXPECT_THAT(*model.graph->nodes().front().input(1)->constant(), Is(transposed(weights, {1, 0})));
  EXPECT_EQ(model.graph->outputs()[0]->name, "y0");
}

TEST(Composite, ExpandsThePartsThatAreComposites) {
  GraphBuilder g = builder_with_contrib();
  g.output(g.op("com.microsoft.DynamicQuantizeMatMul",
                {g.input<float>({2, 1}), g.constant(Tensor::of<std::int8_t>({3}, {1, 1})), g.scalar(0.5F)}));
  EXPECT_THAT(operators_of(expanded(g.model())),
              ElementsAre("DynamicQuantizeLinear", "MatMulInteger", "Mul", "Cast", "Mul"));
}

TEST(Composite, ExpandsInABranchUnlessItsInputsDoNotFit) {
  GraphBuilder g = builder_with_contrib();
  Value* x = g.input<float>({1, 2});
  Node& choice = g.node("If", {g.input<bool>({})});
  GraphBuilder fitting = g.subgraph(choice, "then_branch");
  fitting.output(fitting.op("com.microsoft.FusedMatMul", {x, x}, {{"transB", 1}}));
  GraphBuilder unfitting = g.subgraph(choice, "else_branch");
  unfitting.output(unfitting.op("com.microsoft.FusedMatMul", {x, x}));
  g.output(choice.output());
  const Model model = expanded(g.model());
  EXPECT_EQ(model.graph->nodes().back().subgraph("then_branch")->nodes().back().op_type, "MatMul");
  EXPECT_EQ(model.graph->nodes().back().subgraph("else_branch")->nodes().back().op_type, "FusedMatMul");
  const auto run = [&](bool flag) { return run_everywhere(g.model(), {floats({3, 4}, {1, 2}), Tensor::scalar(flag)}); };
  EXPECT_THAT(run(true)[0], Is(floats({25}, {1, 1})));
  EXPECT_THAT(error_of([&] { run(false); }), HasSubstr("FusedMatMul node"));
}

TEST(Composite, WaitsForTheRunWhereARankIsUnknown) {
  GraphBuilder g = builder_with_contrib();
  Value* x = g.input(ValueType::tensor(DataType::float32));
  g.output(g.op("com.microsoft.FusedMatMul", {x, x}, {{"transA", 1}}));
  const Model model = g.model();
  EXPECT_THAT(operators_of(expanded(model)), ElementsAre("FusedMatMul"));
  EXPECT_EQ(make_analysis(model)->facts(*model.graph->outputs()[0]).type, DataType::float32);
  const Session session(model);
  EXPECT_THAT(session.run({{"x0", floats({3, 4}, {2, 1})}})["y0"], Is(floats({25}, {1, 1})));
  EXPECT_THAT(session.run({{"x0", floats({3, 4}, {2, 1, 1})}})["y0"], Is(floats({9, 16}, {2, 1, 1})));
}

TEST(Composite, StaysInAnOptimizedModelUnlessItFolds) {
  GraphBuilder g(9);
  const Attributes line = {{"alpha", 2.0}, {"beta", 1.0}};
  g.output(g.op("Affine", {g.input<float>({2})}, line));
  g.output(g.op("Affine", {g.floats({1, 2})}, line));
  Model model = g.model();
  optimize(model);
  EXPECT_THAT(operators_of(model), ElementsAre("Affine"));
  EXPECT_EQ(model.opset(), 9);
  EXPECT_THAT(*model.graph->outputs()[1]->constant(), Is(floats({3, 5})));
}

TEST(Composite, LeavesItsNeighboursInTheirOwnOpset) {
  GraphBuilder g(9);
  Value* scaled = g.op("Scale", {g.input<float>({1, 2, 2})}, {{"scale", 0.0}});
  g.output(g.op("Unsqueeze", {g.op("Softmax", {scaled})}, {{"axes", {0}}}));
  EXPECT_THAT(run_everywhere(g.model(), {ramp({1, 2, 2})})[0], Is(floats({0.25, 0.25, 0.25, 0.25}, {1, 1, 2, 2})));
}

TEST(Composite, NamesTheModelsNodeWhenAPartFails) {
  GraphBuilder g = builder_with_contrib();
  Node& node = g.node("com.microsoft.FusedGemm", {g.input<float>({"n", "k"}), g.constant(noise({3, 2}))},
                      {{"activation", "Relu"}});
  node.name = "head";
  g.output(node.output());
  for (const Level level : {Level::none, Level::exact})
    EXPECT_THAT(error_of([&] { Session(g.model(), {.level = level}).run({{"x0", noise({1, 4})}}); }),
                HasSubstr("FusedGemm node 'head'"));
}

TEST(Composite, ShowsVerificationWhatItsInputsAreFor) {
  GraphBuilder g = builder_with_contrib();
  Value* table = g.constant(noise({7, 3}));
  Value* gamma = g.constant(noise({3}));
  g.output(g.op("com.microsoft.EmbedLayerNormalization",
                {g.input<std::int32_t>({1, 2}), nullptr, table, table, nullptr, gamma, gamma}));
  const verification::InputRole role = verification::input_roles(g.model(), {}).at("x0");
  EXPECT_EQ(role.bounds, Shape{7});
  EXPECT_FALSE(role.may_count_from_the_end);
}

}  // namespace
}  // namespace isonnx::test
