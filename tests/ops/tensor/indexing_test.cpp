// Operators that gather, scatter, select and generate.

#include <atomic>
#include <cmath>

#include "kernels/device.hpp"
#include "kernels/movement/scatter.hpp"
#include "tests/ops/tensor/positions.hpp"

namespace isonnx::test {
namespace {

constexpr const char* reductions[] = {"none", "add", "mul", "max", "min"};

int64_t wrapped(int64_t index, int64_t size) { return index < 0 ? index + size : index; }

float reduce(std::string_view reduction, float old, float update) {
  if (reduction == "add") return old + update;
  if (reduction == "mul") return old * update;
  if (reduction == "max") return std::max(old, update);
  return reduction == "min" ? std::min(old, update) : update;
}

// Values near 1, whose long products neither vanish nor overflow.
Tensor factors(const Shape& shape) {
  Tensor tensor = noise(shape, 2);
  for (int64_t i = 0; i < tensor.count(); ++i) tensor.mutable_data<float>()[i] = 1 + tensor.data<float>()[i] / 64;
  return tensor;
}

Tensor scattered_in_order(const Tensor& data, const Tensor& indices, const Tensor& updates,
                          std::string_view reduction) {
  Tensor result = data.clone();
  const int64_t depth = indices.shape().back();
  const int64_t slice = data.shape().count(static_cast<std::size_t>(depth), data.rank());
  for (int64_t i = 0; i < updates.count() / slice; ++i) {
    int64_t place = 0;
    for (int64_t axis = 0; axis < depth; ++axis) {
      const int64_t size = data.shape()[static_cast<std::size_t>(axis)];
      place = place * size + wrapped(indices.data<int64_t>()[i * depth + axis], size);
    }
    float* to = result.mutable_data<float>() + place * slice;
    for (int64_t j = 0; j < slice; ++j) to[j] = reduce(reduction, to[j], updates.data<float>()[i * slice + j]);
  }
  return result;
}

TEST(ScatterND, AppliesRepeatedIndicesInOrderOnAnyNumberOfThreads) {
  struct Case {
    Shape data;
    std::size_t depth;
    int64_t count;
  };
  const Case cases[] = {
      {{7, 7}, 2, 3001},       // elements of a small target
      {{260, 260}, 2, 20011},  // elements of a target that threads share out
      {{5, 5, 3}, 2, 701},     // slices shorter than any vector
      {{11, 67}, 1, 2003},     // slices that threads share out
      {{1, 35}, 1, 3001},      // one place for all
      {{3, 3701}, 1, 40},      // slices whose columns threads share out
      {{2, 5}, 0, 3},          // the whole tensor as the slice
  };
  for (const auto& [shape, depth, count] : cases) {
    Shape update_shape = {count};
    update_shape.append(shape.slice(depth, shape.size()));
    const Tensor data = noise(shape);
    const Tensor indices = random_indices({count, static_cast<int64_t>(depth)}, shape[0]);
    const Tensor updates = factors(update_shape);
    for (const char* reduction : reductions) {
      EXPECT_THAT(run_op("ScatterND", {data, indices, updates}, {{"reduction", reduction}}),
                  Is(scattered_in_order(data, indices, updates, reduction)))
          << join_text(reduction, shape);
    }
  }
}

TEST(ScatterND, SharesTheTargetOutEvenlyAmongItsThreads) {
  // All places lie in the first eighth of the target.
  constexpr int64_t count = 512;
  kernels::ThreadPool pool(2);
  const kernels::Device device(Isa::scalar, &pool);
  Tensor target = Tensor::allocate(DataType::float32, {8 * count, 256});
  const Tensor updates = ramp({count, 256});
  std::atomic<int64_t> batches = 0;
  std::atomic<int64_t> applied = 0;
  kernels::scatter(
      device,
      {.target = target.mutable_bytes(),
       .updates = updates.bytes(),
       .element_size = 4,
       .slice = 256,
       .target_slices = 8 * count,
       .update_slices = count},
      [](int64_t first, int64_t length, int64_t* places) {
        for (int64_t i = 0; i < length; ++i) places[i] = first + i;
      },
      [&](const kernels::UpdateBatch& batch) {
        ++batches;
        applied += batch.count;
        EXPECT_EQ(batch.count, count / 2);
      });
  EXPECT_EQ(batches, 2);
  EXPECT_EQ(applied, count);
}

TEST(ScatterND, PropagatesNaNAndOrdersZerosInMaxAndMin) {
  const Tensor data = floats({not_a_number, 1, 0.0F, -0.0F});
  const Tensor updates = floats({1, not_a_number, -0.0F, 0.0F});
  for (const auto& [reduction, zero] : {std::pair("max", 0.0F), std::pair("min", -0.0F)}) {
    const Tensor expected = floats({not_a_number, not_a_number, zero, zero});
    EXPECT_THAT(run_op("ScatterND", {data, ints({0, 1, 2, 3}, {4, 1}), updates}, {{"reduction", reduction}}),
                Is(expected));
    EXPECT_THAT(run_op("ScatterND", {data.reshaped({1, 4}), ints({0}), updates}, {{"reduction", reduction}}),
                Is(expected.reshaped({1, 4})));
  }
}

TEST(ScatterND, ReducesEachTypeByItsOwnArithmetic) {
  const auto scatter = [](const Tensor& data, const Tensor& updates, const char* reduction) {
    return run_op("ScatterND", {data, ints({0, 0}, {2, 1}), updates}, {{"reduction", reduction}});
  };
  EXPECT_THAT(scatter(ints({INT64_MAX}), ints({1, 1}), "add"), Is(ints({INT64_MIN + 1})));
  EXPECT_THAT(scatter(Tensor::of<std::int8_t>({1}), Tensor::of<std::int8_t>({-3, 2}), "min"),
              Is(Tensor::of<std::int8_t>({-3})));
  EXPECT_THAT(scatter(Tensor::of<bool>({true}), Tensor::of<bool>({true, false}), "add"), Is(Tensor::of<bool>({true})));
  EXPECT_THAT(scatter(Tensor::strings({"a"}, {1}), Tensor::strings({"b", "c"}, {2}), "none"),
              Is(Tensor::strings({"c"}, {1})));
  // 2048 + 1 + 1, where rounding to float16 after each update would stay at 2048.
  const std::uint16_t halves[] = {0x6800, 0x3c00, 0x3c00, 0x6801};
  EXPECT_THAT(scatter({DataType::float16, {1}, halves}, {DataType::float16, {2}, halves + 1}, "add"),
              Is({DataType::float16, {1}, halves + 3}));
}

TEST(ScatterND, KeepsUpdatesThatItsOutputIsLaidOver) {
  GraphBuilder g;
  Value* x = g.input<float>({3});
  Value* doubled = g.op("Add", {x, x});
  Value* order = g.constant(ints({2, 0, 1}, {3, 1}));
  g.output(g.op("Neg", {g.op("ScatterND", {x, order, doubled}, {{"reduction", "add"}})}));
  Value* negated = g.op("Neg", {x});
  g.output(g.op("Neg", {g.op("ScatterND", {negated, order, negated})}));
  EXPECT_THAT(run_everywhere(g.model(), {floats({1, 10, 100})}),
              ElementsAre(Is(floats({-21, -210, -102})), Is(floats({10, 100, 1}))));
}

TEST(ScatterND, ChecksEachIndexAgainstItsOwnAxis) {
  EXPECT_THAT(refusal("ScatterND", {ramp({4, 3}), ints({0, 3}, {1, 2}), floats({1})}),
              HasSubstr("the index 3 is out of range for an axis of size 3"));
  EXPECT_THAT(refusal("ScatterND", {ramp({4}), ints({INT64_MIN}, {1, 1}), floats({1})}), HasSubstr("out of range"));
  EXPECT_THAT(refusal("ScatterND", {ramp({0}), ints({0}, {1, 1}), floats({1})}), HasSubstr("out of range"));
}

TEST(ScatterND, RefusesUpdatesThatDoNotFit) {
  EXPECT_THAT(refusal("ScatterND", {ramp({4, 3}), ints({0}, {1, 1}), ramp({1, 2})}), HasSubstr("have shape [1, 3]"));
  EXPECT_THAT(refusal("ScatterND", {ramp({4}), ints({0, 0}, {1, 2}), ramp({1})}), HasSubstr("too long"));
  EXPECT_THAT(refusal("ScatterND", {ramp({4}), ints({0}, {1, 1}), ints({1})}), HasSubstr("must be float32"));
}

TEST(ScatterElements, AppliesRepeatedIndicesInOrderOnEveryAxis) {
  const Tensor data = noise({42, 41, 40});
  const Shape shape = {30, 31, 32};
  const Tensor updates = factors(shape);
  for (const std::size_t axis : {0, 1, 2}) {
    const Tensor indices = random_indices(shape, data.shape()[axis]);
    for (const char* reduction : {"none", "add"}) {
      Tensor expected = data.clone();
      for (int64_t i = 0; i < indices.count(); ++i) {
        Shape p = {i / 32 / 31, i / 32 % 31, i % 32};
        p[axis] = wrapped(indices.data<int64_t>()[i], data.shape()[axis]);
        float& to = expected.mutable_data<float>()[(p[0] * 41 + p[1]) * 40 + p[2]];
        to = reduce(reduction, to, updates.data<float>()[i]);
      }
      EXPECT_THAT(run_op("ScatterElements", {data, indices, updates}, {{"axis", axis}, {"reduction", reduction}}),
                  Is(expected));
    }
  }
}

TEST(ScatterElements, IsCalledScatterInOpset9) {
  EXPECT_THAT(run_op("Scatter", {ramp({3}), Tensor::of<std::int32_t>({2}), floats({9})}, {}, 9), Is(floats({0, 1, 9})));
}

TEST(ScatterElements, RefusesIndicesOutsideTheData) {
  EXPECT_THAT(refusal("ScatterElements", {ramp({3}), ints({3}), floats({9})}), HasSubstr("out of range"));
  EXPECT_THAT(refusal("ScatterElements", {ramp({3, 1}), ints({0, 0}, {1, 2}), ramp({1, 2})}), HasSubstr("on axis 1"));
}

TEST(TensorScatter, WritesEachSampleAtItsIndex) {
  const Tensor cache = ramp({2, 3, 1});
  const Tensor update = floats({10, 11, 12, 13}, {2, 2, 1});
  EXPECT_THAT(run_op("TensorScatter", {cache, update}), Is(floats({10, 11, 2, 12, 13, 5}, {2, 3, 1})));
  EXPECT_THAT(run_op("TensorScatter", {cache, update, ints({1, 5})}, {{"mode", "circular"}}),
              Is(floats({0, 10, 11, 13, 4, 12}, {2, 3, 1})));
  EXPECT_THAT(refusal("TensorScatter", {cache, update, ints({1, 2})}), HasSubstr("at index 2 does not fit"));
}

TEST(Gather, PicksAlongEveryAxisOfEveryElementSize) {
  const Tensor indices = random_indices({9, 7}, 19);
  for (const DataType type : types_by_size) {
    const Tensor x = scrambled(type, {19, 19, 19});
    for (const std::size_t axis : {0, 1, 2}) {
      Shape shape = {19, 19, 19, 19};
      shape[axis] = 9;
      shape[axis + 1] = 7;
      const auto trace = [&](Shape& p) {
        p[axis] = wrapped(indices.data<int64_t>()[p[axis] * 7 + p[axis + 1]], 19);
        std::copy(p.begin() + axis + 2, p.end(), p.begin() + axis + 1);
      };
      EXPECT_THAT(run_op("Gather", {x, indices}, {{"axis", axis}}), Is(traced(x, shape, trace)));
    }
  }
}

TEST(Gather, TakesOneIndexOrNone) {
  EXPECT_THAT(run_op("Gather", {ramp({2, 3}), Tensor::scalar<std::int32_t>(-1)}, {{"axis", 1}}), Is(floats({2, 5})));
  EXPECT_THAT(run_op("Gather", {ramp({2, 3}), ints({})}), Is(ramp({0, 3})));
  EXPECT_THAT(refusal("Gather", {ramp({2, 3}), ints({0, -3})}), HasSubstr("the index -3 is out of range"));
}

TEST(GatherElements, ReplacesOneCoordinate) {
  const Tensor x = ramp({23, 24, 25});
  for (const std::size_t axis : {0, 1, 2}) {
    const Tensor indices = random_indices({20, 21, 22}, x.shape()[axis]);
    const auto trace = [&](Shape& p) {
      p[axis] = wrapped(indices.data<int64_t>()[(p[0] * 21 + p[1]) * 22 + p[2]], x.shape()[axis]);
    };
    EXPECT_THAT(run_op("GatherElements", {x, indices}, {{"axis", axis}}), Is(traced(x, indices.shape(), trace)));
  }
  EXPECT_THAT(refusal("GatherElements", {ramp({2}), ints({2})}), HasSubstr("out of range"));
}

TEST(GatherND, IndexesWithinEachBatch) {
  const Tensor x = ramp({9, 5, 5, 3});
  const Tensor indices = random_indices({9, 401, 2}, 5);
  const auto trace = [&](Shape& p) {
    const int64_t* tuple = indices.data<int64_t>() + (p[0] * 401 + p[1]) * 2;
    p = {p[0], wrapped(tuple[0], 5), wrapped(tuple[1], 5), p[2]};
  };
  EXPECT_THAT(run_op("GatherND", {x, indices}, {{"batch_dims", 1}}), Is(traced(x, {9, 401, 3}, trace)));
  EXPECT_THAT(refusal("GatherND", {ramp({2, 2}), ints({0, 2})}), HasSubstr("out of range"));
  EXPECT_THAT(refusal("GatherND", {x, ints({0}, {1, 1})}, {{"batch_dims", 1}}), HasSubstr("batch sizes"));
}

TEST(ReverseSequence, ReversesOnlyTheGivenLengths) {
  EXPECT_THAT(run_op("ReverseSequence", {ramp({3, 2}), ints({3, 0})}), Is(floats({4, 1, 2, 3, 0, 5}, {3, 2})));
  EXPECT_THAT(run_op("ReverseSequence", {ramp({2, 3}), ints({2, 3})}, {{"batch_axis", 0}, {"time_axis", 1}}),
              Is(floats({1, 0, 2, 5, 4, 3}, {2, 3})));
  EXPECT_THAT(refusal("ReverseSequence", {ramp({3, 1}), ints({4})}), HasSubstr("from 0 to 3"));
}

TEST(NonZero, CountsNaNButNoZeroOfEitherSign) {
  EXPECT_THAT(run_op("NonZero", {floats({-0.0F, not_a_number, 0, 1e-45F}, {2, 2})}), Is(ints({0, 1, 1, 1}, {2, 2})));
  EXPECT_THAT(run_op("NonZero", {Tensor::strings({"", "a"}, {2})}), Is(ints({1}, {1, 1})));
  EXPECT_THAT(run_op("NonZero", {ints({INT64_MIN}, {})}), Is(ints({}, {0, 1})));
  EXPECT_THAT(run_op("NonZero", {ramp({0, 2})}), Is(ints({}, {2, 0})));
}

TEST(Compress, KeepsWhatItsConditionNames) {
  const Tensor condition = Tensor::of<bool>({false, true, true});
  EXPECT_THAT(run_op("Compress", {ramp({2, 4}), condition}, {{"axis", -1}}), Is(floats({1, 2, 5, 6}, {2, 2})));
  EXPECT_THAT(run_op("Compress", {ramp({2, 4}), condition}), Is(floats({1, 2})));
  EXPECT_THAT(refusal("Compress", {ramp({2, 4}), condition}, {{"axis", 0}}), HasSubstr("past the end"));
}

TEST(Unique, SortsManyNumbersAsItSortsRows) {
  const Tensor x = run_op("Round", {run_op("Mul", {noise({700}), Tensor::scalar(90.0F)})});
  const std::vector<Tensor> elements = run_node("Unique", {x}, {}, 4);
  const std::vector<Tensor> rows =
      run_node("Unique", {run_op("Expand", {x.reshaped({700, 1}), ints({1, 2})})}, {{"axis", 0}}, 4);
  for (const size_t output : {1, 2, 3}) EXPECT_THAT(elements[output], Is(rows[output]));
}

TEST(Unique, CountsAllNaNsAsOneValueAndBothZerosAsAnother) {
  const Tensor x = floats({not_a_number, 2, -0.0F, 0, not_a_number, 2, 2});
  EXPECT_THAT(run_node("Unique", {x}, {}, 4), ElementsAre(Is(floats({-0.0F, 2, not_a_number})), Is(ints({2, 1, 0})),
                                                          Is(ints({2, 1, 0, 0, 2, 1, 1})), Is(ints({2, 3, 2}))));
}

TEST(Unique, KeepsTheOrderOfFirstOccurrenceUnlessSorted) {
  EXPECT_THAT(run_node("Unique", {ints({1, 1, 1, 5, 4, 5}, {2, 3})}, {{"axis", 1}, {"sorted", 0}}, 4),
              ElementsAre(Is(ints({1, 1, 5, 4}, {2, 2})), Is(ints({0, 1})), Is(ints({0, 1, 0})), Is(ints({2, 1}))));
  EXPECT_THAT(run_op("Unique", {Tensor::strings({"b", "a", "b"}, {3})}), Is(Tensor::strings({"a", "b"}, {2})));
  EXPECT_THAT(run_op("Unique", {ramp({0})}), Is(ramp({0})));
}

TEST(Trilu, ClearsOneSideOfAnyDiagonal) {
  const Tensor x = noise({2, 3, 4});
  for (const int64_t k : {INT64_MIN, int64_t{-1}, int64_t{0}, int64_t{2}, INT64_MAX}) {
    for (const bool upper : {false, true}) {
      const auto trace = [&](Shape& p) {
        if (upper ? p[2] - p[1] < k : p[2] - p[1] > k) p[0] = -1;
      };
      EXPECT_THAT(run_op("Trilu", {x, ints({k}, {})}, {{"upper", upper}}), Is(traced(x, x.shape(), trace)));
    }
  }
}

TEST(ConstantOfShape, RepeatsItsValue) {
  EXPECT_THAT(run_op("ConstantOfShape", {ints({})}), Is(floats({0}, {})));
  EXPECT_THAT(run_op("ConstantOfShape", {ints({3, 10001})}, {{"value", ints({258})}}),
              Is(ints(std::vector<int64_t>(30003, 258), {3, 10001})));
  EXPECT_THAT(refusal("ConstantOfShape", {ints({-1})}), HasSubstr("negative"));
}

TEST(RangeOperator, MultipliesInsteadOfAccumulating) {
  std::vector<float> expected;
  for (int i = 0; i < 100; ++i) expected.push_back(1 + static_cast<float>(i) * 0.1F);
  EXPECT_THAT(run_op("Range", {floats({1}, {}), floats({11}, {}), floats({0.1F}, {})}), Is(floats(expected)));
}

TEST(RangeOperator, SpansAllIntegersWithoutOverflow) {
  const auto range = [](int64_t start, int64_t limit, int64_t delta) {
    return run_op("Range", {ints({start}, {}), ints({limit}, {}), ints({delta}, {})});
  };
  EXPECT_THAT(range(INT64_MIN, INT64_MAX, INT64_MAX), Is(ints({INT64_MIN, -1, INT64_MAX - 1})));
  EXPECT_THAT(range(10, 4, -4), Is(ints({10, 6})));
  EXPECT_THAT(range(4, 10, -4), Is(ints({})));
  EXPECT_THAT(error_of([&] { range(0, 1, 0); }), HasSubstr("cannot be 0"));
  EXPECT_THAT(error_of([&] { range(INT64_MIN, INT64_MAX, 1); }), HasSubstr("too long"));
  EXPECT_THAT(refusal("Range", {floats({0}, {}), floats({not_a_number}, {}), floats({1}, {})}), HasSubstr("NaN"));
}

TEST(EyeLike, PutsOnesOnTheDiagonalIfItCrossesTheMatrix) {
  EXPECT_THAT(run_op("EyeLike", {ramp({2, 3})}, {{"k", 1}, {"dtype", DataType::int64}}),
              Is(ints({0, 1, 0, 0, 0, 1}, {2, 3})));
  EXPECT_THAT(run_op("EyeLike", {ramp({2, 2})}, {{"k", -1}}), Is(floats({0, 0, 1, 0}, {2, 2})));
  EXPECT_THAT(run_op("EyeLike", {ramp({1, 2})}, {{"k", INT64_MIN}}), Is(floats({0, 0}, {1, 2})));
}

TEST(OneHot, LeavesIndicesOutOfRangeOff) {
  const std::vector<Tensor> inputs = {floats({1.5F, -2, 2}), floats({2}, {}), ints({7, 9})};
  EXPECT_THAT(run_op("OneHot", inputs), Is(ints({7, 9, 9, 7, 7, 7}, {3, 2})));
  EXPECT_THAT(run_op("OneHot", inputs, {{"axis", 0}}, 9), Is(ints({7, 7, 7, 9, 7, 7}, {2, 3})));
  EXPECT_THAT(refusal("OneHot", {ints({0}), ints({-1}), ints({0, 1})}), HasSubstr("negative"));
}

TEST(GatherND, LetsABatchOfOneServeEverySample) {
  EXPECT_THAT(run_op("GatherND", {ramp({1, 4}), ints({3, 0, -2}, {3, 1})}, {{"batch_dims", 1}}), Is(floats({3, 0, 2})));
  EXPECT_THAT(run_op("GatherND", {ramp({2, 1, 2}), ints({1, 0, 0, 1}, {2, 2, 1})}, {{"batch_dims", 2}}),
              Is(floats({1, 0, 2, 3}, {2, 2})));
  EXPECT_THAT(
      error_of([] { run_op("GatherND", {ramp({1, 2, 2}), ints({1, 0, 0, 1}, {2, 2, 1})}, {{"batch_dims", 2}}); }),
      HasSubstr("batch sizes"));
}

TEST(Scatter, TakesMeansThatNeitherWrapNorOverflow) {
  const auto means = [](const Tensor& data, const Tensor& updates) {
    const Tensor result = run_op("ScatterElements", {data, ints({0, 1, 1}), updates}, {{"reduction", "mean"}});
    EXPECT_THAT(run_op("ScatterND", {data, ints({0, 1, 1}, {3, 1}), updates}, {{"reduction", "mean"}}), Is(result));
    return result;
  };
  EXPECT_THAT(means(floats({1, 2, -0.0F}), floats({2, 3, 7})), Is(floats({1.5, 4, -0.0F})));
  EXPECT_THAT(means(ints({-1, INT64_MAX, 5}), ints({-2, INT64_MAX, INT64_MAX - 3})), Is(ints({-2, INT64_MAX - 1, 5})));
  constexpr double huge = 0x1p1023;
  EXPECT_THAT(means(Tensor::of<double>({huge, huge}), Tensor::of<double>({huge, huge, -double{infinity}})),
              Is(Tensor::of<double>({huge, -double{infinity}})));
}

}  // namespace
}  // namespace isonnx::test
