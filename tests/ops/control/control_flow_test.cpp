#include <isonnx/inference.hpp>
#include <numeric>

#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

using Body = std::function<std::vector<Value*>(GraphBuilder& body, const std::vector<Value*>& inputs)>;

void add_body(GraphBuilder& g, Node& owner, const std::string& attribute, std::size_t input_count, const Body& fill) {
  GraphBuilder body = g.subgraph(owner, attribute);
  std::vector<Value*> inputs;
  for (std::size_t i = 0; i < input_count; ++i) inputs.push_back(body.input(ValueType()));
  for (Value* output : fill(body, inputs)) body.output(output);
}

Value* choose(GraphBuilder& g, Value* condition, Value* then_value, Value* else_value) {
  Node& node = g.node("If", {condition});
  for (const auto& branch : {std::pair("then_branch", then_value), {"else_branch", else_value}})
    add_body(g, node, branch.first, 0,
             [&](GraphBuilder& b, auto&) { return std::vector{b.op("Neg", {branch.second})}; });
  return node.output();
}

// Adds a node with a body, and makes its outputs the graph's.
void add_loop(GraphBuilder& g, std::string_view op_type, const std::vector<Value*>& inputs, std::size_t outputs,
              const Body& fill, Attributes attributes = {}) {
  Node& node = g.node(op_type, inputs, std::move(attributes), outputs);
  add_body(g, node, "body", inputs.size() - (node.opset == 8 ? 1 : 0), fill);
  for (Value* output : node.outputs()) g.output(output);
}

// The inferred shape of an output, with -1 for each size that is no number.
std::optional<Shape> inferred_shape(const Model& model, std::size_t output = 0) {
  const Facts facts = make_analysis(model)->facts(*model.graph->outputs()[output]);
  if (!facts.shape) return std::nullopt;
  Shape shape;
  for (const Dim& dim : *facts.shape) shape.push_back(dim.is_number() ? dim.number() : -1);
  return shape;
}

TEST(If, RunsTheBranchThatTheConditionPicks) {
  GraphBuilder g;
  g.output(choose(g, g.input<bool>({}), g.floats({1, 2}), g.floats({3})));
  EXPECT_THAT(run_everywhere(g.model(), {Tensor::scalar(true)}), ElementsAre(Is(floats({-1, -2}))));
  EXPECT_THAT(run_everywhere(g.model(), {Tensor::scalar(false)}), ElementsAre(Is(floats({-3}))));
}

TEST(If, InfersWhatBothBranchesShareOrTheTakenOne) {
  GraphBuilder g;
  Value* a = g.input<float>({2, 3});
  Value* b = g.input<float>({2, 4});
  g.output(choose(g, g.input<bool>({}), a, b));
  g.output(choose(g, g.scalar(false), a, b));
  EXPECT_EQ(inferred_shape(g.model(), 0), Shape({2, -1}));
  EXPECT_EQ(inferred_shape(g.model(), 1), Shape({2, 4}));
}

TEST(If, RejectsAConditionOfSeveralElements) {
  GraphBuilder g;
  g.output(choose(g, g.input<bool>({"n"}), g.floats({1}), g.floats({2})));
  EXPECT_THAT(error_of([&] { run_everywhere(g.model(), {Tensor::of<bool>({true, true})}); }), HasSubstr("one bool"));
}

// Doubles a value, and also gives each double as a scan output. The body's condition fails in iteration 2.
Model doubling_loop(bool has_condition) {
  GraphBuilder g;
  Value* trips = g.input<int64_t>({});
  add_loop(g, "Loop", {trips, has_condition ? g.scalar(true) : nullptr, g.floats({1, 3})}, 2,
           [](GraphBuilder& b, const std::vector<Value*>& in) {
             Value* twice = b.op("Add", {in[2], in[2]});
             twice->declared = ValueType::tensor(DataType::float32, {2});
             return std::vector{b.op("Less", {in[0], b.scalar<int64_t>(2)}), twice, twice};
           });
  return g.model();
}

