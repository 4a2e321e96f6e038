#include <cmath>
#include <isonnx/operator.hpp>
#include <isonnx/optimize.hpp>
#include <isonnx/verify.hpp>

#include "kernels/device.hpp"
#include "lib/ops/base/device_of.hpp"
#include "tests/io/files.hpp"
#include "tests/support/support.hpp"
#include "tests/verify/small_pairs.hpp"

namespace isonnx::test {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::IsSupersetOf;

Part arg_max_of(const Part& part) {
  return [=](GraphBuilder& g, Value* x) { return g.op("ArgMax", {part(g, x)}, {{"axis", -1}}); };
}

const Part as_is = [](GraphBuilder&, Value* x) { return x; };

InputKind kind_that_tells(const Part& a, const Part& b) {
  return verify(model_of(a), model_of(b)).counterexample.value().kind;
}

std::vector<Inputs> inputs_tried(const Model& model, const VerifyOptions& options = {}) {
  std::vector<Inputs> tried;
  const Backend recording = [&](const Model& each) -> Runner {
    return [&tried, session = Session(each)](const Inputs& inputs) { return session.run(tried.emplace_back(inputs)); };
  };
  const Verdict verdict = verify_backend(model, recording, options);
  EXPECT_FALSE(verdict.differs());
  EXPECT_EQ(verdict.invalid_trials, 0);
  return tried;
}

TEST(Verify, CountsItsTrialsAndProvesNothing) {
  const Verdict verdict = verify(model_of(with("Mul", 2)), model_of(with("Div", 0.5)), {.effort = {}});
  EXPECT_THAT(to_string(verdict), ::testing::StartsWith("no difference found in 48 trials\n"));
  EXPECT_FALSE(verdict.proved);
}

TEST(Verify, SaysWhichKindOfInputShowsTheDifference) {
  EXPECT_EQ(kind_that_tells(unary("Abs"), unary("Relu")), InputKind::ordinary);
  EXPECT_EQ(kind_that_tells(arg_max_of(unary("Exp")), arg_max_of(as_is)), InputKind::ties);
  EXPECT_EQ(kind_that_tells(with("Add", 0), unary("Identity")), InputKind::zeros);
  EXPECT_EQ(kind_that_tells(with("Min", 1e30F), unary("Identity")), InputKind::extremes);
  const Part difference = [](GraphBuilder& g, Value* x) { return g.op("Sub", {x, x}); };
  const Part zeros = [](GraphBuilder& g, Value* x) { return g.op("ConstantOfShape", {g.op("Shape", {x})}); };
  EXPECT_EQ(kind_that_tells(difference, zeros), InputKind::not_finite);
  const Part largest = [](GraphBuilder& g, Value* x) { return g.op("ReduceMax", {x}); };
  EXPECT_EQ(kind_that_tells(largest, [&](GraphBuilder& g, Value* x) { return g.op("Relu", {largest(g, x)}); }),
            InputKind::negative);
}

TEST(Verify, KeepsToOrdinaryValuesWithAToleranceUnlessAsked) {
  const Model a = model_of(with("Min", 1e30F));
  const Model b = model_of(with("Add", 1e-6F));
  EXPECT_FALSE(verify(a, b, {.tolerance = Tolerance{0, 1e-5}}).differs());
  EXPECT_TRUE(verify(a, b, {.tolerance = Tolerance{0, 1e-8}}).differs());
  EXPECT_TRUE(verify(a, b, {.tolerance = Tolerance{0, 1e-5}, .kinds = all_input_kinds()}).differs());
}

TEST(Verify, UsesJustTheGivenInputs) {
  const Verdict verdict = verify(model_of(unary("Abs")), model_of(unary("Relu")), {.inputs = {{"x0", ramp({1, 6})}}});
  EXPECT_THAT(to_string(verdict), ::testing::StartsWith("no difference found in 1 trial\n"));
}

TEST(Verify, SaysWhichSampleShowsTheDifference) {
  VerifyOptions options = {.samples = {{{"x0", ramp({1, 6})}}, {{"x0", ramp({2, 6})}}}};
  EXPECT_EQ(verify(model_of(unary("Abs")), model_of(unary("Relu")), options).trials, 2);
  options.samples.push_back({{"x0", noise({1, 6})}});
  EXPECT_EQ(verify(model_of(unary("Abs")), model_of(unary("Relu")), options).counterexample.value().sample, 3);
  options.samples[1] = {{"x0", ramp({1, 5})}};
  EXPECT_THAT(error_of([&] { verify(model_of(unary("Abs")), model_of(unary("Relu")), options); }),
              HasSubstr("sample 2: "));
}

TEST(Verify, TriesEachDynamicAxisAtSeveralSizesWithOneAmongThem) {
  std::vector<Shape> shapes;
  for (const Inputs& inputs : inputs_tried(model_of(unary("Neg"), {"n", "m"})))
    shapes.push_back(inputs[0].datum.tensor().shape());
  EXPECT_THAT(shapes, IsSupersetOf({Shape{1, 1}, Shape{1, 4}, Shape{4, 1}, Shape{2, 3}, Shape{9, 8}}));
}

TEST(Verify, FindsTheSizesThatAModelNeeds) {
  const Model model =
      model_of([](GraphBuilder& g, Value* x) { return g.op("Reshape", {x, g.ints({-1, 32})}); }, {1, "length"});
  const Verdict verdict = verify_determinism(model, {.checks_batches = false});
  EXPECT_EQ(verdict.trials, 48);
  EXPECT_GT(verdict.invalid_trials, 0);
}

TEST(Verify, GivesALongSignalAStateOfItsBatchSize) {
  GraphBuilder g;
  Value* window = g.op("Gather", {g.input<float>({"", ""}), g.ints({500})}, {{"axis", 1}});
  g.output(g.op("Concat", {g.op("Unsqueeze", {window, g.ints({0})}), g.input<float>({2, "", 1})}, {{"axis", 0}}));
  EXPECT_EQ(verify_determinism(g.model(), {.checks_batches = false}).trials, 48);
}

TEST(Verify, KeepsIndicesInRangeAndMasksSensible) {
  GraphBuilder g;
  Value* ids = g.op("Unsqueeze", {g.input<int64_t>({"n", 5}, "ids"), g.ints({0})});
  g.output(g.op("Gather", {g.constant(ramp({50, 2})), ids}));
  g.output(g.op("Neg", {g.input<int64_t>({"n", 5}, "attention_mask")}));
  g.output(g.op("ScatterND", {g.input<float>({3, 7}), g.input<int64_t>({4, 2}, "places"), g.input<float>({4})}));
  std::set<int64_t> all_ids;
  std::set<std::vector<int64_t>> masks;
  bool repeats = false;
  for (const Inputs& inputs : inputs_tried(g.model())) {
    all_ids.insert(inputs[0].datum.tensor().values<int64_t>().begin(),
                   inputs[0].datum.tensor().values<int64_t>().end());
    masks.emplace(inputs[1].datum.tensor().data<int64_t>(), inputs[1].datum.tensor().data<int64_t>() + 5);
    const std::span<const int64_t> places = inputs[3].datum.tensor().values<int64_t>();
    repeats |= std::ranges::equal(places.first(6), places.last(6));
  }
  EXPECT_THAT(all_ids, AllOf(Contains(49), Contains(0), Contains(::testing::Lt(0))));
  EXPECT_GT(masks.size(), 2);
  for (const std::vector<int64_t>& mask : masks)
    EXPECT_TRUE(mask[0] == 1 && mask[4] >= 0 && std::ranges::is_sorted(mask, std::greater()));
  EXPECT_TRUE(repeats);
}

TEST(Verify, TriesTheNumbersThatAnInputIsComparedWith) {
  const auto rate_is = [](int64_t rate) {
    GraphBuilder g;
    g.output(g.op("Equal", {g.input<int64_t>({}), g.scalar(rate)}));
    return g.model();
  };
  EXPECT_TRUE(verify(rate_is(16000), rate_is(8000)).differs());
}

TEST(Verify, ThrowsIfNoTrialIsValid) {
  const Model model = model_of([](GraphBuilder& g, Value* x) { return g.op("Gather", {x, g.ints({100'000})}); });
  EXPECT_THAT(error_of([&] { verify(model, model); }), HasSubstr("no valid trial"));
}

TEST(Verify, CountsAFailureOfBAsADifference) {
  const Model b = model_of([](GraphBuilder& g, Value* x) { return g.op("Reshape", {x, g.ints({4, 6})}); });
  EXPECT_THAT(to_string(verify(model_of(unary("Identity")), b)),
              AllOf(HasSubstr("x0 float32[1, 6]"), HasSubstr("B fails: ")));
}

TEST(Verify, PairsPortsByNameOrElseByPosition) {
  const auto build = [](std::string first, std::string second, bool swaps) {
    GraphBuilder g;
    Value* x = g.input<float>({3}, first + "_in");
    Value* results[] = {g.op("Neg", {x}), g.op("Abs", {x})};
    results[0]->name = first;
    results[1]->name = second;
    for (Value* result : {results[swaps], results[!swaps]}) g.output(result, result->name);
    return g.model();
  };
  EXPECT_FALSE(verify(build("p", "q", false), build("p", "q", true)).differs());
  EXPECT_FALSE(verify(build("p", "q", false), build("r", "s", false)).differs());
  EXPECT_TRUE(verify(build("p", "q", false), build("r", "s", true)).differs());
  EXPECT_THAT(error_of([&] { verify(build("p", "q", false), model_of(unary("Neg"))); }),
              HasSubstr("outputs cannot be paired"));
}

// Two hundred nodes around `part`, with branches that join again. Side B has other names, and sound rewrites too.
Model haystack(const Part& part, bool is_side_b) {
  GraphBuilder g;
  for (int unused = 0; is_side_b && unused < 3; ++unused) g.scalar(0.0F);
  Value* x = g.input<float>({1, 2, 6, 6});
  for (int block = 0; block < 40; ++block) {
    Value* turned = g.op("Transpose", {g.op("Mul", {x, g.scalar(0.5F)})}, {{"perm", {0, 1, 3, 2}}});
    if (!is_side_b) turned = g.op("Neg", {g.op("Neg", {turned})});
    x = g.op("Add", {turned, is_side_b ? x : g.op("Identity", {x})});
    if (block == 20) x = part(g, x);
  }
  g.output(x);
  return g.model();
}

Part max_pool(bool is_fused) {
  return [=](GraphBuilder& g, Value* x) {
    if (is_fused) return g.op("MaxPool", {x}, {{"kernel_shape", {3, 3}}, {"pads", {1, 1, 1, 1}}});
    return g.op("MaxPool", {g.op("Pad", {x, g.ints({0, 0, 1, 1, 0, 0, 1, 1})})}, {{"kernel_shape", {3, 3}}});
  };
}

Part plus_arg_max_of(const Part& part) {
  return [=](GraphBuilder& g, Value* x) {
    Value* small = g.op("Mul", {x, g.scalar(1e-3F)});
    return g.op("Add", {x, g.op("Cast", {arg_max_of(part)(g, small)}, {{"to", DataType::float32}})});
  };
}

Part two_biases(std::uint64_t second_seed) {
  return [=](GraphBuilder& g, Value* x) {
    return g.op("Sub", {g.op("Add", {x, g.constant(noise({6}, 1))}), g.constant(noise({6}, second_seed))});
  };
}

void expect_shrunk(const Verdict& verdict, const std::vector<std::string>& in_a, const std::vector<std::string>& in_b) {
  SCOPED_TRACE(to_string(verdict));
  const Repro& repro = verdict.counterexample.value().repro.value();
  EXPECT_EQ(operators_of(repro.a), in_a);
  EXPECT_EQ(operators_of(repro.b), in_b);
  EXPECT_TRUE(verify(repro.a, repro.b, {.inputs = repro.inputs}).differs());
}

TEST(Shrinking, FindsZeroPaddingFusedIntoMaxPool) {
  expect_shrunk(verify(haystack(max_pool(false), false), haystack(max_pool(true), true)), {"Pad", "MaxPool"},
                {"MaxPool"});
}

TEST(Shrinking, FindsExpDroppedBeforeArgMax) {
  expect_shrunk(verify(haystack(plus_arg_max_of(unary("Exp")), false), haystack(plus_arg_max_of(as_is), true)),
                {"Exp", "ArgMax"}, {"ArgMax"});
}

TEST(Shrinking, FindsTwoConstantsMerged) {
  expect_shrunk(verify(haystack(two_biases(2), false), haystack(two_biases(1), true)), {"Sub"}, {"Sub"});
}

TEST(Shrinking, FindsTheFirstOfSeveralFaults) {
  const Part a = [](GraphBuilder& g, Value* x) { return with("Mul", 3)(g, unary("Tanh")(g, two_biases(2)(g, x))); };
  const Part b = [](GraphBuilder& g, Value* x) { return with("Mul", 5)(g, unary("Tanh")(g, two_biases(1)(g, x))); };
  expect_shrunk(verify(model_of(a), model_of(b)), {"Sub"}, {"Sub"});
}

TEST(Shrinking, FindsTheFirstOfManyRoundings) {
  const auto thirds = [](const Part& third) {
    return model_of([&](GraphBuilder& g, Value* x) {
      for (int i = 0; i < 40; ++i) x = g.op("Add", {third(g, x), g.op("Cos", {x})});
      return x;
    });
  };
  const Part product = [](GraphBuilder& g, Value* x) { return with("Mul", 1.0F / 3)(g, unary("Identity")(g, x)); };
  const Verdict verdict = verify(thirds(with("Div", 3)), thirds(product));
  expect_shrunk(verdict, {"Div"}, {"Mul"});
  EXPECT_EQ(verdict.counterexample->divergence.value().value_a, "v1");
}

TEST(Shrinking, WorksWithinATolerance) {
  expect_shrunk(
      verify(haystack(two_biases(2), false), haystack(two_biases(1), true), {.tolerance = Tolerance{1e-5, 1e-5}}),
      {"Sub"}, {"Sub"});
}

TEST(Divergence, HasTheNodesOfBothSidesAndTheSizeOfTheError) {
  const auto chain = [](float factor) -> Part {
    return [=](GraphBuilder& g, Value* x) { return unary("Neg")(g, with("Mul", factor)(g, unary("Abs")(g, x))); };
  };
  const Verdict verdict = verify(model_of(chain(1)), model_of(chain(1 + 0x1p-22F)),
                                 {.inputs = {{"x0", floats({0, 0, -1, 0, 0, 0}, {1, 6})}}});
  const Divergence& first = verdict.counterexample.value().divergence.value();
  EXPECT_THAT(first.nodes_a, ElementsAre("v2 = Mul(v0, float32[]{1})"));
  EXPECT_THAT(first.nodes_b, ElementsAre("v2 = Mul(v0, float32[]{1.0000002})"));
  EXPECT_EQ(first.difference.absolute, 0x1p-22);
  EXPECT_EQ(first.difference.relative, 0x1p-22);
  EXPECT_EQ(first.difference.ulps, 2);
}

TEST(Repro, IsSavedAsTwoBackendTestsThatExpectTheOutputsOfA) {
  const ScratchFolder folder;
  const Verdict verdict = verify(haystack(max_pool(false), false), haystack(max_pool(true), true));
  save_repro(verdict, folder.path);
  folder.write("b/test_data_set_0/input_1.pb", "left over");
  save_repro(verdict, folder.path);
  for (const std::string side : {"a", "b"}) {
    const Session session(folder.path / side / "model.onnx");
    const std::filesystem::path data = folder.path / side / "test_data_set_0";
    const Outputs outputs = session.run(load_data_set(data, "input", session.inputs()));
    EXPECT_EQ(compare(outputs[0], load_tensor(data / "output_0.pb")).has_value(), side == "b");
  }
  EXPECT_THAT(folder.read("report.txt"), HasSubstr("= Pad("));
}

TEST(VerifyRewrites, BisectsToTheOneThatIsWrong) {
  const Pass faulty = {.name = "faulty", .roots = {"Floor"}, .rewrite = [](Node& node, Rewriter& rewriter) {
                         rewriter.set_op_type(node, "Ceil");
                         return applied();
                       }};
  const Optimizer optimizer = [&](Model& model, std::size_t most) {
    return optimize(model, {.extra_passes = {faulty}, .max_rewrites = most});
  };
  const Model original = haystack(unary("Floor"), false);
  Model optimized = original;
  const Report report = optimizer(optimized, 1000);
  const Verdict verdict = verify_rewrites(original, optimized, optimizer);
  EXPECT_GT(verdict.counterexample.value().rewrite_number, 10);
  EXPECT_EQ(report.applied.at(verdict.counterexample->rewrite_number - 1).pass, "faulty");
  expect_shrunk(verdict, {"Floor"}, {"Ceil"});
}

// The fault shows only where two nodes meet, as that of a fusion does.
TEST(VerifyBackend, ShrinksToTheNodesThatAnotherEngineGetsWrong) {
  const Backend fusing = [](Model model) -> Runner {
    for (Node& node : model.graph->nodes())
      if (node.is("Floor") && node.input(0)->produced_by("Tanh") && node.input(0)->has_one_use()) node.op_type = "Ceil";
    return [session = Session(model)](const Inputs& inputs) { return session.run(inputs); };
  };
  const Model model = haystack([](GraphBuilder& g, Value* x) { return g.op("Floor", {g.op("Tanh", {x})}); }, false);
  EXPECT_THAT(operators_of(verify_backend(model, fusing).counterexample.value().repro.value().a),
              ElementsAre("Tanh", "Floor"));
}

TEST(VerifyDeterminism, RunsEveryLevelThreadCountInstructionSetAndSampleAlone) {
  const Verdict verdict = verify_determinism(model_of(unary("Softmax")));
  EXPECT_FALSE(verdict.differs());
  for (const Isa isa : supported_isas())
    EXPECT_THAT(verdict.settings, Contains(join_text("level exact, ", isa, ", 1 thread")));
  EXPECT_THAT(verdict.settings,
              AllOf(Contains(HasSubstr("level none")), Contains(HasSubstr("7 threads")), Contains("samples alone")));
}

TEST(VerifyDeterminism, NamesTheNodeThatMixesSamples) {
  const Model model = model_of(
      [](GraphBuilder& g, Value* x) { return g.op("Neg", {g.op("Softmax", {g.op("Abs", {x})}, {{"axis", 0}})}); });
  EXPECT_THAT(to_string(verify_determinism(model)),
              AllOf(HasSubstr("sample 0 of 4 alone"), HasSubstr("both: v1 = Softmax(v0) axis=0")));
  EXPECT_FALSE(verify_determinism(model, {.checks_batches = false}).differs());
}

TEST(VerifyDeterminism, NamesAnOperatorThatDependsOnTheThreadCount) {
  struct Wavering : Operator {
    void infer(InferContext& context) const override { context.set_output(0, context.input(0)); }
    void compute(ComputeContext& context) const override {
      std::fill_n(context.output().mutable_data<float>(), context.input(0).count(), device_of(context).threads());
    }
  };
  OperatorRegistry operators = builtin_operators();
  operators.add<Wavering>({.name = "Wavering", .domain = "test"});
  const Model model =
      haystack([](GraphBuilder& g, Value* x) { return g.import_domain("test"), g.op("test.Wavering", {x}); }, false);
  const Verdict verdict =
      verify_determinism(model, {.rounds = 1, .session = {.level = Level::none, .operators = &operators}});
  EXPECT_THAT(verdict.counterexample.value().setting, HasSubstr("2 threads"));
  EXPECT_THAT(operators_of(verdict.counterexample->repro.value().a), ElementsAre("Wavering"));
}

}  // namespace
}  // namespace isonnx::test
