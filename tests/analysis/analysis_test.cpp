#include "lib/analysis/analysis.hpp"

#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

// What the analysis knows of a model's outputs, with each symbol by its number.
std::vector<std::string> outputs_of(const GraphBuilder& g) {
  const Model model = g.model();
  const std::unique_ptr<Analysis> analysis = make_analysis(model);
  std::vector<std::string> texts;
  for (const Value* output : model.graph->outputs()) {
    const Facts& facts = analysis->facts(*output);
    std::string& text = texts.emplace_back(facts.shape ? join_text(*facts.shape) : "any rank");
    if (facts.elements) text += join_text(" = ", *facts.elements);
    if (facts.constant) text += " constant";
  }
  return texts;
}

Value* size_of(GraphBuilder& g, Value* tensor, int64_t axis) {
  return g.op("Gather", {g.op("Shape", {tensor}), g.ints({axis})});
}

TEST(Analysis, DoesNotTakeSizesOfOneNameForEqual) {
  GraphBuilder g;
  Value* x = g.input<float>({"n"});
  Value* y = g.input<float>({"n"});
  g.output(g.op("Add", {g.op("Add", {x, y}), x}));
  EXPECT_THAT(outputs_of(g), ElementsAre("[broadcast[n#0, n#1]]"));
}

TEST(Analysis, FollowsSizesThroughArithmeticIntoAReshape) {
  GraphBuilder g;
  Value* x = g.input<float>({"b", "s", 12});
  Value* rows = g.op("Mul", {size_of(g, x, 0), size_of(g, x, 1)});
  Value* target = g.op("Concat", {rows, g.op("Div", {size_of(g, x, -1), g.ints({3})}), g.ints({3})}, {{"axis", 0}});
  g.output(target);
  g.output(g.op("Reshape", {x, target}, {{"allowzero", 1}}));
  EXPECT_THAT(outputs_of(g), ElementsAre("[3] = [b#0*s#1, 4, 3]", "[b#0*s#1, 4, 3]"));
}

TEST(Analysis, KnowsThatASizeIsNeverMinusOne) {
  GraphBuilder g;
  Value* target = g.op("Concat", {size_of(g, g.input<float>({"n"}), 0), g.ints({-1})}, {{"axis", 0}});
  g.output(g.op("Where", {g.op("Equal", {target, g.ints({-1})}), g.ints({1}), target}));
  g.output(g.op("Equal", {target, g.ints({5})}));
  EXPECT_THAT(outputs_of(g), ElementsAre("[2] = [n#0, 1]", "[2] = [?, 0]"));
}

TEST(Analysis, AllowsForASizeThatWrapsInInt32) {
  GraphBuilder g;
  Value* narrow = g.op("Cast", {g.op("Shape", {g.input<float>({"n", 3})})}, {{"to", DataType::int32}});
  g.output(g.op("Cast", {narrow}, {{"to", DataType::int64}}));
  EXPECT_THAT(outputs_of(g), ElementsAre("[2] = [int32[n#0], 3]"));
}

TEST(Analysis, EvaluatesSmallConstantsButNotDefaults) {
  GraphBuilder g;
  Value* fallback = g.input<int64_t>({2});
  fallback->initializer = ints({2, 3});
  Value* computed = g.op("Cast", {g.op("Sqrt", {g.floats({4, 9})})}, {{"to", DataType::int64}});
  g.output(g.op("Expand", {g.input<float>({}), computed}));
  g.output(g.op("ConstantOfShape", {fallback}));
  EXPECT_THAT(outputs_of(g), ElementsAre("[2, 3]", "[#0, #1]"));
}

TEST(Analysis, KnowsNothingPastAnUnknownOperatorWhateverIsDeclared) {
  GraphBuilder g;
  g.import_domain("example");
  Value* opaque = g.op("example.Opaque", {g.input<float>({2})});
  opaque->declared = ValueType::tensor(DataType::float32, {2});
  g.output(g.op("Relu", {opaque}));
  EXPECT_THAT(outputs_of(g), ElementsAre("any rank"));
}

TEST(Analysis, DoesNotKeepALoopsFirstShapeForItsBody) {
  GraphBuilder g;
  Node& loop = g.node("Loop", {g.input<int64_t>({}), nullptr, g.floats({1})}, {}, 2);
  GraphBuilder body = g.subgraph(loop, "body");
  body.input<int64_t>({});
  body.output(body.op("Identity", {body.input<bool>({})}));
  Value* carried = body.input<float>({1});
  body.output(body.op("Concat", {carried, carried}, {{"axis", 0}}));
  body.output(body.op("Shape", {carried}));
  g.output(loop.output(1));
  const Model model = g.model();
  const Graph& copy = *model.graph->nodes().front().subgraph("body");
  EXPECT_FALSE(make_analysis(model)->facts(*copy.outputs()[2]).constant);
}