TEST(Loop, StopsAtItsTripCountOrCondition) {
  EXPECT_THAT(run_everywhere(doubling_loop(true), {Tensor::scalar<int64_t>(2)}),
              ElementsAre(Is(floats({4, 12})), Is(floats({2, 6, 4, 12}, {2, 2}))));
  EXPECT_THAT(run_everywhere(doubling_loop(true), {Tensor::scalar(INT64_MAX)})[0], Is(floats({8, 24})));
}

TEST(Loop, WithOnlyATripCountStopsWhenItsBodySaysSo) {
  EXPECT_THAT(run_everywhere(doubling_loop(false), {Tensor::scalar<int64_t>(40)}),
              ElementsAre(Is(floats({8, 24})), Is(floats({2, 6, 4, 12, 8, 24}, {3, 2}))));
}

// Gives its counter as a scan output, and the shape of that.
Model counting_loop(bool breaks, const ValueType& counter = {}) {
  GraphBuilder g;
  Node& loop = g.node("Loop", {g.scalar<int64_t>(40), nullptr});
  add_body(g, loop, "body", 2, [&](GraphBuilder& b, const std::vector<Value*>& in) {
    in[0]->declared = counter;
    return std::vector{breaks ? b.op("Less", {in[0], b.scalar<int64_t>(1)}) : b.op("Identity", {in[1]}), in[0]};
  });
  g.output(loop.output());
  g.output(g.op("Shape", {loop.output()}));
  return g.model();
}

TEST(Loop, HasAKnownLengthOnlyIfItCannotBreak) {
  std::vector<int64_t> counts(40);
  std::iota(counts.begin(), counts.end(), 0);
  EXPECT_EQ(inferred_shape(counting_loop(false)), Shape({40}));
  EXPECT_THAT(run_everywhere(counting_loop(false), {}), ElementsAre(Is(ints(counts)), Is(ints({40}))));
  EXPECT_THAT(run_everywhere(counting_loop(true), {}), ElementsAre(Is(ints({0, 1})), Is(ints({2}))));
}

TEST(Loop, GivesItsCounterTheDeclaredRank) {
  EXPECT_THAT(run_everywhere(counting_loop(true, ValueType::tensor(DataType::int64, {1})), {}),
              ElementsAre(Is(ints({0, 1}, {2, 1})), Is(ints({2, 1}))));
}

TEST(Loop, OfNoTripsGivesItsInputsAndEmptyScanOutputs) {
  EXPECT_THAT(run_everywhere(doubling_loop(true), {Tensor::scalar<int64_t>(-1)}),
              ElementsAre(Is(floats({1, 3})), Is(floats({}, {0, 2}))));
  EXPECT_EQ(inferred_shape(doubling_loop(true), 1), Shape({-1, 2}));
}

TEST(Loop, OfNoTripsInfersWhatItsBodyDoesNotDeclare) {
  GraphBuilder g;
  Value* trips = g.input<int64_t>({});
  Value* x = g.input<float>({3, "n"});
  add_loop(g, "Loop", {trips, nullptr}, 1,
           [&](GraphBuilder& b, auto& in) { return std::vector{in[1], b.op("Neg", {x})}; });
  EXPECT_THAT(run_everywhere(g.model(), {Tensor::scalar<int64_t>(0), ramp({3, 2})})[0], Is(floats({}, {0, 3, 0})));
}

Model growing_loop(bool scans) {
  GraphBuilder g;
  Value* x = g.input<float>({1, 2});
  add_loop(g, "Loop", {g.scalar<int64_t>(2), nullptr, x}, scans ? 2 : 1, [&](GraphBuilder& b, auto& in) {
    Value* longer = b.op("Concat", {in[2], x}, {{"axis", 0}});
    return scans ? std::vector{in[1], longer, longer} : std::vector{in[1], longer};
  });
  return g.model();
}

TEST(Loop, CarriesAValueWhoseShapeChanges) {
  EXPECT_THAT(run_everywhere(growing_loop(false), {ramp({1, 2})})[0], Is(floats({0, 1, 0, 1, 0, 1}, {3, 2})));
  EXPECT_EQ(inferred_shape(growing_loop(false)), Shape({-1, 2}));
}

