// Each pair has one mistake that blind inputs miss.

#include "tests/support/support.hpp"
#include "tests/verify/small_pairs.hpp"

namespace isonnx::test {
namespace {

using ::testing::AllOf;

struct Mistake {
  std::string name;
  std::function<void(GraphBuilder& g, bool is_wrong)> build;

  Model side(bool is_wrong) const {
    GraphBuilder g;
    build(g, is_wrong);
    return g.model();
  }
};

Value* table_with_wrong_element(GraphBuilder& g, const Shape& shape, int64_t place, bool is_wrong) {
  Tensor table = noise(shape, 5);
  if (is_wrong) table.mutable_data<float>()[place] *= -1;
  return g.constant(table);
}

Value* scaled_if(GraphBuilder& g, Value* condition, Value* x, float factor) {
  Node& node = g.node("If", {condition});
  GraphBuilder yes = g.subgraph(node, "then_branch");
  yes.output(yes.op("Mul", {x, yes.scalar(factor)}));
  GraphBuilder no = g.subgraph(node, "else_branch");
  no.output(no.op("Neg", {x}));
  return node.output();
}

Value* length_of(GraphBuilder& g, Value* x) { return g.op("Shape", {x}, {{"start", 1}, {"end", 2}}); }

Value* scheduled_loop(GraphBuilder& g, Value* x, Value* trips, bool is_wrong) {
  Value* schedule = table_with_wrong_element(g, {90}, 77, is_wrong);
  Node& loop = g.node("Loop", {trips, nullptr, x});
  GraphBuilder body = g.subgraph(loop, "body");
  Value* trip = body.input<int64_t>({});
  body.output(body.op("Identity", {body.input<bool>({})}));
  body.output(body.op("Tanh", {body.op("Add", {body.input<float>({4}), body.op("Gather", {schedule, trip})})}));
  return loop.output();
}

const std::vector<Mistake> mistakes = {
    {"one_row_behind_an_offset",
     [](GraphBuilder& g, bool is_wrong) {
       Value* rows =
           g.op("Add", {g.op("Mul", {g.input<int64_t>({"n", 3}), g.scalar<int64_t>(3)}), g.scalar<int64_t>(211)});
       g.output(g.op("Gather", {table_with_wrong_element(g, {30000, 2}, 2 * 21211, is_wrong), rows}));
     }},
    {"branch_for_long_inputs",
     [](GraphBuilder& g, bool is_wrong) {
       Value* x = g.input<float>({"n", "length"});
       Value* frames = g.op("Div", {length_of(g, x), g.ints({160})});
       g.output(scaled_if(g, g.op("Equal", {frames, g.ints({31})}), x, is_wrong ? 3 : 2));
     }},
    {"two_conditions_at_once",
     [](GraphBuilder& g, bool is_wrong) {
       Value* x = g.input<float>({1, "length"});
       Value* is_long = g.op("Greater", {length_of(g, x), g.ints({700})});
       Value* peak = g.op("ReduceMax", {g.op("Abs", {x})}, {{"keepdims", 0}});
       Value* is_quiet =
           g.op("And", {g.op("Less", {peak, g.scalar(0.003F)}), g.op("Greater", {peak, g.scalar(0.002F)})});
       g.output(scaled_if(g, g.op("And", {is_long, is_quiet}), x, is_wrong ? 3 : 2));
     }},
    {"strict_threshold_behind_a_layer",
     [](GraphBuilder& g, bool is_wrong) {
       Value* score = g.op("Sigmoid", {g.op("MatMul", {g.input<float>({1, 16}), g.constant(noise({16, 1}))})});
       g.output(g.op(is_wrong ? "Greater" : "GreaterOrEqual", {score, g.scalar(0.73F)}));
     }},
    {"weight_of_a_unit_that_hardly_fires",
     [](GraphBuilder& g, bool is_wrong) {
       Value* x = g.op("Tanh", {g.input<float>({1, 64})});
       Value* hidden =
           g.op("Relu", {g.op("Add", {g.op("MatMul", {x, g.constant(noise({64, 40}))}), g.scalar(-55.0F)})});
       g.output(g.op("MatMul", {hidden, table_with_wrong_element(g, {40, 7}, 23 * 7, is_wrong)}));
     }},
    {"tie_behind_a_bias",
     [](GraphBuilder& g, bool is_wrong) {
       Value* raw = g.input<float>({1, 12});
       Value* x = g.op("Tanh", {g.op("Where", {g.op("IsNaN", {raw}), g.scalar(0.0F), raw})});
       Value* scores = g.op("Gemm", {x, g.constant(noise({12, 5})), g.constant(noise({5}, 3))});
       g.output(g.op("ArgMax", {scores}, {{"axis", 1}, {"select_last_index", is_wrong}}));
     }},
    {"late_iteration",
     [](GraphBuilder& g, bool is_wrong) {
       Value* x = g.input<float>({4});
       g.output(scheduled_loop(g, x, g.input<int64_t>({}), is_wrong));
     }},
    {"padding_on_the_left",
     [](GraphBuilder& g, bool is_wrong) {
       Value* mask = g.input<int64_t>({"n", 6}, "attention_mask");
       Value* counted = g.op("CumSum", {is_wrong ? g.op("Max", {mask, g.ints({1})}) : mask, g.scalar<int64_t>(1)});
       g.output(g.op("Mul", {counted, mask}));
     }},
    {"sizes_above_a_window",
     [](GraphBuilder& g, bool is_wrong) {
       Value* x = g.input<float>({1, "length"});
       g.output(g.op("ReduceSum", {is_wrong ? g.op("Slice", {x, g.ints({0}), g.ints({3000}), g.ints({1})}) : x}));
     }},
};

class AimedSearch : public ::testing::TestWithParam<Mistake> {};

TEST_P(AimedSearch, FindsWhatBlindInputsMissAndNothingProvesIt) {
  const Model a = GetParam().side(false);
  const Model b = GetParam().side(true);
  EXPECT_FALSE(is_proved_by_structure(a, b));
  const Verdict blind = verify(a, b, {.kinds = all_input_kinds(), .effort = {}});
  EXPECT_FALSE(blind.differs() || blind.proved) << to_string(blind);
  const Verdict verdict = verify(a, b, {.effort = std::chrono::hours(1)});
  ASSERT_TRUE(verdict.differs()) << to_string(verdict);
  EXPECT_TRUE(verify(a, b, {.inputs = verdict.counterexample->inputs}).differs());
}

INSTANTIATE_TEST_SUITE_P(Planted, AimedSearch, ::testing::ValuesIn(mistakes),
                         [](const ::testing::TestParamInfo<Mistake>& each) { return each.param.name; });

TEST(Blame, GoesIntoFunctionsBranchesAndTheFirstIterationThatDiffers) {
  const auto build = [](bool is_wrong) {
    GraphBuilder inner;
    Value* argument = inner.input(ValueType());
    Node& choice = inner.node(
        "If", {inner.op("Less", {inner.op("ReduceMax", {argument}, {{"keepdims", 0}}), inner.scalar(9.0F)})});
    GraphBuilder yes = inner.subgraph(choice, "then_branch");
    yes.output(yes.op("Neg", {scheduled_loop(yes, argument, yes.scalar<int64_t>(79), is_wrong)}));
    GraphBuilder no = inner.subgraph(choice, "else_branch");
    no.output(no.op("Abs", {argument}));
    inner.output(choice.output());
    GraphBuilder g;
    g.import_domain("local");
    g.output(g.op("Exp", {g.op("local.Decode", {g.input<float>({4})})}));
    Model model = g.model();
    model.functions.push_back({.domain = "local", .name = "Decode", .opsets = {{"", 21}}, .body = inner.model().graph});
    return model;
  };
  const Verdict verdict = verify(build(false), build(true));
  const Counterexample& found = verdict.counterexample.value();
  EXPECT_THAT(
      found.divergence.value().within,
      ElementsAre(HasSubstr("function 'Decode'"), HasSubstr("then_branch of If"), HasSubstr("iteration 77 of Loop")));
  EXPECT_THAT(operators_of(found.repro.value().a), ElementsAre("Gather")) << to_string(verdict);
  EXPECT_TRUE(verify(found.repro->a, found.repro->b, {.inputs = found.repro->inputs}).differs());
}

Model accumulator(float decay, float ceiling) {
  GraphBuilder g;
  Value* sum = g.op("Add", {g.op("Mul", {g.input<float>({1}, "state"), g.scalar(decay)}), g.input<float>({1}, "x")});
  g.output(g.op("Min", {sum, g.scalar(ceiling)}), "next");
  return g.model();
}

TEST(Stream, FeedsOutputsBack) {
  VerifyOptions options = {.inputs = {{"state", floats({0})}, {"x", floats({1})}}, .effort = {}};
  EXPECT_FALSE(verify(accumulator(1, 50), accumulator(1, 5), options).differs());
  options.ties = {{"next", "state"}};
  const Verdict verdict = verify(accumulator(1, 50), accumulator(1, 5), options);
  EXPECT_THAT(to_string(verdict), AllOf(HasSubstr("at step 6"), HasSubstr("= Min(")));
  options.ties = {{"next", "sate"}};
  EXPECT_THAT(error_of([&] { verify(accumulator(1, 50), accumulator(1, 5), options); }), HasSubstr("input 'sate'"));
}

TEST(Stream, LetsEachSideDriftWithItsOwnState) {
  const VerifyOptions options = {.tolerance = Tolerance{0, 0.05},
                                 .inputs = {{"state", floats({1})}},
                                 .samples = std::vector<Inputs>(20, {{"x", floats({0})}}),
                                 .ties = {{"next", "state"}}};
  EXPECT_EQ(verify(accumulator(1, 50), accumulator(0.99F, 50), options).counterexample.value().step, 6);
}

}  // namespace
}  // namespace isonnx::test
