#include <isonnx/evaluation.hpp>
#include <isonnx/optimize.hpp>
#include <isonnx/random_graphs.hpp>

#include "tests/support/support.hpp"
#include "tests/verify/small_pairs.hpp"

namespace isonnx::test {
namespace {

using ::testing::AllOf;
using ::testing::Contains;

const VerifyOptions structure_alone = {.kinds = {InputKind::ordinary}, .rounds = 1, .effort = {}};

// The search is kept from finding anything, so that only the proof can tell.
bool is_proved(const Model& a, const Model& b, const Inputs& inputs = {}) {
  VerifyOptions options = structure_alone;
  options.inputs = inputs;
  const Verdict verdict = verify(a, b, options);
  EXPECT_FALSE(verdict.differs()) << to_string(verdict);
  return verdict.proved;
}

TEST(Proof, IgnoresNamesOrderAndSpelledOutDefaults) {
  const Model a = model_of([](GraphBuilder& g, Value* x) {
    Value* left = g.op("LeakyRelu", {x});
    return g.op("Add", {left, g.op("Softmax", {g.op("MatMul", {x, g.constant(noise({6, 6}))})})});
  });
  const Model b = model_of([](GraphBuilder& g, Value* x) {
    Value* weights = g.op("Constant", {}, {{"value", noise({6, 6})}});
    Value* right = g.op("Softmax", {g.op("MatMul", {x, weights})}, {{"axis", 1}});
    return g.op("Add", {right, g.op("LeakyRelu", {x}, {{"alpha", 0.01}})});
  });
  EXPECT_THAT(to_string(verify(a, b)), HasSubstr("proved: the same bits for every input on which A succeeds\n"));
}

TEST(Proof, ListsThePassesThatItUsed) {
  const Model twice =
      model_of([](GraphBuilder& g, Value* x) { return g.op("Tanh", {g.op("Neg", {g.op("Neg", {x})})}); });
  EXPECT_THAT(verify(twice, model_of(unary("Tanh"))).rules, Contains("eliminate_double_negation"));
  EXPECT_THAT(verify(model_of(unary("Tanh")), twice).rules, Contains("eliminate_double_negation"));
}

TEST(Proof, ComparesEveryByteOfAConstant) {
  const auto lookup = [](float last) {
    Tensor table = ramp({5000, 6});
    table.mutable_data<float>()[12345] = last;
    GraphBuilder g;
    g.output(g.op("Gather", {g.constant(table), g.input<int64_t>({1})}));
    return g.model();
  };
  EXPECT_TRUE(is_proved(lookup(0), lookup(0)));
  EXPECT_FALSE(is_proved(lookup(0), lookup(-0.0F), {{"x0", ints({1})}}));
}

TEST(Proof, TriesEveryInputOfALeftoverChain) {
  const auto halves = [](const char* op_type, float operand) {
    GraphBuilder g;
    Value* x = g.op("Transpose", {g.input(DataType::float16, {"n", 6})});
    g.output(
        g.op("Transpose", {g.op(op_type, {x, g.constant(converted(Tensor::scalar(operand), DataType::float16))})}));
    return g.model();
  };
  EXPECT_THAT(verify(halves("Mul", 2), halves("Div", 0.5)).rules,
              Contains("elementwise chains agree on every float16"));
  if (is_sanitized) return;
  const VerifyOptions patient = {.session = {.level = Level::none}, .effort = std::chrono::minutes(20)};
  EXPECT_TRUE(verify(model_of(with("Mul", 2)), model_of(with("Div", 0.5)), patient).proved);
}

// Only 1234 shows it, and that is no number of either model.
TEST(Proof, HandsTheOneInputOnWhichChainsDifferToTheSearch) {
  const auto build = [](bool is_wrong) {
    GraphBuilder g;
    Value* x = g.input<std::int16_t>({"n"});
    Value* wide = g.op("Cast", {x}, {{"to", DataType::int32}});
    Value* hash = g.op("Mod", {g.op("Mul", {wide, g.scalar(7919)}), g.scalar(65537)});
    g.output(is_wrong ? g.op("Where", {g.op("Equal", {hash, g.scalar(1234 * 7919 % 65537)}), g.scalar(0), hash})
                      : hash);
    return g.model();
  };
  const Tensor found = verify(build(false), build(true)).counterexample.value().inputs[0].datum.tensor();
  EXPECT_THAT(found.values<std::int16_t>(), Contains(1234));
}

TEST(Proof, ReachesIntoBranches) {
  const auto choice = [](bool is_exchanged, const char* other) {
    GraphBuilder g;
    Value* x = g.input<float>({3});
    Value* flag = g.input<bool>({});
    Node& node = g.node("If", {is_exchanged ? g.op("Not", {flag}) : flag});
    GraphBuilder first = g.subgraph(node, is_exchanged ? "else_branch" : "then_branch");
    first.output(first.op("Softmax", {x}));
    GraphBuilder second = g.subgraph(node, is_exchanged ? "then_branch" : "else_branch");
    second.output(second.op(other, {x}));
    g.output(node.output());
    return g.model();
  };
  EXPECT_TRUE(is_proved(choice(false, "Neg"), choice(true, "Neg")));
  const Verdict verdict =
      verify(choice(false, "Neg"), choice(true, "Abs"), {.inputs = {{"x0", ramp({3})}, {"x1", Tensor::scalar(true)}}});
  EXPECT_THAT(verdict.unmatched_a, ElementsAre(HasSubstr("= Neg(x0)")));
  EXPECT_THAT(verdict.unmatched_b, Contains(HasSubstr("= Abs(x0)")));
  EXPECT_THAT(verdict.unreached, ElementsAre(HasSubstr("A: else_branch of If"), HasSubstr("B: then_branch of If")));
}

TEST(Proof, NeedsBToSucceedWhereverADoes) {
  const Inputs four_rows = {{"x0", ramp({4, 6})}};
  const Model a = model_of(unary("Neg"));
  const Part there_and_back = [](GraphBuilder& g, Value* x) {
    return g.op("Neg", {g.op("Reshape", {g.op("Reshape", {x, g.ints({-1, 24})}), g.ints({-1, 6})})});
  };
  EXPECT_FALSE(is_proved(a, model_of(there_and_back), four_rows));
  const Part with_unread_gather = [](GraphBuilder& g, Value* x) {
    return g.op("Gather", {x, g.ints({3})}), g.op("Neg", {x});
  };
  EXPECT_FALSE(is_proved(a, model_of(with_unread_gather), four_rows));
  EXPECT_TRUE(is_proved(model_of(with_unread_gather), a, four_rows));
  EXPECT_FALSE(is_proved(a, model_of(unary("Neg"), {4, 6}), four_rows));
  EXPECT_TRUE(is_proved(model_of(unary("Neg"), {4, 6}), a, four_rows));
}

TEST(Proof, SaysWhereBMayFailOnAnEmptyTensor) {
  const Model a =
      model_of([](GraphBuilder& g, Value* x) { return g.op("Reshape", {x, g.ints({-1, 6})}); }, {"n", "m", 6});
  const Model b = model_of(
      [](GraphBuilder& g, Value* x) {
        const auto size = [&](int64_t axis) { return g.op("Shape", {x}, {{"start", axis}, {"end", axis + 1}}); };
        return g.op("Reshape", {x, g.op("Concat", {g.op("Mul", {size(0), size(1)}), g.ints({6})}, {{"axis", 0}})});
      },
      {"n", "m", 6});
  EXPECT_THAT(to_string(verify(a, b)), HasSubstr("though B may fail on an empty tensor"));
  EXPECT_FALSE(verify(a, b, {.tries_empty_axes = true}).proved);
}

TEST(Proof, KnowsWhereAnOpsetChangesAMeaning) {
  const auto softmax = [](int opset, int axis) {
    GraphBuilder g(opset);
    g.output(g.op("Softmax", {g.input<float>({2, 3, "n"})}, {{"axis", axis}}));
    return g.model();
  };
  EXPECT_TRUE(is_proved(softmax(12, 2), softmax(13, 2)));
  EXPECT_FALSE(is_proved(softmax(12, 1), softmax(13, 1), {{"x0", ramp({2, 3, 1})}}));
}

TEST(Proof, TellsTwoDrawsFromOne) {
  const auto draws = [](bool is_shared) {
    return model_of([=](GraphBuilder& g, Value* x) {
      Value* first = g.op("RandomUniformLike", {x});
      return g.op("Concat", {first, is_shared ? first : g.op("RandomUniformLike", {x})}, {{"axis", 0}});
    });
  };
  EXPECT_TRUE(is_proved(draws(false), draws(false)));
  EXPECT_FALSE(is_proved(draws(false), draws(true), {{"x0", ramp({0, 6})}}));
}

TEST(Proof, GivesTheLargestErrorWhereItFails) {
  const Verdict verdict =
      verify(model_of(with("Add", 1)), model_of(with("Add", 1.25F)), {.tolerance = Tolerance{0, 0.5}});
  EXPECT_NEAR(verdict.largest_error, 0.25, 1e-6);
  EXPECT_THAT(to_string(verdict), AllOf(HasSubstr("not proved"), HasSubstr("B: y0 = Add(x0, float32[]{1.25})")));
}

// Whatever is proved must survive the whole blind search, in either direction.
TEST(Proof, HoldsForRandomGraphsAndNeverForAMutantThatDiffers) {
  const Optimizer nothing = [](Model&, std::size_t) { return Report(); };
  int optimized_proofs = 0;
  int mutants_that_differ = 0;
  constexpr int graphs = 300;
  for (std::uint64_t seed = 0; seed < graphs; ++seed) {
    const Model model = random_graph(seed);
    Model optimized = mutant_of(model, seed).value_or(model);
    optimize(optimized);
    for (const auto& [a, b] :
         {std::pair(&model, &std::as_const(optimized)), std::pair(&std::as_const(optimized), &model)}) {
      const bool is_claimed = is_proved_by_structure(*a, *b);
      bool differs = false;
      error_of([&] {
        differs =
            verify_rewrites(*a, verification::with_ports_of(*a, *b), nothing, {.rounds = 3, .effort = {}}).differs();
      });
      mutants_that_differ += differs;
      EXPECT_FALSE(is_claimed && differs) << "seed " << seed << "\n" << listing(*a) << "\n" << listing(*b);
    }
    optimized = model;
    optimize(optimized);
    optimized_proofs += is_proved_by_structure(model, optimized);
  }
  EXPECT_EQ(optimized_proofs, graphs);
  EXPECT_GT(mutants_that_differ, graphs / 4);
}

}  // namespace
}  // namespace isonnx::test