TEST(Loop, RejectsAScanOutputWhoseShapeChanges) {
  EXPECT_THAT(error_of([] { run_everywhere(growing_loop(true), {ramp({1, 2})}); }),
              HasSubstr("keep its type and shape"));
}

TEST(Loop, RejectsACarriedValueWhoseTypeChanges) {
  GraphBuilder g;
  add_loop(g, "Loop", {g.input<int64_t>({}), nullptr, g.floats({1})}, 1,
           [](GraphBuilder&, auto& in) { return std::vector{in[1], in[0]}; });
  EXPECT_THAT(error_of([&] { run_everywhere(g.model(), {Tensor::scalar<int64_t>(1)}); }), HasSubstr("keep its type"));
}

// Carries an empty optional of floats, which the body replaces by bytes.
Model loop_from_empty_optional(const ValueType& declared) {
  GraphBuilder g;
  Value* empty = g.op("Optional", {}, {{"type", ValueType::tensor(DataType::float32, {2})}});
  Node& loop = g.node("Loop", {g.input<int64_t>({}), nullptr, empty});
  add_body(g, loop, "body", 3, [&](GraphBuilder& b, auto& in) {
    in[2]->declared = declared;
    return std::vector{in[1], b.op("Optional", {b.constant(Tensor::of<std::int8_t>({1, 2}))})};
  });
  g.output(g.op("Neg", {g.op("Cast", {g.op("OptionalGetElement", {loop.output()})}, {{"to", 1}})}));
  return g.model();
}

TEST(Loop, TrustsOnlyADeclaredTypePastAnEmptyOptional) {
  const Tensor once = Tensor::scalar<int64_t>(1);
  EXPECT_THAT(run_everywhere(loop_from_empty_optional({}), {once})[0], Is(floats({-1, -2})));
  const Model declared = loop_from_empty_optional(ValueType::optional(ValueType::tensor(DataType::float32)));
  EXPECT_THAT(error_of([&] { run_everywhere(declared, {once}); }), HasSubstr("keep its type"));
}

std::string error_in_one_mebibyte(const Model& model, const Inputs& inputs) {
  return error_of([&] { Session(model, {.limits = {.memory = 1 << 20}}).run(inputs); });
}

