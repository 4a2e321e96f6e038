#include "passes/functions.hpp"
#include "tests/passes/structure/structure.hpp"

namespace isonnx::test {
namespace {

Node& choose(GraphBuilder& g, Value* condition, const std::function<Value*(GraphBuilder&, bool)>& make) {
  Node& choice = g.node("If", {condition});
  for (const bool taken : {true, false}) {
    GraphBuilder branch = g.subgraph(choice, taken ? "then_branch" : "else_branch");
    branch.output(make(branch, taken));
  }
  return choice;
}

Model plus_constant(const std::function<Value*(GraphBuilder&)>& make) {
  GraphBuilder g;
  g.output(g.op("Add", {g.input<float>({}), make(g)}));
  return g.model();
}

std::vector<std::string> operators_in_session(Model model, Level level) {
  run_passes(model, {builtin_pass("fold_constants")}, {.level = level, .for_session = true});
  return operators_of(model);
}

TEST(FoldConstants, ComputesAChain) {
  EXPECT_THAT(plus_constant([](auto& g) { return g.op("Exp", {g.op("Transpose", {g.constant(noise({40, 50}))})}); }),
              IsRewrittenBy("fold_constants", ElementsAre("Add")));
}

TEST(FoldConstants, LeavesWhatWouldBloatAFileButNotASession) {
  const Model model = plus_constant([](auto& g) { return g.op("Expand", {g.floats({1}), g.ints({1000})}); });
  EXPECT_THAT(model, IsLeftAloneBy("fold_constants", HasSubstr("4000 bytes would bloat")));
  EXPECT_THAT(operators_in_session(model, Level::exact), ElementsAre("Add"));
}

TEST(FoldConstants, NeverMakesAHugeTensor) {
  const Model model = plus_constant([](auto& g) { return g.op("ConstantOfShape", {g.ints({1 << 30, 1 << 30})}); });
  EXPECT_THAT(operators_in_session(model, Level::exact), ElementsAre("ConstantOfShape", "Add"));
}

TEST(FoldConstants, SpendsAtMostHalfOfASessionsMemory) {
  GraphBuilder g;
  Value* weights = g.constant(noise({1000}));
  for (int i = 0; i < 10; ++i) g.output(g.op("Add", {weights, g.scalar(static_cast<float>(i))}));
  Model model = g.model();
  run_passes(model, {builtin_pass("fold_constants")}, {.for_session = true, .limits = {.memory = 16'000}});
  EXPECT_EQ(operators_of(model).size(), 8U);
}

TEST(FoldConstants, CountsTheTextOfStrings) {
  GraphBuilder g;
  g.output(g.op("Expand", {g.constant(Tensor::strings({std::string(1000, 'a')}, {1})), g.ints({10})}));
  EXPECT_THAT(g.model(), IsLeftAloneBy("fold_constants", HasSubstr("bloat")));
}

TEST(FoldConstants, LeavesWorkOutOfProportionToItsTensors) {
  GraphBuilder window;
  window.output(window.op("LRN", {window.constant(noise({1, 30'000, 1, 1}))}, {{"size", 30'000}}));
  EXPECT_THAT(window.model(), IsLeftAloneBy("fold_constants", HasSubstr("too long")));
}

TEST(FoldConstants, StopsAtTheLimitOnRank) {
  GraphBuilder g;
  Value* value = g.constant(Tensor::zeros(DataType::int64, {1, 1}));
  for (int i = 0; i < 10; ++i) value = g.op("Gather", {value, value});
  EXPECT_THAT(operators_in_session(negated(g, value), Level::exact), ::testing::SizeIs(7));
}

TEST(FoldConstants, DoesNotCopyWeightsThatStayInUse) {
  GraphBuilder g;
  Value* weights = g.constant(noise({40, 40}));
  g.output(g.op("MatMul", {g.op("MatMul", {g.input<float>({1, 40}), weights}), g.op("Transpose", {weights})}));
  EXPECT_THAT(g.model(), IsLeftAloneBy("fold_constants", HasSubstr("bloat")));
}

TEST(FoldConstants, CutsWeightsIntoTheirParts) {
  const Model model = plus_constant([](auto& g) {
    Value* weights = g.constant(noise({2000}));
    return concat(g, {slice(g, weights, 0, 1000, 2000), slice(g, weights, 0, 0, 1000)});
  });
  EXPECT_THAT(model, IsRewrittenBy("fold_constants", ElementsAre("Add")));
}

TEST(FoldConstants, DequantizesWeightsOnlyForAnExactSession) {
  const Model model = plus_constant([](auto& g) {
    return g.op("Neg", {g.op("DequantizeLinear", {g.constant(Tensor::of<std::int8_t>({1, 2})), g.scalar(0.5F)})});
  });
  EXPECT_THAT(model, IsLeftAloneBy({"fold_constants", "simplify_shape_arithmetic"}, HasSubstr("stay quantized")));
  EXPECT_THAT(operators_in_session(model, Level::exact), ElementsAre("Add"));
  EXPECT_THAT(operators_in_session(model, Level::relaxed), ElementsAre("DequantizeLinear", "Neg", "Add"));
}

TEST(FoldConstants, LeavesRandomDrawsAndFailures) {
  EXPECT_THAT(plus_constant([](auto& g) { return g.op("RandomUniformLike", {g.floats({1})}); }),
              IsLeftAloneBy("fold_constants", HasSubstr("new numbers")));
  EXPECT_THAT(plus_constant([](auto& g) { return g.op("Gather", {g.floats({1}), g.ints({5})}); }),
              IsLeftAloneBy("fold_constants", HasSubstr("it fails")));
}

TEST(FoldConstants, DoesNotTakeADefaultForAConstant) {
  GraphBuilder g;
  Value* gain = g.input<float>({1});
  gain->initializer = floats({2});
  EXPECT_THAT(negated(g, gain), IsLeftAloneBy(passes::default_pipeline()));
}

TEST(ExtractConstantToInitializer, NeedsIrVersionFour) {
  Model model = plus_constant([](auto& g) { return g.op("Constant", {}, {{"value", floats({1})}}); });
  model.ir_version = 3;
  EXPECT_THAT(model, IsLeftAloneBy("extract_constant_to_initializer", HasSubstr("IR version")));
  model.ir_version = 4;
  optimize(model, {.passes = {"extract_constant_to_initializer"}});
  EXPECT_THAT(operators_of(model), ElementsAre("Add"));
}

TEST(DeadCode, GoesFromSubgraphsToo) {
  GraphBuilder g;
  Value* x = g.input<float>({2});
  g.floats({7});
  g.op("Exp", {g.op("Abs", {x})});
  const Node& choice = choose(g, g.input<bool>({}), [&](GraphBuilder& branch, bool) {
    branch.floats({8});
    branch.op("Exp", {x});
    return branch.op("Neg", {x});
  });
  g.output(choice.output());
  Model model = g.model();
  EXPECT_THAT(model, IsRewrittenBy("eliminate_deadend", ElementsAre("If", "Neg", "Neg")));
  optimize(model, {.passes = {"eliminate_unused_initializer"}});
  EXPECT_TRUE(model.graph->initializers().empty());
  EXPECT_TRUE(model.graph->nodes().back().subgraph("else_branch")->initializers().empty());
}

TEST(EliminateIdentity, HandsTheOutputsNameToItsSource) {
  GraphBuilder g;
  g.output(g.op("Identity", {g.op("Neg", {g.op("Identity", {g.input<float>({2})})})}), "result");
  Model model = g.model();
  optimize(model, {.passes = {"eliminate_identity"}});
  EXPECT_THAT(operators_of(model), ElementsAre("Neg"));
  EXPECT_EQ(model.graph->outputs()[0]->name, "result");
}

TEST(EliminateIdentity, StaysBetweenAnInputAndAnOutput) {
  GraphBuilder g;
  g.output(g.op("Identity", {g.input<float>({2})}));
  EXPECT_THAT(g.model(), IsLeftAloneBy("eliminate_identity", HasSubstr("name of its own")));
}

TEST(EliminateIfWithConstCond, NeedsAConditionThatShapesSettle) {
  for (const int64_t axis : {1, 0}) {
    GraphBuilder g;
    Value* x = g.input<float>({"n", 3});
    Value* condition = g.op("Equal", {g.op("Gather", {g.op("Shape", {x}), g.scalar(axis)}), g.scalar<int64_t>(1)});
    const Node& choice = choose(g, condition, [&](GraphBuilder& branch, bool taken) {
      return branch.op(taken ? "Sub" : "Mul", {x, branch.floats({1, 2, 3})});
    });
    g.output(choice.output());
    EXPECT_THAT(g.model(), axis == 1 ? IsRewrittenBy("eliminate_if_with_const_cond", ElementsAre("Mul"))
                                     : IsLeftAloneBy("eliminate_if_with_const_cond"));
  }
}

TEST(EliminateCommonSubexpression, MergesWholeChainsWithEqualConstants) {
  GraphBuilder g;
  Value* x = g.input<float>({2});
  Value* first = g.op("Exp", {g.op("Add", {x, g.floats({1})})});
  g.output(g.op("Sub", {first, g.op("Exp", {g.op("Add", {g.floats({1}), x})})}));
  EXPECT_THAT(g.model(), IsRewrittenBy("eliminate_common_subexpression", ElementsAre("Add", "Exp", "Sub")));
}

TEST(EliminateCommonSubexpression, ReachesOutOfSubgraphs) {
  GraphBuilder g;
  Value* x = g.input<float>({2});
  g.output(g.op("Abs", {x}));
  const auto make = [&](GraphBuilder& branch, bool) { return branch.op("Neg", {branch.op("Abs", {x})}); };
  g.output(choose(g, g.input<bool>({}), make).output());
  EXPECT_THAT(g.model(), IsRewrittenBy("eliminate_common_subexpression", ElementsAre("Abs", "If", "Neg", "Neg")));
}

TEST(EliminateCommonSubexpression, TellsNearTwinsApart) {
  GraphBuilder g;
  g.import_domain("example");
  Value* x = g.input<float>({2});
  Value* bound = g.scalar(1.0F);
  for (Value* value :
       {g.op("Clip", {x, bound}), g.op("Clip", {x, nullptr, bound}), g.op("Sub", {x, bound}), g.op("Sub", {bound, x}),
        g.op("Add", {x, g.scalar(0.0F)}), g.op("Add", {x, g.scalar(-0.0F)}), g.op("Elu", {x}, {{"alpha", 1.0}}),
        g.op("Elu", {x}, {{"alpha", 2.0}}), g.op("example.Opaque", {x}), g.op("example.Opaque", {x}),
        g.op("RandomUniformLike", {x}), g.op("RandomUniformLike", {x})})
    g.output(value);
  EXPECT_THAT(g.model(), IsLeftAloneBy("eliminate_common_subexpression", HasSubstr("draws other numbers")));
}

GraphBuilder with_functions(int opset = 21) {
  GraphBuilder g(opset);
  g.import_domain("local");
  return g;
}

Function function_of(const char* name, const GraphBuilder& body, Attributes defaults = {}) {
  Model model = body.model();
  return {.domain = "local",
          .name = name,
          .opsets = model.opsets,
          .attribute_defaults = std::move(defaults),
          .body = std::move(model.graph)};
}

Model calling(const char* name, const std::vector<Function>& functions, const Attributes& attributes = {}) {
  GraphBuilder g = with_functions();
  g.output(g.op(std::string("local.") + name, {g.input<float>({2})}, attributes));
  Model model = g.model();
  model.functions = functions;
  return model;
}

// Outer hands its attribute on to Scale, which has a default for it and an input that Outer omits.
std::vector<Function> nested_functions(int opset = 21) {
  GraphBuilder scale = with_functions(opset);
  Value* x = scale.input(ValueType());
  Value* clipped = scale.op("Clip", {x, scale.input(ValueType())});
  scale.output(scale.op("Mul", {clipped, scale.op("Constant", {}, {{"value_float", AttributeReference{"by", 1}}})}));
  GraphBuilder outer = with_functions();
  outer.output(outer.op("local.Scale", {outer.input(ValueType())}, {{"by", AttributeReference{"factor", 1}}}));
  return {function_of("Outer", outer), function_of("Scale", scale, {{"by", 10.0}})};
}

TEST(InlineFunctions, BindsAttributesAndFallsBackOnDefaults) {
  const Tensor x = floats({1, -2});
  EXPECT_THAT(run_everywhere(calling("Outer", nested_functions(), {{"factor", 3.0}}), {x})[0], Is(floats({3, -6})));
  EXPECT_THAT(run_everywhere(calling("Outer", nested_functions()), {x})[0], Is(floats({10, -20})));
}

TEST(InlineFunctions, KeepsTheOutputsNameAndDropsTheFunctions) {
  Model model = calling("Outer", nested_functions());
  EXPECT_THAT(model, IsRewrittenBy({"inline_functions", "eliminate_identity"}, ElementsAre("Clip", "Mul")));
  optimize(model);
  EXPECT_TRUE(model.functions.empty());
  EXPECT_EQ(model.graph->outputs()[0]->name, "y0");
}

TEST(InlineFunctions, RunsButDoesNotSaveABodyOfAnotherOpset) {
  const Model model = calling("Outer", nested_functions(18));
  EXPECT_THAT(model, IsLeftAloneBy("inline_functions", HasSubstr("opset 18")));
  EXPECT_THAT(run_everywhere(model, {floats({1, -2})})[0], Is(floats({10, -20})));
}

TEST(InlineFunctions, LeavesRewrittenNodesInTheOpsetOfTheirBody) {
  GraphBuilder body(11);
  Value* x = body.input(ValueType());
  Value* largest = body.op("ReduceMax", {x}, {{"axes", Shape{1}}, {"keepdims", 0}});
  body.output(body.op("Unsqueeze", {largest}, {{"axes", Shape{1}}}));
  body.output(body.op("Log", {body.op("Softmax", {x}, {{"axis", 0}})}));
  GraphBuilder g = with_functions();
  for (Value* output : g.node("local.Old", {g.input<float>({2, 2})}, {}, 2).outputs()) g.output(output);
  Model model = g.model();
  model.functions = {function_of("Old", body)};
  const Tensor numbers = floats({1, 2, 3, 4}, {2, 2});
  const std::vector<Tensor> expected = run_everywhere(model, {numbers});
  EXPECT_THAT(expected[0], Is(floats({2, 4}, {2, 1})));
  const Outputs relaxed = Session(model, {.level = Level::relaxed}).run({{"x0", numbers}});
  EXPECT_NEAR(relaxed[1].data<float>()[0], expected[1].data<float>()[0], 1e-5);
}

TEST(InlineFunctions, RefusesCallsThatMultiplyAGraphArgument) {
  GraphBuilder last;
  last.output(last.op("Neg", {last.input(ValueType())}));
  std::vector<Function> functions = {function_of("F0", last)};
  for (int level = 1; level <= 8; ++level) {
    GraphBuilder body = with_functions();
    Value* x = body.input(ValueType());
    Node& call = body.node(join_text("local.F", level - 1), {x});
    GraphBuilder argument = body.subgraph(call, "g");
    argument.output(
        argument.op("local.F0", {x}, {{"a", AttributeReference{"g", 5}}, {"b", AttributeReference{"g", 5}}}));
    body.output(call.output());
    functions.push_back(function_of(join_text("F", level).c_str(), body));
  }
  Model model = calling("F8", functions);
  EXPECT_THAT(error_of([&] { passes::inline_functions(model, {.nodes = 100}); }), HasSubstr("passed to functions"));
}

TEST(InlineFunctions, GivesEachCallItsOwnRandomDraws) {
  GraphBuilder draw = with_functions();
  draw.output(draw.op("RandomUniformLike", {draw.input(ValueType())}));
  GraphBuilder gap = with_functions();
  Value* x = gap.input(ValueType());
  gap.output(gap.op("Sub", {gap.op("local.Draw", {x}), gap.op("local.Draw", {x})}));
  const Model model = calling("Gap", {function_of("Draw", draw), function_of("Gap", gap)});
  EXPECT_THAT(run_everywhere(model, {floats({0, 0})})[0], ::testing::Not(Is(floats({0, 0}))));
  EXPECT_THAT(model,
              IsRewrittenBy(passes::default_pipeline(), ElementsAre("RandomUniformLike", "RandomUniformLike", "Sub")));
}

TEST(InlineFunctions, RefusesRecursionAndTooManyNodes) {
  GraphBuilder again = with_functions();
  again.output(again.op("local.Again", {again.input(ValueType())}));
  Model endless = calling("Again", {function_of("Again", again)});
  EXPECT_THAT(error_of([&] { optimize(endless); }), HasSubstr("recursive"));
  Model large = calling("Outer", nested_functions());
  EXPECT_THAT(error_of([&] { passes::inline_functions(large, {.nodes = 2}); }), HasSubstr("limit of 2"));
}

TEST(InlineFunctions, LeavesACallThatOmitsWhatTheBodyNeeds) {
  GraphBuilder body;
  Value* x = body.input(ValueType());
  body.output(body.op("Mul", {x, body.input(ValueType())}));
  const Model model = calling("Product", {function_of("Product", body)});
  EXPECT_THAT(model, IsLeftAloneBy("inline_functions", HasSubstr("input 1 may not be omitted")));
  EXPECT_THAT(error_of([&] { static_cast<void>(Session(model)); }), HasSubstr("input 1 may not be omitted"));
}

TEST(Optimize, DoesNotTakeANodeForAnOperatorOfALaterOpset) {
  GraphBuilder g(13);
  g.output(g.op("CastLike", {g.input<float>({2})}));
  EXPECT_THAT(g.model(), IsLeftAloneBy("replace_castlike_with_cast", HasSubstr("is not defined at opset 13")));
}

TEST(Optimize, DoesNotTakeAFunctionForTheOperatorOfItsName) {
  GraphBuilder body;
  body.output(body.op("Neg", {body.input(ValueType())}));
  Model model = plus_constant([](auto& g) { return g.op("Relu", {g.floats({2})}); });
  model.functions = {function_of("Relu", body)};
  model.functions[0].domain = "";
  EXPECT_THAT(model, IsLeftAloneBy("fold_constants", HasSubstr("takes the place of the operator")));
  EXPECT_THAT(run_everywhere(model, {Tensor::scalar(0.0F)})[0], Is(floats({-2})));
}

TEST(Optimize, LeavesAnInvalidNodeInABranchForTheRunToJudge) {
  GraphBuilder g;
  Value* x = g.input<float>({2});
  const auto make = [&](GraphBuilder& branch, bool taken) { return slice(branch, x, taken ? 5 : 0, 0, 1); };
  g.output(choose(g, g.input<bool>({}), make).output());
  EXPECT_THAT(g.model(), IsLeftAloneBy("eliminate_nop_slice", HasSubstr("fails if it runs")));
}

TEST(Optimize, DoesNotWalkALongChainOnceForEachReader) {
  GraphBuilder g;
  Value* squeezed = g.input(ValueType());
  Value* padded = g.input<float>({1, 1, 2});
  for (int i = 0; i < 40; ++i) {
    squeezed = g.op("Squeeze", {squeezed});
    padded = g.op("Pad", {padded, g.ints({0, 0, 1, 0, 0, 0})});
  }
  for (int i = 1; i <= 2; ++i) {
    g.output(g.op("Reshape", {squeezed, g.ints({-1, i})}));
    g.output(g.op("Conv", {padded, g.constant(noise({1, 1, i}))}));
  }
  EXPECT_THAT(g.model(), IsLeftAloneBy("fuse_consecutive_reshapes", HasSubstr("is long")));
  EXPECT_THAT(g.model(), IsLeftAloneBy("fuse_pad_into_conv", HasSubstr("is long")));
}

TEST(Optimize, CorrectsAHintThatContradictsTheGraph) {
  GraphBuilder g;
  Value* inner = g.op("Abs", {g.op("Identity", {g.input<float>({2})})});
  inner->declared = ValueType::tensor(DataType::float32, {5});
  Model model = negated(g, inner);
  optimize(model);
  EXPECT_EQ(to_string(model.graph->nodes().front().output()->declared), "float32[2]");
}

TEST(Optimize, KeepsTheShapeThatALoopGivesAfterNoIteration) {
  GraphBuilder g;
  Value* x = g.input<float>({"n"});
  Node& loop = g.node("Loop", {g.scalar<int64_t>(0), g.scalar(true)});
  GraphBuilder body = g.subgraph(loop, "body");
  body.input<int64_t>({});
  body.output(body.op("Identity", {body.input<bool>({})}));
  body.output(body.op("Neg", {body.op("Split", {x, body.ints({4})})}));
  g.output(loop.output());
  EXPECT_THAT(g.model(), testing::IsRewrittenBy("eliminate_nop_split", ElementsAre("Loop", "Identity", "Neg")));
}

TEST(Optimize, SaysWhyANamedPassDoesNothing) {
  GraphBuilder g;
  Model model = negated(g, g.input<float>({2}));
  for (const std::string name : {"lift_lexical_references", "split_init", "split_predict"})
    EXPECT_THAT(error_of([&] { optimize(model, {.passes = {name}}); }), HasSubstr("'" + name + "' is not supported"));
  for (const Pass& pass : builtin_passes()) {
    if (pass.level != Level::relaxed) continue;
    const Report report = optimize(model, {.passes = {pass.name}});
    ASSERT_EQ(report.declined.size(), 1U);
    EXPECT_TRUE(report.declined[0].needs_relaxed);
  }
}

TEST(Optimize, KnowsEveryPassOfOnnxoptimizerByName) {
  for (const char* name : {"adjust_add",
                           "adjust_slice_and_matmul",
                           "eliminate_common_subexpression",
                           "eliminate_consecutive_idempotent_ops",
                           "eliminate_deadend",
                           "eliminate_duplicate_initializer",
                           "eliminate_identity",
                           "eliminate_if_with_const_cond",
                           "eliminate_nop_cast",
                           "eliminate_nop_concat",
                           "eliminate_nop_dropout",
                           "eliminate_nop_expand",
                           "eliminate_nop_flatten",
                           "eliminate_nop_monotone_argmax",
                           "eliminate_nop_pad",
                           "eliminate_nop_reshape",
                           "eliminate_nop_split",
                           "eliminate_nop_transpose",
                           "eliminate_nop_with_unit",
                           "eliminate_shape_gather",
                           "eliminate_shape_op",
                           "eliminate_slice_after_shape",
                           "eliminate_unused_initializer",
                           "extract_constant_to_initializer",
                           "fuse_add_bias_into_conv",
                           "fuse_bn_into_conv",
                           "fuse_concat_into_reshape",
                           "fuse_consecutive_concats",
                           "fuse_consecutive_log_softmax",
                           "fuse_consecutive_reduce_unsqueeze",
                           "fuse_consecutive_slices",
                           "fuse_consecutive_squeezes",
                           "fuse_consecutive_transposes",
                           "fuse_consecutive_unsqueezes",
                           "fuse_matmul_add_bias_into_gemm",
                           "fuse_pad_into_conv",
                           "fuse_pad_into_pool",
                           "fuse_qkv",
                           "fuse_transpose_into_gemm",
                           "nop",
                           "rename_input_output",
                           "replace_einsum_with_matmul",
                           "rewrite_input_dtype",
                           "rewrite_where",
                           "set_unique_name_for_nodes"})
    EXPECT_EQ(builtin_pass(name).name, name);
}

TEST(SetUniqueNameForNodes, KeepsTheFirstOfEachName) {
  GraphBuilder g;
  Value* value = g.input<float>({2});
  for (const char* name : {"", "Neg_0", "Neg_0"}) {
    value = g.op("Neg", {value});
    value->producer()->name = name;
  }
  g.output(value);
  Model model = g.model();
  optimize(model, {.passes = {"set_unique_name_for_nodes"}});
  std::vector<std::string> names;
  for (const Node& node : model.graph->nodes()) names.push_back(node.name);
  EXPECT_THAT(names, ElementsAre("Neg_1", "Neg_0", "Neg_2"));
}

}  // namespace
}  // namespace isonnx::test
