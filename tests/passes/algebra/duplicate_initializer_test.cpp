#include "tests/passes/algebra/pass_test.hpp"

namespace isonnx::test {
namespace {

constexpr const char* dedup_pass = "eliminate_duplicate_initializer";

std::size_t constants_after_merging(Model model) {
  optimize(model, {.passes = {dedup_pass}});
  std::size_t count = model.graph->initializers().size();
  for_each_node(*model.graph, [&](const Node& node) {
    count += node.is("Constant") ? 1 : 0;
    for (const Subgraph& subgraph : node.subgraphs()) count += subgraph.graph->initializers().size();
  });
  return count;
}

Model reading_both(const Tensor& a, const Tensor& b) {
  GraphBuilder g;
  g.output(g.op("Identity", {g.constant(a)}));
  return returning(g, g.op("Identity", {g.op("Constant", {}, {{"value", b}})}));
}

TEST(EliminateDuplicateInitializer, MergesEqualBytesHoweverTheyAreHeld) {
  for (const Tensor& tensor :
       {floats({1, not_a_number}), noise({5000}), floats({}), Tensor::strings({"a", "bc"}, {2})}) {
    EXPECT_THAT(reading_both(tensor, tensor.clone()), IsRewrittenBy(dedup_pass, _));
    EXPECT_EQ(constants_after_merging(reading_both(tensor, tensor.clone())), 1U);
  }
}

TEST(EliminateDuplicateInitializer, TellsApartWhatDiffersInAnyWay) {
  Tensor one_bit_off = noise({5000});
  one_bit_off.mutable_data<std::uint32_t>()[3333] ^= 1;
  EXPECT_THAT(reading_both(noise({5000}), one_bit_off), IsLeftAloneBy(dedup_pass));
  EXPECT_THAT(reading_both(floats({1, 2, 3}), floats({4, 5, 6})), IsLeftAloneBy(dedup_pass));
  EXPECT_THAT(reading_both(floats({0.0F}), floats({-0.0F})), IsLeftAloneBy(dedup_pass));
  EXPECT_THAT(reading_both(floats({1, 2}, {1, 2}), floats({1, 2}, {2, 1})), IsLeftAloneBy(dedup_pass));
  EXPECT_THAT(reading_both(floats({0}), Tensor::of<std::int32_t>({0})), IsLeftAloneBy(dedup_pass));
  EXPECT_THAT(reading_both(Tensor::strings({"a", "bc"}, {2}), Tensor::strings({"ab", "c"}, {2})),
              IsLeftAloneBy(dedup_pass));
}

TEST(EliminateDuplicateInitializer, LeavesDefaultsAndOutputs) {
  GraphBuilder g;
  Value* with_default = g.input<float>({2});
  with_default->initializer = floats({1, 2});
  g.output(g.op("Add", {with_default, g.floats({1, 2})}));
  EXPECT_THAT(g.model(), IsLeftAloneBy(dedup_pass, ""));
  g.output(g.floats({1, 2}));
  g.output(g.floats({1, 2}));
  EXPECT_THAT(g.model(), IsRewrittenBy(dedup_pass, ElementsAre("Add")));
  EXPECT_EQ(constants_after_merging(g.model()), 2U);
}

TEST(EliminateDuplicateInitializer, LiftsWhatTwoBranchesShare) {
  GraphBuilder g;
  Value* x = g.input<float>({2});
  Node& choice = g.node("If", {g.input<bool>({})});
  for (const auto& [attribute, op_type] : {std::pair("then_branch", "Add"), std::pair("else_branch", "Mul")}) {
    GraphBuilder branch = g.subgraph(choice, attribute);
    branch.output(branch.op(op_type, {x, branch.floats({3, 4})}));
  }
  g.output(g.op("Sub", {choice.output(), g.op("Constant", {}, {{"value", floats({3, 4})}})}));
  EXPECT_THAT(g.model(), IsRewrittenBy(dedup_pass, ElementsAre("If", "Add", "Mul", "Sub")));
  EXPECT_EQ(constants_after_merging(g.model()), 1U);
}

}  // namespace
}  // namespace isonnx::test
