#include <isonnx/inference.hpp>
#include <isonnx/optimize.hpp>
#include <thread>

#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

Model one_node(std::string_view op_type, const Attributes& attributes, int opset = 13) {
  GraphBuilder g(opset);
  g.import_domain("com.example");
  g.output(g.op("Neg", {g.op(op_type, {g.floats({-1, 9})}, attributes)}));
  return g.model();
}

TEST(UnreadAttributes, AreRefusedByNameWhereverAModelIsTaken) {
  Model model = one_node("Clip", {{"min", 0.0F}, {"max", 6.0F}});
  const auto names_them = HasSubstr("at opset 13 the operator has no attribute 'min', 'max'");
  EXPECT_THAT(error_of([&] { validate(model); }), names_them);
  EXPECT_THAT(error_of([&] { const Session session(model, {.level = Level::none}); }), names_them);
  EXPECT_THAT(error_of([&] { optimize(model); }), names_them);
  EXPECT_THAT(operators_of(model), ElementsAre("Clip", "Neg"));
}

TEST(UnreadAttributes, IncludeGraphs) {
  GraphBuilder g;
  Value* x = g.input<float>({});
  Node& node = g.node("Relu", {x});
  g.subgraph(node, "body").output(x);
  g.output(node.output());
  EXPECT_THAT(error_of([&] { validate(g.model()); }), HasSubstr("no attribute 'body'"));
}

TEST(UnreadAttributes, PassAsPrivateNotes) {
  EXPECT_THAT(run_everywhere(one_node("Relu", {{"__origin", "here"}}), {})[0], Is(floats({-0.0F, -9})));
}

TEST(UnreadAttributes, OfAnotherDomainLeaveTheNodeAsItIsAndStopOnlyASession) {
  // One has a kernel, and the other is made of parts.
  for (const std::string name : {"Gelu", "Trilu"}) {
    GraphBuilder g;
    g.import_domain("com.microsoft");
    g.output(g.op("com.microsoft." + name, {g.constant(ramp({2, 2}))}, {{"novelty", 1}}));
    Model model = g.model();
    validate(model);
    optimize(model);
    EXPECT_THAT(operators_of(model), ElementsAre(name));
    for (const Level level : {Level::none, Level::exact})
      EXPECT_THAT(error_of([&] { const Session session(model, {.level = level}); }),
                  HasSubstr("no attribute 'novelty'"));
  }
}

class Picky : public Operator {
 public:
  explicit Picky(const Node& node) {
    node.get<float>("step", 1);
    node.accept_attribute("hint");
  }
  void infer(InferContext& context) const override { context.set_output_like(0, 0); }
  void compute(ComputeContext& context) const override { context.set_output(0, context.input(0)); }
};

TEST(UnreadAttributes, AreRefusedForAnOperatorOfOnesOwn) {
  OperatorRegistry operators = builtin_operators();
  operators.add<Picky>({.name = "Picky", .domain = "com.example"});
  const auto opening = [&](const Attributes& attributes) {
    return error_of(
        [&] { const Session session(one_node("com.example.Picky", attributes), {.operators = &operators}); });
  };
  EXPECT_EQ(opening({{"step", 2.0F}, {"hint", 1}}), "no error");
  EXPECT_THAT(opening({{"stepp", 2.0F}}), HasSubstr("no attribute 'stepp'"));
}

TEST(UnreadAttributes, StayUnreadWhenAnotherThreadReadsThem) {
  const Model model = one_node("com.example.Slow", {{"stray", 1}});
  OperatorRegistry operators;
  operators.add({.name = "Slow", .domain = "com.example", .make = [](const Node& node) {
                   std::thread([&] { node.attribute("stray"); }).join();
                   return std::make_unique<Picky>(node);
                 }});
  EXPECT_THAT(error_of([&] { operators.instantiate(model.graph->nodes().front()); }), HasSubstr("'stray'"));
}

}  // namespace
}  // namespace isonnx::test
