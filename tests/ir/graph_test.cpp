// This program does not link the library: all that it tests works from the headers alone.

#include <gmock/gmock.h>

#include <isonnx/builder.hpp>
#include <isonnx/pass.hpp>

namespace isonnx {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

Model chain(std::initializer_list<const char*> op_types) {
  GraphBuilder g;
  Value* value = g.input<float>({2}, "x");
  for (const char* op_type : op_types) value = g.op(op_type, {value});
  g.output(value, "y");
  return g.model();
}

std::string outline(const Model& model) {
  std::string text;
  for_each_node(*model.graph, [&](const Node& node) { text += (text.empty() ? "" : " ") + node.op_type; });
  return text;
}

Pass cancel_negations() {
  return {.name = "cancel", .roots = {"Neg"}, .rewrite = [](Node& outer, Rewriter& rewriter) {
            const Node* inner = outer.input(0)->produced_by("Neg");
            if (!inner) return no_match();
            rewriter.replace(outer.output(), inner->input(0));
            return applied();
          }};
}

// Makes every kind of edit, and then ends as `finish` does.
Pass meddle(const std::function<Outcome()>& finish) {
  return {.name = "meddle", .roots = {"Abs"}, .rewrite = [finish](Node& root, Rewriter& rewriter) {
            rewriter.set_op_type(root, "Elu");
            rewriter.set_attribute(root, {"alpha", 2.0F});
            rewriter.replace(root.output(),
                             rewriter.op("Add", {root.input(0), rewriter.constant(Tensor::scalar(1.0F))}));
            return finish();
          }};
}

void expect_untouched(const Model& model) {
  EXPECT_EQ(outline(model), "Abs");
  EXPECT_TRUE(model.graph->nodes().front().attributes.empty());
  EXPECT_TRUE(model.graph->initializers().empty());
  EXPECT_EQ(model.graph->outputs()[0], model.graph->nodes().front().output());
  EXPECT_EQ(model.graph->outputs()[0]->name, "y");
}

TEST(Shape, GrowsPastItsInlineRoomAndChecksItsCount) {
  Shape shape = Shape::filled(9, 2);
  EXPECT_EQ(Shape(shape).count(), 512);
  shape.push_back(std::int64_t{1} << 60);
  EXPECT_THAT([&] { shape.count(); }, ThrowsMessage<Error>(HasSubstr("too large")));
}

TEST(Tensor, ViewsWithoutACopyAndChecksItsType) {
  const std::vector<float> values = {1, 2};
  const Tensor view = Tensor::view(values, {2, 1});
  EXPECT_EQ(view.reshaped({2}).data<float>(), values.data());
  EXPECT_NE(view.clone().data<float>(), values.data());
  EXPECT_THAT([&] { view.values<int>(); }, ThrowsMessage<Error>(HasSubstr("got float32[2, 1]")));
}

TEST(Graph, KeepsUseListsThroughEdits) {
  GraphBuilder g;
  Value* a = g.input<float>({});
  Value* b = g.input<float>({});
  Node& sum = g.node("Sum", {a, a, a});
  sum.set_input(0, b);
  sum.truncate_inputs(2);
  ASSERT_TRUE(a->has_one_use());
  EXPECT_EQ(a->uses()[0].index, 1);
  sum.graph().erase(sum);
  EXPECT_FALSE(a->is_used() || b->is_used());
}

TEST(Graph, RefusesToEraseWhatIsInUse) {
  Model model = chain({"Abs"});
  EXPECT_THROW(model.graph->erase(model.graph->nodes().front()), Error);
}

TEST(Node, NamesAnAttributeOfTheWrongKind) {
  GraphBuilder g;
  const Node& node = g.node("Op", {}, {{"perm", {1, 0}}});
  EXPECT_THAT(node.get<Attribute::Ints>("perm"), ElementsAre(1, 0));
  EXPECT_THAT([&] { node.get<float>("perm"); }, ThrowsMessage<Error>(HasSubstr("'perm' must be a float")));
}

TEST(Model, ACopysSubgraphsReadTheCopysValues) {
  GraphBuilder g;
  Value* x = g.input<bool>({});
  g.subgraph(g.node("If", {x}), "then_branch").output(x);
  const Model copy = g.model();
  EXPECT_EQ(copy.graph->nodes().front().subgraph("then_branch")->outputs()[0], copy.graph->inputs()[0]);
  EXPECT_NE(copy.graph->inputs()[0], x);
}

TEST(Rewriter, KeepsTheNameOfAnOutput) {
  Model model = chain({"Abs", "Neg", "Neg"});
  PassManager({cancel_negations()}).run(model);
  EXPECT_EQ(outline(model), "Abs");
  EXPECT_EQ(model.graph->outputs()[0]->name, "y");
}

TEST(Rewriter, PutsAnIdentityBetweenAnInputAndAnOutput) {
  Model model = chain({"Neg", "Neg"});
  PassManager({cancel_negations()}).run(model);
  EXPECT_EQ(outline(model), "Identity");
  EXPECT_EQ(model.graph->inputs()[0]->name, "x");
  EXPECT_EQ(model.graph->outputs()[0]->name, "y");
}

TEST(Rewriter, ReplacesUsesInSubgraphs) {
  GraphBuilder g;
  Value* twice = g.op("Neg", {g.op("Neg", {g.input<float>({})})});
  Node& choice = g.node("If", {g.input<bool>({})});
  GraphBuilder branch = g.subgraph(choice, "then_branch");
  branch.output(branch.op("Abs", {twice}));
  g.output(choice.output());
  Model model = g.model();
  PassManager({cancel_negations()}).run(model);
  EXPECT_EQ(outline(model), "If Abs");
}

TEST(Rewriter, TakesBackARewriteThatDeclines) {
  Model model = chain({"Abs"});
  const Report report = PassManager({meddle([] { return declined("not today"); })}).run(model);
  ASSERT_EQ(report.declined.size(), 1);
  EXPECT_EQ(report.declined[0].reason, "not today");
  expect_untouched(model);
}

TEST(Rewriter, TakesBackARewriteThatThrows) {
  Model model = chain({"Abs"});
  const PassManager passes({meddle([]() -> Outcome { fail(ErrorCode::internal, "oops"); })});
  EXPECT_THAT([&] { passes.run(model); }, ThrowsMessage<Error>(HasSubstr("pass meddle at Abs node")));
  expect_untouched(model);
}

TEST(PassManager, StopsAfterTheNthRewrite) {
  Model model = chain({"Abs", "Neg", "Neg", "Relu", "Neg", "Neg"});
  EXPECT_EQ(PassManager({cancel_negations()}, {.max_rewrites = 1}).run(model).count("cancel"), 1);
  EXPECT_EQ(outline(model), "Abs Relu Neg Neg");
}

TEST(PassManager, LeavesOutPassesAboveItsLevel) {
  Pass pass = cancel_negations();
  pass.level = Level::relaxed;
  Model model = chain({"Neg", "Neg"});
  EXPECT_EQ(PassManager({pass}).run(model).count("cancel"), 0);
  EXPECT_EQ(PassManager({pass}, {.level = Level::relaxed}).run(model).count("cancel"), 1);
}

TEST(PassManager, StopsPassesThatNeverSettle) {
  Model model = chain({"Abs"});
  const PassManager passes({{.name = "restless", .rewrite = [](Node&, Rewriter&) { return applied(); }}});
  EXPECT_THAT([&] { passes.run(model); }, ThrowsMessage<Error>(HasSubstr("do not settle")));
}

}  // namespace
}  // namespace isonnx