TEST(Analysis, RefreshReportsAChangeOnceAndKeepsItsSymbols) {
  GraphBuilder g;
  Value* x = g.input<float>({6});
  g.output(g.op("Reshape", {x, g.input<int64_t>({2})}));
  Model model = g.model();
  Node& reshape = model.graph->nodes().front();
  const std::unique_ptr<Analysis> analysis = make_analysis(model);
  const Dims before = *analysis->facts(*reshape.output()).shape;
  reshape.set_input(1, model.graph->add_input("other", ValueType::tensor(DataType::int64, {2})));
  EXPECT_FALSE(analysis->refresh(reshape));
  EXPECT_TRUE(analysis->facts(*reshape.output()).shape == before);
  reshape.set_input(1, model.graph->add_initializer("target", ints({2, 3})));
  EXPECT_TRUE(analysis->refresh(reshape));
  EXPECT_FALSE(analysis->refresh(reshape));
}

TEST(Analysis, AnswersAtTheEndOfALongNewChain) {
  Model model;
  Value* last = model.graph->add_input("x", ValueType::tensor(DataType::float32, {3}));
  const std::unique_ptr<Analysis> analysis = make_analysis(model);
  for (int i = 0; i < 100'000; ++i) {
    Node& node = model.graph->add_node("Identity");
    node.opset = newest_opset;
    node.set_input(0, last);
    last = node.add_output("");
  }
  EXPECT_TRUE(analysis->facts(*last).fixed_shape() == Shape{3});
}

TEST(CheckOperators, NamesTheNodeWhoseShapesDoNotFit) {
  GraphBuilder g;
  g.output(g.op("Add", {g.input<float>({2}), g.input<float>({3})}));
  EXPECT_THAT(error_of([&] { ops::check_operators(g.model(), builtin_operators()); }),
              HasSubstr("Add node with output 'y0'"));
}

TEST(CheckOperators, LetsABranchBeThatMayNeverRun) {
  GraphBuilder g;
  Value* x = g.input<float>({2});
  Node& choice = g.node("If", {g.input<bool>({})});
  GraphBuilder bad = g.subgraph(choice, "then_branch");
  bad.output(bad.op("Add", {x, bad.floats({1, 2, 3})}));
  GraphBuilder good = g.subgraph(choice, "else_branch");
  good.output(good.op("Neg", {x}));
  g.output(choice.output());
  EXPECT_EQ(error_of([&] { ops::check_operators(g.model(), builtin_operators()); }), "no error");
}

TEST(AnnotateShapes, ReplacesStaleHintsAndDeclaresOutputsWithTheInputsNames) {
  GraphBuilder g;
  Value* inner = g.op("Transpose", {g.input<float>({"batch", 3})});
  inner->declared = ValueType::tensor(DataType::int8, {7});
  g.output(g.op("Concat", {inner, inner}, {{"axis", 1}}));
  Model model = g.model();
  annotate_shapes(model);
  EXPECT_EQ(to_string(model.graph->nodes().front().output()->declared), "float32[3, batch]");
  EXPECT_EQ(to_string(model.graph->outputs()[0]->declared), "float32[3, ?]");
}

TEST(Analysis, TakesNoNegativeNumberForASize) {
  GraphBuilder g;
  Value* x = g.input<float>({"n"});
  Value* negative = g.op("Sub", {g.ints({-3}), g.op("Shape", {x})});
  g.output(g.op("Concat", {g.op("ConstantOfShape", {negative}), x}, {{"axis", 0}}));
  EXPECT_THAT(outputs_of(g), ElementsAre(::testing::Not(HasSubstr("-3"))));
}

TEST(Analysis, GetsThroughADeepNestOfLoopsThatFail) {
  GraphBuilder g;
  // The count of its elements overflows, which a Loop sees only after it has inferred its body.
  Value* trips = g.input<int64_t>({int64_t{1} << 62, 4});
  GraphBuilder body = g;
  for (int depth = 0; depth < 31; ++depth) {
    Node& loop = body.node("Loop", {trips, nullptr});
    body.output(loop.output());
    body = body.subgraph(loop, "body");
    body.input<int64_t>({});
    body.output(body.input<bool>({}));
  }
  body.output(body.scalar(0.0F));
  EXPECT_THAT(outputs_of(g), ElementsAre("any rank"));
}

}  // namespace
}  // namespace isonnx::test