TEST(Loop, StacksTextWithinTheMemoryLimit) {
  GraphBuilder g;
  Value* text = g.constant(Tensor::strings({std::string(10'000, 'a')}, {}));
  add_loop(g, "Loop", {g.input<int64_t>({}), nullptr}, 1,
           [&](GraphBuilder& b, auto& in) { return std::vector{in[1], b.op("Identity", {text})}; });
  EXPECT_THAT(run_everywhere(g.model(), {Tensor::scalar<int64_t>(2)})[0],
              Is(Tensor::strings({2, std::string(10'000, 'a')}, {2})));
  EXPECT_THAT(error_in_one_mebibyte(g.model(), {{"x0", Tensor::scalar<int64_t>(1000)}}), HasSubstr("memory limit"));
}

TEST(Loop, InfersADeepNestWithoutExponentialWork) {
  const std::function<Value*(GraphBuilder&, Value*, int)> nest = [&](GraphBuilder& g, Value* x, int depth) {
    if (depth == 0) return g.op("Concat", {x, x}, {{"axis", 0}});
    Node& loop = g.node("Loop", {g.scalar<int64_t>(1), nullptr, g.floats({1})});
    add_body(g, loop, "body", 3,
             [&](GraphBuilder& b, auto& in) { return std::vector{in[1], nest(b, in[2], depth - 1)}; });
    return loop.output();
  };
  GraphBuilder g;
  g.output(nest(g, nullptr, 30));
  EXPECT_THAT(run_everywhere(g.model(), {})[0], Is(floats({1, 1})));
}

TEST(Loop, RejectsABodyWithTooFewInputs) {
  GraphBuilder g;
  Node& loop = g.node("Loop", {g.input<int64_t>({}), nullptr, g.floats({1})});
  add_body(g, loop, "body", 2, [](GraphBuilder&, auto& in) { return in; });
  g.output(loop.output());
  EXPECT_THAT(error_of([&] { Session session(g.model()); }), HasSubstr("must have 3 inputs"));
}

std::vector<Value*> running_sum(GraphBuilder& body, const std::vector<Value*>& in) {
  Value* sum = body.op("Add", {in[0], in[1]});
  return {sum, body.op("Identity", {sum})};
}

TEST(Scan, FollowsAxesAndDirections) {
  GraphBuilder g;
  add_loop(g, "Scan", {g.floats({0, 0}), g.input<float>({2, 3})}, 2, running_sum,
           {{"num_scan_inputs", 1},
            {"scan_input_axes", {-1}},
            {"scan_input_directions", {1}},
            {"scan_output_axes", {1}},
            {"scan_output_directions", {1}}});
  EXPECT_THAT(run_everywhere(g.model(), {ramp({2, 3})}),
              ElementsAre(Is(floats({3, 12})), Is(floats({3, 3, 2, 12, 9, 5}, {2, 3}))));
  EXPECT_EQ(inferred_shape(g.model(), 1), Shape({2, 3}));
}

TEST(Scan, AtOpset8PadsShortSequencesWithZeros) {
  GraphBuilder g(8);
  add_loop(g, "Scan", {g.ints({3, 1}), g.floats({10, 20}), g.input<float>({2, 3})}, 2, running_sum,
           {{"num_scan_inputs", 1}});
  EXPECT_THAT(run_everywhere(g.model(), {ramp({2, 3})}),
              ElementsAre(Is(floats({13, 23})), Is(floats({10, 11, 13, 23, 0, 0}, {2, 3}))));
}

TEST(Scan, RejectsInputsOfDifferentLengths) {
  GraphBuilder g;
  add_loop(g, "Scan", {g.floats({0, 0}), g.input<float>({"n"})}, 2, running_sum, {{"num_scan_inputs", 2}});
  EXPECT_THAT(error_of([&] { run_everywhere(g.model(), {ramp({3})}); }), HasSubstr("lengths must be equal"));
}

TEST(Scan, RejectsANestOfBadOutputAxesWithoutExponentialWork) {
  const std::function<Value*(GraphBuilder&, int)> nest = [&](GraphBuilder& g, int depth) {
    Node& scan = g.node("Scan", {g.floats({1})}, {{"num_scan_inputs", 1}, {"scan_output_axes", Attribute::Ints{5}}});
    add_body(g, scan, "body", 1, [&](GraphBuilder& b, auto&) {
      if (depth > 1) nest(b, depth - 1);
      return std::vector{b.floats({1})};
    });
    return scan.output();
  };
  GraphBuilder g;
  g.output(nest(g, 30));
  EXPECT_THAT(error_of([&] { run_everywhere(g.model(), {}); }), HasSubstr("axis 5 is out of range"));
}

Value* join(GraphBuilder& g, Value* sequence) { return g.op("ConcatFromSequence", {sequence}, {{"axis", 0}}); }

TEST(Sequence, InsertsAndErasesFromEitherEnd) {
  GraphBuilder g;
  Value* sequence = g.op("SequenceInsert", {g.op("SequenceEmpty", {}), g.input<float>({2})});
  sequence = g.op("SequenceInsert", {sequence, g.floats({7}), g.scalar<int64_t>(-1)});
  sequence = g.op("SequenceInsert", {sequence, g.floats({8})});
  g.output(join(g, sequence));
  g.output(join(g, g.op("SequenceErase", {sequence, g.scalar<std::int32_t>(1)})));
  g.output(g.op("SequenceLength", {g.op("SequenceErase", {sequence})}));
  EXPECT_THAT(run_everywhere(g.model(), {ramp({2})}),
              ElementsAre(Is(floats({7, 0, 1, 8})), Is(floats({7, 8})), Is(Tensor::scalar<int64_t>(2))));
}

TEST(Sequence, RejectsAPositionPastItsEnd) {
  GraphBuilder g;
  g.output(g.op("SequenceAt", {g.op("SequenceConstruct", {g.floats({1})}), g.input<int64_t>({})}));
  EXPECT_THAT(error_of([&] { run_everywhere(g.model(), {Tensor::scalar<int64_t>(1)}); }), HasSubstr("out of range"));
}

TEST(SplitToSequence, SplitsAnInnerAxis) {
  GraphBuilder g;
  Value* x = g.input<float>({2, 3});
  Value* columns = g.op("SplitToSequence", {x}, {{"axis", 1}, {"keepdims", 0}});
  g.output(g.op("ConcatFromSequence", {columns}, {{"axis", 0}, {"new_axis", 1}}));
  g.output(g.op("SequenceAt", {g.op("SplitToSequence", {x, g.scalar<int64_t>(2)}, {{"axis", -1}}), g.scalar(-1)}));
  EXPECT_THAT(run_everywhere(g.model(), {ramp({2, 3})}),
              ElementsAre(Is(floats({0, 3, 1, 4, 2, 5}, {3, 2})), Is(floats({2, 5}, {2, 1}))));
}

TEST(SplitToSequence, RefusesMorePartsThanMemoryHolds) {
  GraphBuilder g;
  g.output(g.op("SequenceLength", {g.op("SplitToSequence", {g.input<float>({"n", 0})})}));
  EXPECT_THAT(error_of([&] { run_everywhere(g.model(), {floats({}, {int64_t{1} << 50, 0})}); }), HasSubstr("memory"));
}

TEST(SplitToSequence, RefusesMoreListedPartsThanMemoryHolds) {
  GraphBuilder g;
  g.output(g.op("SequenceLength", {g.op("SplitToSequence", {g.floats({}), g.input<int64_t>({"n"})})}));
  EXPECT_THAT(error_in_one_mebibyte(g.model(), {{"x0", Tensor::zeros(DataType::int64, {100'000})}}),
              HasSubstr("memory limit"));
}

TEST(SequenceMap, RefusesMoreResultsThanMemoryHolds) {
  GraphBuilder g;
  add_loop(g, "SequenceMap", {g.op("SplitToSequence", {g.input<float>({"n", 0})})}, 100,
           [](GraphBuilder&, auto& in) { return std::vector<Value*>(100, in[0]); });
  EXPECT_THAT(error_in_one_mebibyte(g.model(), {{"x0", floats({}, {1000, 0})}}), HasSubstr("memory limit"));
}

TEST(SequenceMap, PairsSequencesAndSharesTensors) {
  GraphBuilder g;
  Value* sequence = g.op("SequenceConstruct", {g.input<float>({2}), g.floats({5})});
  Node& map = g.node("SequenceMap", {sequence, sequence, g.floats({100})});
  add_body(g, map, "body", 3, [](GraphBuilder& b, auto& in) { return std::vector{b.op("Sum", in)}; });
  g.output(join(g, map.output()));
  EXPECT_THAT(run_everywhere(g.model(), {ramp({2})})[0], Is(floats({100, 102, 110})));
}

TEST(Optional, TellsWhetherItHoldsAValue) {
  GraphBuilder g;
  Value* full = g.op("Optional", {g.input<float>({2})});
  Value* empty = g.op("Optional", {}, {{"type", ValueType::tensor(DataType::float32)}});
  for (Value* optional : {full, empty}) g.output(g.op("OptionalHasElement", {optional}));
  g.output(g.op("OptionalGetElement", {full}));
  EXPECT_THAT(run_everywhere(g.model(), {ramp({2})}),
              ElementsAre(Is(Tensor::scalar(true)), Is(Tensor::scalar(false)), Is(ramp({2}))));
  g.output(g.op("OptionalGetElement", {empty}));
  EXPECT_THAT(error_of([&] { run_everywhere(g.model(), {ramp({2})}); }), HasSubstr("the optional is empty"));
}

}  // namespace
}  // namespace isonnx::test
