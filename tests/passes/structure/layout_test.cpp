#include "tests/passes/structure/structure.hpp"

namespace isonnx::test {
namespace {

Model applying(const char* op_type, std::initializer_list<DeclaredDim> shape, const std::vector<int64_t>& list) {
  GraphBuilder g;
  return negated(g, g.op(op_type, {g.input<float>(shape), g.ints(list)}));
}

Value* transposed(GraphBuilder& g, Value* input, const Shape& perm) {
  return g.op("Transpose", {input}, {{"perm", perm}});
}

TEST(EliminateNopReshape, NeedsTheShapeToStay) {
  EXPECT_THAT(applying("Reshape", {"n", 3}, {-1, 3}), IsRewrittenBy("eliminate_nop_reshape", ElementsAre("Neg")));
  EXPECT_THAT(applying("Reshape", {"n", "m"}, {-1, 3}), IsLeftAloneBy("eliminate_nop_reshape"));
}

TEST(EliminateNopReshape, RemovesAReshapeToItsOwnShapeOfUnknownRank) {
  GraphBuilder g;
  Value* x = g.op("Squeeze", {g.input<float>({"n", 2})});
  EXPECT_THAT(negated(g, g.op("Reshape", {x, g.op("Shape", {x})})),
              IsRewrittenBy("eliminate_nop_reshape", ElementsAre("Squeeze", "Neg")));
}

TEST(EliminateNopFlatten, RemovesOnlyThatOfAMatrixBetweenItsAxes) {
  for (const int axis : {0, 1}) {
    GraphBuilder g;
    const Model model = negated(g, g.op("Flatten", {g.input<float>({"n", 3})}, {{"axis", axis}}));
    EXPECT_THAT(model, axis == 1 ? IsRewrittenBy("eliminate_nop_flatten", ElementsAre("Neg"))
                                 : IsLeftAloneBy("eliminate_nop_flatten"));
  }
}

TEST(EliminateNopExpand, KeepsWhatMayBroadcast) {
  EXPECT_THAT(applying("Expand", {"n", 3}, {1, 3}), IsRewrittenBy("eliminate_nop_expand", ElementsAre("Neg")));
  EXPECT_THAT(applying("Tile", {"n", 3}, {1, 1}), IsRewrittenBy("eliminate_nop_expand", ElementsAre("Neg")));
  EXPECT_THAT(applying("Expand", {"n", 3}, {2, 3}), IsLeftAloneBy("eliminate_nop_expand"));
  EXPECT_THAT(applying("Expand", {3}, {1, 3}), IsLeftAloneBy("eliminate_nop_expand"));
}

TEST(EliminateNopGather, NeedsTheIndicesInOrder) {
  EXPECT_THAT(applying("Gather", {3}, {0, 1, 2}), IsRewrittenBy("eliminate_nop_gather", ElementsAre("Neg")));
  EXPECT_THAT(applying("Gather", {3}, {0, 2, 1}), IsLeftAloneBy("eliminate_nop_gather"));
  EXPECT_THAT(applying("Gather", {"n"}, {0, 1, 2}), IsLeftAloneBy("eliminate_nop_gather"));
}

TEST(EliminateNopTranspose, KeepsThatOfASquare) {
  GraphBuilder ones;
  EXPECT_THAT(negated(ones, transposed(ones, ones.input<float>({1, "n", 1}), {2, 1, 0})),
              IsRewrittenBy("eliminate_nop_transpose", ElementsAre("Neg")));
  GraphBuilder square;
  EXPECT_THAT(negated(square, transposed(square, square.input<float>({3, 3}), {1, 0})),
              IsLeftAloneBy("eliminate_nop_transpose"));
}

TEST(EliminateNopSlice, NeedsEveryElementInOrder) {
  const auto sliced = [](std::initializer_list<DeclaredDim> shape, int64_t start, int64_t end, int64_t step) {
    GraphBuilder g;
    return negated(g, slice(g, g.input<float>(shape), 0, start, end, step));
  };
  EXPECT_THAT(sliced({"n"}, 0, INT64_MAX, 1), IsRewrittenBy("eliminate_nop_slice", ElementsAre("Neg")));
  EXPECT_THAT(sliced({4}, -4, 9, 1), IsRewrittenBy("eliminate_nop_slice", ElementsAre("Neg")));
  EXPECT_THAT(sliced({4}, -1, INT64_MIN, -1), IsLeftAloneBy("eliminate_nop_slice"));
  EXPECT_THAT(sliced({"n"}, 0, INT32_MAX, 1), IsLeftAloneBy("eliminate_nop_slice"));
  EXPECT_THAT(sliced({"n", 1 << 16}, 0, INT32_MAX, 1), IsRewrittenBy("eliminate_nop_slice", ElementsAre("Neg")));
}

TEST(EliminateNopSplit, NeedsAPartThatIsTheWhole) {
  for (const int64_t first : {0, 1}) {
    GraphBuilder g;
    const Model model = negated(g, g.node("Split", {g.input<float>({4}), g.ints({first, 4 - first})}, {}, 2).output(1));
    EXPECT_THAT(model, first == 0 ? IsRewrittenBy("eliminate_nop_split", ElementsAre("Neg"))
                                  : IsLeftAloneBy("eliminate_nop_split"));
  }
}

TEST(EliminateNopConcat, DropsEmptyInputs) {
  GraphBuilder g;
  EXPECT_THAT(negated(g, concat(g, {g.floats({}), g.input<float>({"n"})})),
              IsRewrittenBy("eliminate_nop_concat", ElementsAre("Neg")));
}

TEST(EliminateNopConcat, UndoesASplitOnlyAlongItsAxis) {
  for (const int axis : {-2, 1}) {
    GraphBuilder g;
    const Node& split = g.node("Split", {g.input<float>({4, 2})}, {{"num_outputs", 2}}, 2);
    EXPECT_THAT(
        negated(g, concat(g, split.outputs(), axis)),
        axis == -2 ? IsRewrittenBy("eliminate_nop_concat", ElementsAre("Neg")) : IsLeftAloneBy("eliminate_nop_concat"));
  }
}

TEST(FuseConsecutiveConcats, FlattensATreeAlongOneAxis) {
  GraphBuilder g;
  Value* x = g.input<float>({2, 2});
  Value* y = g.input<float>({2, 2});
  EXPECT_THAT(negated(g, concat(g, {x, concat(g, {concat(g, {y, x}, -1), y}, 1)}, 1)),
              IsRewrittenBy("fuse_consecutive_concats", ElementsAre("Concat", "Neg")));
}

TEST(FuseConsecutiveConcats, KeepsDifferentAxesApart) {
  GraphBuilder g;
  Value* x = g.input<float>({2, 2});
  EXPECT_THAT(negated(g, concat(g, {concat(g, {x, x}, 0), g.input<float>({4, 1})}, 1)),
              IsLeftAloneBy("fuse_consecutive_concats"));
}

TEST(FuseConsecutiveTransposes, ComposesInOrder) {
  GraphBuilder g;
  EXPECT_THAT(negated(g, g.op("Transpose", {transposed(g, g.input<float>({2, 3, 4}), {1, 2, 0})})),
              IsRewrittenBy("fuse_consecutive_transposes", ElementsAre("Transpose", "Neg")));
}

TEST(FuseConsecutiveTransposes, RemovesAPairThatCancels) {
  GraphBuilder g;
  EXPECT_THAT(negated(g, transposed(g, transposed(g, g.input<float>({2, 3, 4}), {1, 2, 0}), {2, 0, 1})),
              IsRewrittenBy("fuse_consecutive_transposes", ElementsAre("Neg")));
}

TEST(FuseConsecutiveSqueezes, CountsEachAxisAtItsOwnRank) {
  GraphBuilder g(11);
  Value* first = g.op("Squeeze", {g.input<float>({1, 2, 1, 3, 1, 1})}, {{"axes", {-1, 0}}});
  EXPECT_THAT(negated(g, g.op("Squeeze", {first}, {{"axes", {1}}})),
              IsRewrittenBy("fuse_consecutive_squeezes", ElementsAre("Squeeze", "Neg")));
}

TEST(FuseConsecutiveUnsqueezes, CountsEachAxisAtItsOwnRank) {
  GraphBuilder g;
  Value* first = g.op("Unsqueeze", {g.input<float>({2, 3}), g.ints({-1, 0})});
  EXPECT_THAT(negated(g, g.op("Unsqueeze", {first, g.ints({-3, 0})})),
              IsRewrittenBy("fuse_consecutive_unsqueezes", ElementsAre("Unsqueeze", "Neg")));
}

TEST(FuseConsecutiveSqueezes, NeedsARankForNegativeAxes) {
  for (const std::string op_type : {"Squeeze", "Unsqueeze"}) {
    GraphBuilder g;
    Value* first = g.op(op_type, {g.input(ValueType::tensor(DataType::float32)), g.ints({-1})});
    EXPECT_THAT(
        negated(g, g.op(op_type, {first, g.ints({0})})),
        IsLeftAloneBy({"fuse_consecutive_squeezes", "fuse_consecutive_unsqueezes"}, HasSubstr("not both known")));
  }
}

TEST(FuseConsecutiveReshapes, ResolvesAZeroThatCopiesFromTheMiddle) {
  GraphBuilder g;
  Value* first = g.op("Reshape", {g.input<float>({2, 6}), g.ints({4, 3})});
  EXPECT_THAT(negated(g, g.op("Reshape", {first, g.ints({0, -1, 1})})),
              IsRewrittenBy("fuse_consecutive_reshapes", ElementsAre("Reshape", "Neg")));
}

TEST(FuseConsecutiveReshapes, DeclinesWhereTwoSizesWouldMove) {
  GraphBuilder g;
  Value* first = g.op("Unsqueeze", {g.input<float>({"n", "m", 4}), g.ints({0})});
  EXPECT_THAT(negated(g, g.op("Reshape", {first, g.ints({0, 0, 0, 2, 2})})),
              IsLeftAloneBy("fuse_consecutive_reshapes", HasSubstr("depends on")));
}

Model merged_and_transposed(const std::vector<int64_t>& last) {
  GraphBuilder g;
  Value* merged = g.op("Reshape", {g.input<float>({"n", 2, 3, 4}), g.ints({-1, 3, 4})});
  return negated(g, g.op("Reshape", {transposed(g, merged, {2, 0, 1}), g.ints(last)}));
}

TEST(FuseReshapesAroundTranspose, NeedsALastReshapeThatOnlySplits) {
  const char* pass = "fuse_reshapes_around_transpose";
  EXPECT_THAT(merged_and_transposed({4, -1, 2, 3}), IsRewrittenBy(pass, ElementsAre("Transpose", "Neg")));
  EXPECT_THAT(merged_and_transposed({2, 2, -1, 3}), IsRewrittenBy(pass, ElementsAre("Reshape", "Transpose", "Neg")));
  EXPECT_THAT(merged_and_transposed({-1, 3}), IsLeftAloneBy(pass));
}

Model flattened_gemm(const Tensor& bias, const Attributes& attributes) {
  GraphBuilder g;
  Value* rows = g.op("Reshape", {g.input<float>({2, 3, 4}), g.ints({-1, 4})});
  Value* gemm = g.op("Gemm", {rows, g.constant(noise({4, 5})), g.constant(bias)}, attributes);
  return negated(g, g.op("Reshape", {gemm, g.ints({2, 3, 5})}));
}

TEST(FuseReshapesAroundGemm, NeedsAPlainGemm) {
  const char* pass = "fuse_reshapes_around_gemm";
  EXPECT_THAT(flattened_gemm(noise({5}), {}), IsRewrittenBy(pass, ElementsAre("MatMul", "Add", "Neg")));
  EXPECT_THAT(flattened_gemm(noise({5}), {{"alpha", 0.3}}), IsLeftAloneBy(pass, HasSubstr("scales")));
  EXPECT_THAT(flattened_gemm(noise({6, 1}), {}), IsLeftAloneBy(pass, HasSubstr("from row to row")));
}

Model sliced_twice(const DeclaredDim& size, const Shape& first, const Shape& second) {
  GraphBuilder g;
  Value* part = slice(g, g.input<float>({size}), 0, first[0], first[1], first[2]);
  g.output(slice(g, part, -1, second[0], second[1], second[2]));
  return g.model();
}

TEST(FuseConsecutiveSlices, ComposesAnyCutsOfAKnownSize) {
  const std::vector<Shape> cuts = {{1, 8, 2},   {-2, INT64_MIN, -1}, {7, 0, -3},
                                   {-5, -1, 1}, {3, 3, 1},           {0, 9, INT64_MAX}};
  for (const Shape& first : cuts)
    for (const Shape& second : cuts)
      EXPECT_THAT(sliced_twice(10, first, second), IsRewrittenBy("fuse_consecutive_slices", ElementsAre("Slice")));
}

TEST(FuseConsecutiveSlices, ComposesOnlyForwardCutsOfAnUnknownSize) {
  EXPECT_THAT(sliced_twice("n", {1, INT64_MAX, 2}, {1, INT64_MAX, 1}),
              IsRewrittenBy("fuse_consecutive_slices", ElementsAre("Slice")));
  EXPECT_THAT(sliced_twice("n", {1, 4, 1}, {0, 2, 1}), IsRewrittenBy("fuse_consecutive_slices", ElementsAre("Slice")));
  EXPECT_THAT(sliced_twice("n", {1, 9, 1}, {0, -1, 1}),
              IsLeftAloneBy("fuse_consecutive_slices", HasSubstr("from the end")));
}

TEST(FuseSlicesIntoSplit, NeedsEachPositionOnce) {
  for (const int64_t middle : {2, 1, 3}) {
    GraphBuilder g(12);
    Value* x = g.input<float>({"n", 5});
    g.output(g.op("Gather", {x, g.ints({-1})}, {{"axis", 1}}));
    g.output(slice(g, x, -1, middle, 4));
    g.output(slice(g, x, 1, 0, 2));
    EXPECT_THAT(g.model(), middle == 2 ? IsRewrittenBy("fuse_slices_into_split", ElementsAre("Split"))
                                       : IsLeftAloneBy("fuse_slices_into_split"));
  }
}

TEST(EliminateSequences, ReadsListedTensorsDirectly) {
  GraphBuilder g;
  Value* list = g.op("SequenceInsert", {g.op("SequenceEmpty", {}), g.input<float>({2})});
  list = g.op("SequenceInsert", {list, g.input<float>({3}), g.scalar<int64_t>(-1)});
  g.output(g.op("Neg", {g.op("SequenceAt", {list, g.scalar<int64_t>(-1)})}));
  g.output(g.op("ConcatFromSequence", {list}, {{"axis", 0}}));
  EXPECT_THAT(g.model(), IsRewrittenBy("eliminate_sequences", ElementsAre("Neg", "Concat")));
}

TEST(EliminateSequences, SplitsOnlyForConstantPositions) {
  for (const bool is_constant : {true, false}) {
    GraphBuilder g;
    Value* list = g.op("SplitToSequence", {g.input<float>({5}), g.scalar<int64_t>(2)});
    const Model model =
        negated(g, g.op("SequenceAt", {list, is_constant ? g.scalar<int64_t>(2) : g.input<int64_t>({})}));
    EXPECT_THAT(model, is_constant ? IsRewrittenBy("eliminate_sequences", ElementsAre("Split", "Neg"))
                                   : IsLeftAloneBy("eliminate_sequences", HasSubstr("constant positions")));
  }
}

// The sizes of `x` as an exporter reads them.
Value* size_of(GraphBuilder& g, Value* x, int64_t axis) {
  return g.op("Unsqueeze", {g.op("Gather", {g.op("Shape", {x}), g.scalar(axis)}), g.ints({0})});
}

TEST(EliminateShapeOp, NeedsTheSizesThatItReadsToBeFixed) {
  for (const int start : {1, 0}) {
    GraphBuilder g;
    EXPECT_THAT(
        negated(g, g.op("Shape", {g.input<float>({"n", 3})}, {{"start", start}})),
        start == 1 ? IsRewrittenBy("eliminate_shape_op", ElementsAre("Neg")) : IsLeftAloneBy("eliminate_shape_op"));
  }
}

TEST(EliminateShapeGather, NeedsThePickedSizeToBeFixed) {
  for (const int64_t axis : {1, 0}) {
    GraphBuilder g;
    Value* shape = g.op("Shape", {g.input<float>({"n", 3})});
    const Model model = negated(g, g.op("Add", {g.op("Gather", {shape, g.scalar(axis)}), slice(g, shape, 0, axis, 2)}));
    const testing::PassSelection passes = {"eliminate_shape_gather", "eliminate_slice_after_shape"};
    EXPECT_THAT(model, axis == 1 ? IsRewrittenBy(passes, ElementsAre("Add", "Neg")) : IsLeftAloneBy(passes));
  }
}

TEST(FuseConcatIntoReshape, CopiesTheSizesThatStay) {
  GraphBuilder g;
  Value* x = g.input<float>({"b", "s", 6});
  g.output(g.op("Reshape", {x, concat(g, {size_of(g, x, 0), size_of(g, x, 1), g.ints({2, 3})})}));
  Model model = g.model();
  EXPECT_THAT(model, IsRewrittenBy("fuse_concat_into_reshape", ElementsAre("Reshape")));
  optimize(model);
  EXPECT_EQ(run_everywhere(model, {ramp({2, 0, 6})})[0].shape(), (Shape{2, 0, 2, 3}));
}

TEST(FuseConcatIntoReshape, PutsNoMinusOneBesideASizeThatMayBeZero) {
  GraphBuilder g;
  Value* x = g.input<float>({"b", "s", 6});
  g.output(g.op("Reshape", {x, concat(g, {size_of(g, x, 0), g.ints({6}), size_of(g, x, 1)})}, {{"allowzero", 1}}));
  EXPECT_THAT(g.model(), IsLeftAloneBy("fuse_concat_into_reshape", HasSubstr("empty tensors")));
}

TEST(FuseConcatIntoReshape, DoesNotCopyAnotherInputsSizeOfTheSameName) {
  GraphBuilder g;
  Value* x = g.input<float>({"b", "s"});
  Value* y = g.input<float>({"b", "s"});
  g.output(g.op("Reshape", {x, concat(g, {size_of(g, y, 0), size_of(g, y, 1)})}));
  EXPECT_THAT(g.model(), IsLeftAloneBy("fuse_concat_into_reshape"));
}

TEST(SimplifyShapeArithmetic, ReusesEqualSizesOfOtherTensors) {
  GraphBuilder g;
  Value* x = g.input<float>({"b", "s", 2});
  Value* first = g.op("Expand", {g.floats({1}), concat(g, {size_of(g, x, 0), size_of(g, x, 1)})});
  Value* turned = g.op("Transpose", {x});
  Value* second = g.op("Expand", {g.floats({2}), concat(g, {size_of(g, turned, 2), size_of(g, turned, 1)})});
  g.output(g.op("Add", {first, second}));
  EXPECT_THAT(g.model(), IsRewrittenBy("simplify_shape_arithmetic", ElementsAre("Shape", "Expand", "Expand", "Add")));
}

TEST(SimplifyShapeArithmetic, TakesNothingFromAnotherBranch) {
  GraphBuilder g;
  Value* x = g.input<float>({"n"});
  Node& choice = g.node("If", {g.input<bool>({})});
  for (const char* name : {"then_branch", "else_branch"}) {
    GraphBuilder branch = g.subgraph(choice, name);
    branch.output(branch.op("Shape", {x}));
  }
  g.output(choice.output());
  EXPECT_THAT(g.model(), IsLeftAloneBy({"simplify_shape_arithmetic", "eliminate_common_subexpression"}));
}

TEST(Pipeline, LeavesADynamicProjectionWithoutShapeArithmetic) {
  GraphBuilder g(17);
  Value* x = g.input<float>({"b", "s", 4});
  Value* rows = g.op("Reshape", {x, concat(g, {g.ints({-1}), size_of(g, x, 2)})});
  Value* gemm = g.op("Gemm", {rows, g.constant(noise({4, 6})), g.constant(noise({6}))});
  Value* y = g.op("Reshape", {gemm, concat(g, {size_of(g, x, 0), size_of(g, x, 1), g.ints({6})})});
  g.output(g.op("Reshape", {y, concat(g, {size_of(g, y, 0), size_of(g, y, 1), g.ints({-1, 3})})}));
  EXPECT_THAT(g.model(), IsRewrittenBy(passes::default_pipeline(), ::testing::Not(::testing::Contains("Shape"))));
}

TEST(Passes, DoNotSettleWhatSqueezeMakesOfAnEmptyListOfAxes) {
  for (const bool is_constant : {false, true}) {
    GraphBuilder g;
    Value* x = is_constant ? g.constant(ramp({1, 3})) : g.input<float>({1, 3});
    Model model = negated(g, g.op("Shape", {g.op("Squeeze", {x, g.ints({})})}));
    optimize(model);
    EXPECT_THAT(operators_of(model), ElementsAre("Squeeze", "Shape", "Neg"));
  }
}

}  // namespace
}  // namespace isonnx::test
