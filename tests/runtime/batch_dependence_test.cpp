#include <isonnx/batch_dependence.hpp>

#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

std::vector<std::string> dependent_places(const Model& model) {
  std::vector<std::string> places;
  for (const BatchDependence& node : batch_dependent_nodes(model)) places.push_back(node.place);
  return places;
}

TEST(BatchDependence, NamesQuantizingDrawingAndTrainingNodesButNotTheirHarmlessForms) {
  GraphBuilder g;
  Value* x = g.input<float>({"batch", 2, 3, 3});
  Value* pair = g.floats({1, 2});
  g.node("DynamicQuantizeLinear", {x}, {}, 3).name = "quantize";
  g.node("RandomNormalLike", {x}).name = "noise";
  g.node("Dropout", {x, g.scalar(0.5F), g.input<bool>({})}).name = "may_train";
  g.node("Dropout", {x, g.scalar(0.5F), g.scalar(false)});
  g.node("Dropout", {x, g.scalar(0.0F), g.scalar(true)});
  g.node("BatchNormalization", {x, pair, pair, pair, pair}, {{"training_mode", 1}}, 3).name = "trains";
  g.node("BatchNormalization", {x, pair, pair, pair, pair});
  g.node("MeanVarianceNormalization", {x}).name = "whole";
  g.output(g.op("MeanVarianceNormalization", {x}, {{"axes", {2, 3}}}));
  EXPECT_THAT(
      dependent_places(g.model()),
      ElementsAre("DynamicQuantizeLinear node 'quantize'", "RandomNormalLike node 'noise'", "Dropout node 'may_train'",
                  "BatchNormalization node 'trains'", "MeanVarianceNormalization node 'whole'"));
}

TEST(BatchDependence, LooksIntoSubgraphs) {
  GraphBuilder g;
  Value* x = g.input<float>({"batch"});
  Node& choice = g.node("If", {g.input<bool>({})});
  choice.name = "choice";
  GraphBuilder then = g.subgraph(choice, "then_branch");
  Node& coin = then.node("Bernoulli", {x});
  coin.name = "coin";
  then.output(coin.output());
  GraphBuilder otherwise = g.subgraph(choice, "else_branch");
  otherwise.output(otherwise.op("Neg", {x}));
  g.output(choice.output());
  EXPECT_THAT(dependent_places(g.model()), ElementsAre("Bernoulli node 'coin' in a subgraph of If node 'choice'"));
}

TEST(BatchDependence, JudgesAFunctionsNodeByItsCalls) {
  const auto calling_with = [](const std::vector<bool>& modes) {
    GraphBuilder body;
    Value* data = body.input<float>({"n"});
    Node& dropout = body.node("Dropout", {data, nullptr, body.input<bool>({})});
    dropout.name = "drop";
    body.output(dropout.output());

    GraphBuilder g;
    g.import_domain("local");
    Value* x = g.input<float>({"batch"});
    for (const bool trains : modes) x = g.op("local.Block", {x, g.scalar(trains)});
    g.output(x);
    Model model = g.model();
    Function& function = model.functions.emplace_back();
    function.name = "Block";
    function.domain = "local";
    function.opsets = {{"", model.opset()}};
    function.body = body.model().graph;
    return model;
  };
  EXPECT_THAT(dependent_places(calling_with({false, false})), ElementsAre());
  EXPECT_THAT(dependent_places(calling_with({true, false, true})),
              ElementsAre("Dropout node 'drop' in function 'Block'"));
}

}  // namespace
}  // namespace isonnx::test
