// Operators that reshape, reorder, cut, join, repeat and pad.

#include "tests/ops/tensor/positions.hpp"

namespace isonnx::test {
namespace {

Tensor transposed(const Tensor& x, const Shape& perm) {
  Shape shape;
  for (const int64_t axis : perm) shape.push_back(x.shape()[static_cast<std::size_t>(axis)]);
  return traced(x, shape, [&](Shape& position) {
    const Shape moved = position;
    for (std::size_t axis = 0; axis < perm.size(); ++axis) position[static_cast<std::size_t>(perm[axis])] = moved[axis];
  });
}

// Where the output of one node lies in its input, in bytes, if it is a view; else nothing.
std::optional<std::ptrdiff_t> view_offset(std::string_view op_type, const std::vector<Tensor>& inputs,
                                          const Attributes& attributes = {}) {
  GraphBuilder g;
  std::vector<Value*> values;
  for (const Tensor& input : inputs) values.push_back(g.constant(input));
  g.output(g.op(op_type, values, attributes));
  const Tensor output = Session(g.model(), {.level = Level::none}).run({})[0];
  if (output.owner() != inputs[0].owner()) return std::nullopt;
  return output.bytes() - inputs[0].bytes();
}

TEST(Reshape, CopiesAxesForZerosAndInfersOne) {
  EXPECT_THAT(run_op("Reshape", {ramp({2, 3, 4}), ints({0, -1, 2})}), Is(ramp({2, 6, 2})));
  EXPECT_THAT(run_op("Reshape", {ramp({2, 3})}, {{"shape", {-1}}}, 4), Is(ramp({6})));
  EXPECT_THAT(run_op("Reshape", {ramp({1, 1}), ints({})}), Is(ramp({})));
}

TEST(Reshape, TakesZerosAsSizesWithAllowZero) {
  EXPECT_THAT(run_op("Reshape", {ramp({3, 0}), ints({0, 5})}, {{"allowzero", 1}}), Is(ramp({0, 5})));
  EXPECT_THAT(refusal("Reshape", {ramp({3, 0}), ints({0, 5})}), HasSubstr("cannot reshape [3, 0] to [0, 5]"));
}

TEST(Reshape, RefusesShapesThatDoNotFit) {
  EXPECT_THAT(refusal("Reshape", {ramp({14}), ints({-1, 4})}), HasSubstr("cannot reshape [14] to [-1, 4]"));
  EXPECT_THAT(refusal("Reshape", {ramp({4}), ints({-1, -1})}), HasSubstr("more than one -1"));
  EXPECT_THAT(refusal("Reshape", {ramp({4}), ints({-2, -2})}), HasSubstr("below -1"));
  EXPECT_THAT(refusal("Reshape", {ramp({4}), ints({4, 0})}), HasSubstr("copies axis 1"));
  EXPECT_THAT(refusal("Reshape", {ramp({0, 4}), ints({0, -1})}), HasSubstr("could be any size"));
  EXPECT_THAT(refusal("Reshape", {ramp({4}), ints({INT64_MAX, 4})}), HasSubstr("too large"));
}

TEST(Flatten, SplitsAtAnyAxisUpToTheRank) {
  EXPECT_THAT(run_op("Flatten", {ramp({2, 3, 4})}, {{"axis", -1}}), Is(ramp({6, 4})));
  EXPECT_THAT(run_op("Flatten", {ramp({2, 3, 4})}, {{"axis", 3}}), Is(ramp({24, 1})));
  EXPECT_THAT(run_op("Flatten", {ramp({})}, {{"axis", 0}}), Is(ramp({1, 1})));
}

TEST(Squeeze, RemovesTheNamedAxesOrAllOfSizeOne) {
  EXPECT_THAT(run_op("Squeeze", {ramp({1, 3, 1}), ints({-1})}), Is(ramp({1, 3})));
  EXPECT_THAT(run_op("Squeeze", {ramp({1, 3, 1})}, {{"axes", {0}}}, 11), Is(ramp({3, 1})));
  EXPECT_THAT(run_op("Squeeze", {ramp({1, 3, 1})}), Is(ramp({3})));
  EXPECT_THAT(run_op("Squeeze", {ramp({1, 3}), ints({})}), Is(ramp({1, 3})));
  EXPECT_THAT(refusal("Squeeze", {ramp({1, 3}), ints({1})}), HasSubstr("not of size 1"));
}

TEST(Unsqueeze, CountsAxesInTheOutput) {
  EXPECT_THAT(run_op("Unsqueeze", {ramp({2, 3}), ints({-1, 0, 2})}), Is(ramp({1, 2, 1, 3, 1})));
  EXPECT_THAT(run_op("Unsqueeze", {ramp({})}, {{"axes", {0}}}, 11), Is(ramp({1})));
  EXPECT_THAT(refusal("Unsqueeze", {ramp({2}), ints({0, -3})}), HasSubstr("twice"));
}

TEST(ShapeOperator, ClampsItsStartAndEnd) {
  EXPECT_THAT(run_op("Shape", {ramp({2, 3, 4})}, {{"start", -2}, {"end", 9}}), Is(ints({3, 4})));
  EXPECT_THAT(run_op("Shape", {ramp({2, 3, 4})}, {{"start", 2}, {"end", 1}}), Is(ints({})));
  EXPECT_THAT(run_op("Size", {ramp({2, 3, 4})}), Is(ints({24}, {})));
}

TEST(Transpose, MovesEveryElementSizeInEveryOrder) {
  for (const DataType type : types_by_size) {
    const Tensor x = scrambled(type, {3, 18, 2, 17});
    Shape perm = {0, 1, 2, 3};
    while (std::next_permutation(perm.begin(), perm.end()))
      EXPECT_THAT(run_op("Transpose", {x}, {{"perm", perm}}), Is(transposed(x, perm))) << join_text(type, perm);
  }
}

TEST(Transpose, InterleavesAndSeparatesAnyNumberOfChannels) {
  for (const int64_t channels : {2, 3, 4, 5, 8, 16, 17, 70}) {
    for (const Shape& shape : {Shape{2, channels, 8209 / channels}, Shape{2, 8209 / channels, channels}}) {
      for (const Tensor& x : {ramp(shape), scrambled(DataType::uint8, shape), scrambled(DataType::int16, shape)})
        EXPECT_THAT(run_op("Transpose", {x}, {{"perm", {0, 2, 1}}}), Is(transposed(x, {0, 2, 1}))) << join_text(x);
    }
  }
}

TEST(Transpose, TurnsAStackOfTinyMatrices) {
  const Tensor x = ramp({2, 1500, 3, 4});
  EXPECT_THAT(run_op("Transpose", {x}, {{"perm", {0, 1, 3, 2}}}), Is(transposed(x, {0, 1, 3, 2})));
}

TEST(Transpose, MovesRunsOfAnyLengthThatLieAPowerOfTwoApart) {
  for (const Shape& shape : {Shape{2, 73, 256, 1}, {1, 37, 128, 2}, {1, 5, 4, 8192}, {17, 2, 2, 4352}})
    EXPECT_THAT(run_op("Transpose", {ramp(shape)}, {{"perm", {0, 2, 1, 3}}}), Is(transposed(ramp(shape), {0, 2, 1, 3})))
        << join_text(shape);
}

TEST(Transpose, ReversesTheAxesByDefault) {
  const Tensor x = ramp({2, 1, 3, 2, 2, 3, 2, 2});
  EXPECT_THAT(run_op("Transpose", {x}), Is(transposed(x, {7, 6, 5, 4, 3, 2, 1, 0})));
  EXPECT_THAT(run_op("Transpose", {ramp({2, 0})}), Is(ramp({0, 2})));
  EXPECT_THAT(run_op("Transpose", {Tensor::strings({"a", "b", "c", "d"}, {2, 2})}),
              Is(Tensor::strings({"a", "c", "b", "d"}, {2, 2})));
}

TEST(Transpose, RefusesWhatIsNoPermutationOfItsAxes) {
  EXPECT_THAT(refusal("Transpose", {ramp({2, 2})}, {{"perm", {1, 1}}}), HasSubstr("not a permutation"));
  EXPECT_THAT(refusal("Transpose", {ramp({2, 2})}, {{"perm", {0}}}), HasSubstr("does not fit rank 2"));
}

TEST(DepthToSpace, OrdersChannelsByItsMode) {
  const Tensor x = ramp({1, 8, 1, 1});
  EXPECT_THAT(run_op("DepthToSpace", {x}, {{"blocksize", 2}}), Is(floats({0, 2, 4, 6, 1, 3, 5, 7}, {1, 2, 2, 2})));
  EXPECT_THAT(run_op("DepthToSpace", {x}, {{"blocksize", 2}, {"mode", "CRD"}}), Is(ramp({1, 2, 2, 2})));
  EXPECT_THAT(refusal("DepthToSpace", {x}, {{"blocksize", 3}}), HasSubstr("not a multiple of 9"));
}

TEST(SpaceToDepth, UndoesDepthToSpace) {
  const Tensor x = ramp({2, 18, 5, 19});
  EXPECT_THAT(run_op("SpaceToDepth", {run_op("DepthToSpace", {x}, {{"blocksize", 3}})}, {{"blocksize", 3}}), Is(x));
}

TEST(Views, StandForEveryResultThatIsOneRunOfTheInput) {
  const Tensor x = ramp({1, 4, 3});
  EXPECT_EQ(view_offset("Transpose", {x}, {{"perm", {1, 0, 2}}}), 0);
  EXPECT_EQ(view_offset("Slice", {x, ints({1}), ints({3}), ints({1})}), 12);
  EXPECT_EQ(view_offset("Gather", {x, ints({-1}, {})}, {{"axis", 1}}), 36);
  EXPECT_EQ(view_offset("Expand", {x, ints({1, 1, 1, 1})}), 0);
  EXPECT_EQ(view_offset("Concat", {x, ramp({1, 0, 3})}, {{"axis", 1}}), 0);
  EXPECT_EQ(view_offset("Slice", {x, ints({1}), ints({3}), ints({2})}), std::nullopt);
}

TEST(Slice, ClampsItsBoundsInBothDirections) {
  const auto slice = [](int64_t start, int64_t end, int64_t step) {
    return run_op("Slice", {ramp({5}), ints({start}), ints({end}), ints({0}), ints({step})});
  };
  EXPECT_THAT(slice(-4, INT64_MAX, 2), Is(floats({1, 3})));
  EXPECT_THAT(slice(INT64_MAX, INT64_MIN, -2), Is(floats({4, 2, 0})));
  EXPECT_THAT(slice(-100, -100, -1), Is(floats({0})));
  EXPECT_THAT(slice(3, 1, 1), Is(floats({})));
  EXPECT_THAT(slice(1, 5, INT64_MAX), Is(floats({1})));
  EXPECT_THAT(slice(-1, INT64_MIN, INT64_MIN), Is(floats({4})));
  EXPECT_THAT(run_op("Slice", {ramp({0}), ints({-2}), ints({INT64_MIN}), ints({0}), ints({-1})}), Is(floats({})));
  EXPECT_THAT(run_op("Slice", {ramp({5})}, {{"starts", {3}}, {"ends", {9}}}, 9), Is(floats({3, 4})));
}

TEST(Slice, StepsAlongSeveralAxesOfEveryElementSize) {
  for (const DataType type : types_by_size) {
    const Tensor x = scrambled(type, {40, 30, 101});
    EXPECT_THAT(run_op("Slice", {x, ints({-1, 1}), ints({0, 40}), ints({-1, 0}), ints({-3, 2})}),
                Is(traced(x, {20, 30, 34}, [](Shape& p) { p = {1 + 2 * p[0], p[1], 100 - 3 * p[2]}; })));
  }
}

TEST(Slice, RefusesBadLists) {
  EXPECT_THAT(refusal("Slice", {ramp({5}), ints({0}), ints({1}), ints({0}), ints({0})}), HasSubstr("step cannot be 0"));
  EXPECT_THAT(refusal("Slice", {ramp({5, 5}), ints({0, 0}), ints({1})}), HasSubstr("of one length"));
  EXPECT_THAT(refusal("Slice", {ramp({5}), ints({0, 0}), ints({1, 1})}), HasSubstr("axis 1 is out of range"));
}

TEST(Concat, JoinsWhatSplitCutsOnEveryAxis) {
  for (const DataType type : types_by_size) {
    const Tensor x = scrambled(type, {37, 37, 37});
    for (const std::size_t axis : {0, 1, 2}) {
      const std::vector<Tensor> parts = run_node("Split", {x, ints({1, 0, 20, 16})}, {{"axis", axis}}, 4);
      Shape shape = x.shape();
      shape[axis] = 16;
      EXPECT_THAT(parts[3], Is(traced(x, shape, [&](Shape& p) { p[axis] += 21; })));
      EXPECT_THAT(run_op("Concat", parts, {{"axis", axis}}), Is(x));
    }
  }
}

TEST(Concat, JoinsAFewLongRows) {
  const Tensor x = ramp({2, 70001});
  EXPECT_THAT(run_op("Concat", {x, x}, {{"axis", 1}}), Is(traced(x, {2, 140002}, [](Shape& p) { p[1] %= 70001; })));
}

TEST(Concat, RefusesPartsThatDoNotMatch) {
  EXPECT_THAT(refusal("Concat", {ramp({2, 3}), ramp({2, 4})}, {{"axis", 0}}), HasSubstr("must have size 3 on axis 1"));
  EXPECT_THAT(refusal("Concat", {ramp({2, 3}), ramp({2})}, {{"axis", 0}}), HasSubstr("must have rank 2"));
  EXPECT_THAT(refusal("Concat", {ramp({2}), ints({2})}, {{"axis", 0}}), HasSubstr("must be float32"));
}

TEST(Split, LeavesTheRestToTheLastPartFromOpset18) {
  EXPECT_THAT(run_node("Split", {ramp({5})}, {{"num_outputs", 3}}, 3),
              ElementsAre(Is(floats({0, 1})), Is(floats({2, 3})), Is(floats({4}))));
  EXPECT_THAT(error_of([] { run_node("Split", {ramp({5})}, {}, 3, 13); }), HasSubstr("3 equal parts"));
  EXPECT_THAT(error_of([] { run_node("Split", {ramp({5}), ints({2, 2})}, {}, 2); }), HasSubstr("must add up to 5"));
  EXPECT_THAT(error_of([] { run_node("Split", {ramp({5}), ints({6, -1})}, {}, 2); }), HasSubstr("negative"));
}

TEST(Expand, BroadcastsBothWays) {
  for (const DataType type : types_by_size) {
    const Tensor x = scrambled(type, {50, 1, 3, 1});
    EXPECT_THAT(run_op("Expand", {x, ints({2, 1, 7, 1, 19})}),
                Is(traced(x, {2, 50, 7, 3, 19}, [](Shape& p) { p = {p[1], 0, p[3], 0}; })));
  }
  EXPECT_THAT(run_op("Expand", {ramp({1}), ints({2, 0})}), Is(ramp({2, 0})));
  EXPECT_THAT(refusal("Expand", {ramp({2}), ints({3})}), HasSubstr("do not broadcast"));
  EXPECT_THAT(refusal("Expand", {ramp({1}), ints({-1})}), HasSubstr("negative"));
}

TEST(Tile, NeedsItsAxisBeforeOpset6) {
  GraphBuilder g(5);
  g.output(g.op("Tile", {g.input<float>({2}), g.scalar(2.0F), nullptr}));
  EXPECT_THAT(error_of([&] { const Session session(g.model()); }), HasSubstr("input 2 may not be omitted"));
}

TEST(Tile, RepeatsEachAxis) {
  const Tensor x = ramp({3, 1, 5, 2});
  EXPECT_THAT(run_op("Tile", {x, ints({40, 4, 1, 9})}),
              Is(traced(x, {120, 4, 5, 18}, [](Shape& p) { p = {p[0] % 3, 0, p[2], p[3] % 2}; })));
  EXPECT_THAT(run_op("Tile", {ramp({2, 0}), ints({0, 3})}), Is(ramp({0, 0})));
  EXPECT_THAT(run_op("Tile", {ramp({2}), floats({2}), floats({0})}, {}, 1), Is(floats({0, 1, 0, 1})));
  EXPECT_THAT(refusal("Tile", {x, ints({2})}), HasSubstr("do not fit"));
}

// Walks from the border into the kept part of the input, one bounce or wrap at a time.
Tensor padded(const Tensor& x, const Shape& pads, std::string_view mode, const Tensor& value) {
  Shape shape = x.shape();
  for (std::size_t axis = 0; axis < x.rank(); ++axis) shape[axis] += pads[axis] + pads[axis + x.rank()];
  const auto trace = [&](Shape& position) {
    for (std::size_t axis = 0; axis < x.rank(); ++axis) {
      const int64_t first = std::max<int64_t>(0, -pads[axis]);
      const int64_t last = x.shape()[axis] - 1 + std::min<int64_t>(0, pads[axis + x.rank()]);
      int64_t& p = position[axis];
      for (p -= pads[axis]; mode != "constant" && (p < first || p > last);) {
        const int64_t edge = p < first ? first : last;
        if (mode == "edge" || first == last) {
          p = edge;
        } else {
          p = mode == "reflect" ? 2 * edge - p : p + (p < first ? 1 : -1) * (last - first + 1);
        }
      }
    }
  };
  return traced(x, shape, trace, value);
}

TEST(Pad, EqualsItsDefinitionInEveryMode) {
  const std::pair<Shape, Shape> cases[] = {
      {{2, 3, 40, 57}, {0, 0, 1, 2, 0, 0, 3, 1}},    // planes
      {{2, 9, 7, 5}, {0, 1, 1, 0, 0, 1, 1, 0}},      // channels-last
      {{3, 1, 2, 4}, {7, 2, 5, 9, 8, 1, 0, 11}},     // wider than the input
      {{4, 5, 6, 7}, {-1, 0, 2, -3, 2, -2, -4, 5}},  // cropped and padded
      {{4, 5, 6, 7}, {-1, -4, 0, -6, -2, 0, 0, 0}},  // cropped to single positions
      {{20011}, {3, 2}},                             // one long row
  };
  for (std::size_t turn = 0; const std::string mode : {"constant", "reflect", "edge", "wrap"}) {
    for (const auto& [shape, pads] : cases) {
      for (const DataType type : {DataType::float32, types_by_size[turn++ % std::size(types_by_size)]}) {
        const Tensor x = scrambled(type, shape);
        const Tensor value = scrambled(type, {});
        EXPECT_THAT(run_op("Pad", {x, list_of(pads), value}, {{"mode", mode}}), Is(padded(x, pads, mode, value)))
            << join_text(mode, ' ', type, shape, pads);
      }
    }
  }
}

TEST(Pad, FollowsAConvolutionInItsLayout) {
  const Shape pads = {0, 1, 2, 3, 0, 0, 1, -1};
  GraphBuilder g;
  Value* convolved = g.op("Conv", {g.input<float>({1, 4, 6, 7}), g.constant(noise({16, 4, 3, 3}))});
  Value* bordered = g.op("Pad", {convolved, g.constant(list_of(pads))}, {{"mode", "reflect"}});
  g.output(convolved);
  g.output(bordered);
  g.output(g.op("Conv", {bordered, g.constant(noise({16, 17, 3, 3}))}));
  const std::vector<Tensor> outputs = run_everywhere(g.model(), {noise({1, 4, 6, 7})});
  EXPECT_THAT(outputs[1], Is(padded(outputs[0], pads, "reflect", {})));
}

TEST(Pad, TakesPadsForChosenAxesInAnyOrder) {
  EXPECT_THAT(run_op("Pad", {ramp({2, 3, 4}), ints({1, 2, 3, 4}), Tensor(), ints({-1, 0})}),
              Is(padded(ramp({2, 3, 4}), {2, 0, 1, 4, 0, 3}, "constant", {})));
}

TEST(Pad, ConvertsTheValueAttributeOfOldOpsets) {
  EXPECT_THAT(run_op("Pad", {Tensor::of<double>({1})}, {{"pads", {1, 0}}, {"value", 2.5}}, 2),
              Is(Tensor::of<double>({2.5, 1})));
  EXPECT_THAT(run_op("Pad", {floats({1})}, {{"paddings", {0, 1}}}, 1), Is(floats({1, 0})));
}

TEST(Pad, FillsAroundNothingOnlyInConstantMode) {
  EXPECT_THAT(run_op("Pad", {ramp({0}), ints({1, 1}), floats({7}, {})}), Is(floats({7, 7})));
  EXPECT_THAT(run_op("Pad", {ramp({3}), ints({-5, 4}), floats({7}, {})}), Is(floats({7, 7})));
  EXPECT_THAT(refusal("Pad", {ramp({0}), ints({1, 1})}, {{"mode", "edge"}}), HasSubstr("leave nothing"));
}

TEST(Pad, RefusesBadArguments) {
  EXPECT_THAT(refusal("Pad", {ramp({3}), ints({1})}), HasSubstr("two pads for each of 1 axes"));
  EXPECT_THAT(refusal("Pad", {ramp({3}), ints({-2, -2})}), HasSubstr("cannot be negative"));
  EXPECT_THAT(refusal("Pad", {ramp({3}), ints({INT64_MAX, 0})}), HasSubstr("too large"));
  EXPECT_THAT(refusal("Pad", {ramp({3}), ints({1, 1}), ints({0}, {})}), HasSubstr("must be float32"));
  EXPECT_THAT(refusal("Pad", {ramp({3}), ints({1, 1})}, {{"mode", "mirror"}}), HasSubstr("mirror"));
  EXPECT_THAT(refusal("Pad", {ramp({3}), ints({0, 0})}, {{"pads", {1, 1}}}, 2), HasSubstr("not an input"));
  EXPECT_THAT(refusal("Pad", {ramp({3}), ints({0, 0}), Tensor(), Tensor::zeros(DataType::int8, {2000})}),
              HasSubstr("over the limit"));
}

TEST(CenterCropPad, PutsTheOddElementAtTheFarEnd) {
  EXPECT_THAT(run_op("CenterCropPad", {floats({1, 2, 3, 4, 5}, {5, 1}), ints({2, 4})}),
              Is(floats({0, 2, 0, 0, 0, 3, 0, 0}, {2, 4})));
  EXPECT_THAT(run_op("CenterCropPad", {ramp({1, 3}), ints({1})}, {{"axes", {-1}}}), Is(floats({1}, {1, 1})));
}

TEST(Col2Im, AddsOverlappingBlocksAndDropsThePadding) {
  // Two taps, three blocks, and one pad at the start.
  EXPECT_THAT(run_op("Col2Im", {floats({1, 2, 3, 10, 20, 30}, {1, 2, 3}), ints({3}), ints({2})}, {{"pads", {1, 0}}}),
              Is(floats({12, 23, 30}, {1, 1, 3})));
  EXPECT_THAT(run_op("Col2Im", {floats({1, 2, 3, 4}, {1, 2, 2}), ints({3, 3}), ints({2, 1})},
                     {{"dilations", {2, 1}}, {"strides", {1, 2}}}),
              Is(floats({1, 0, 2, 0, 0, 0, 3, 0, 4}, {1, 1, 3, 3})));
  EXPECT_THAT(refusal("Col2Im", {ramp({1, 2, 5}), ints({3}), ints({2})}), HasSubstr("blocks that fit"));
}

TEST(Col2Im, AddsTapsInRowMajorOrder) {
  const Tensor x = floats({0, 0, 1e8F, 0, -1e8F, 0, 1, 0, 0}, {1, 3, 3});
  EXPECT_THAT(run_op("Col2Im", {x, ints({5}), ints({3})}), Is(floats({0, 0, 1, 0, 0}, {1, 1, 5})));
}

TEST(Concat, PassesOverAPartWithoutLengthWhateverItsOtherSizes) {
  const Attributes rows = {{"axis", 0}};
  EXPECT_THAT(run_op("Concat", {ramp({0, 5}), ramp({2, 3}), ramp({0, 0})}, rows), Is(ramp({2, 3})));
  EXPECT_THAT(run_op("Concat", {ramp({0, 5}), ramp({0, 3})}, rows), Is(ramp({0, 5})));
  EXPECT_THAT(run_op("Concat", {floats({1, 2}, {2, 1}), ramp({7, 0}), floats({3, 4}, {2, 1})}, {{"axis", 1}}),
              Is(floats({1, 3, 2, 4}, {2, 2})));
  EXPECT_THAT(error_of([&] { run_op("Concat", {ramp({2, 0}), ramp({2, 3})}, rows); }), HasSubstr("must have size 0"));
}

TEST(Concat, TrustsNoSizeOfAPartThatMayBePassedOver) {
  GraphBuilder g;
  Value* joined =
      g.op("Concat", {g.constant(ramp({0, 7})), g.input<float>({"n", 3}), g.input<float>({"m", "k"})}, {{"axis", 0}});
  g.output(g.op("Shape", {joined}, {{"start", 1}}));
  EXPECT_THAT(run_everywhere(g.model(), {ramp({0, 3}), ramp({2, 5})})[0], Is(ints({5})));
  EXPECT_THAT(run_everywhere(g.model(), {ramp({0, 3}), ramp({0, 5})})[0], Is(ints({7})));
}

TEST(SpaceToDepth, UndoesDepthToSpaceInEitherMode) {
  for (const char* mode : {"DCR", "CRD"}) {
    const Attributes attributes = {{"blocksize", 2}, {"mode", mode}};
    const Tensor x = ramp({2, 12, 2, 3});
    EXPECT_THAT(run_op("SpaceToDepth", {run_op("DepthToSpace", {x}, attributes)}, attributes), Is(x));
  }
}

TEST(Squeeze, RefusesAxesAsAnInputWhereTheyAreAnAttribute) {
  EXPECT_THAT(error_of([] { run_op("Squeeze", {ramp({1, 1}), ints({0})}, {}, 11); }),
              HasSubstr("'axes' is an attribute"));
}

}  // namespace
}  // namespace isonnx::test
