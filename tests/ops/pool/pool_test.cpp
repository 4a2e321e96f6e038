#include <sys/resource.h>

#include <algorithm>
#include <numeric>

#include "lib/ops/base/evaluate.hpp"
#include "lib/ops/base/traits.hpp"
#include "tests/ops/reduce/definitions.hpp"

namespace isonnx::test {
namespace {

// Moves the channel axis to the end, or back from there.
Tensor move_channels(const Tensor& x, const Shape& shape, bool to_last) {
  const int64_t channels = to_last ? x.shape()[1] : shape[1];
  const int64_t area = x.count() / shape[0] / channels;
  Tensor y = Tensor::allocate(DataType::float32, shape);
  for (int64_t first = 0; first < x.count(); ++first) {
    const int64_t last = (first / area / channels * area + first % area) * channels + first / area % channels;
    y.mutable_data<float>()[to_last ? last : first] = x.data<float>()[to_last ? first : last];
  }
  return y;
}

Shape with_channels_last(const Shape& shape) {
  Shape moved = shape;
  std::rotate(moved.begin() + 1, moved.begin() + 2, moved.end());
  return moved;
}

// Calls the channels-last step itself, since a session chooses its own layout.
void expect_in_both_layouts(std::string_view op_type, const Tensor& x, const Attributes& attributes,
                            const Tensor& expected) {
  const int opset = op_type.starts_with("Reduce") ? 17 : newest_opset;  // where the axes are an attribute
  EXPECT_THAT(run_op(op_type, {x}, attributes, opset), Is(expected)) << join_text(op_type, " of ", x);
  GraphBuilder g(opset);
  const auto op = builtin_operators().instantiate(g.node(op_type, {g.input<float>({})}, attributes));
  const Datum input = move_channels(x, with_channels_last(x.shape()), true);
  const Datum* inputs[] = {&input};
  const OutputSpec specs[] = {{.type = DataType::float32, .shape = with_channels_last(expected.shape())}};
  for (const Isa isa : supported_isas()) {
    ops::StandaloneHost host(SIZE_MAX, isa);
    Datum outputs[1];
    ComputeContext context(host, inputs, specs, outputs);
    ops::Traits::of(*op).compute_channels_last(context);
    EXPECT_THAT(move_channels(outputs[0].tensor(), expected.shape(), false), Is(expected))
        << join_text(op_type, " of ", x, ", channels last on ", isa);
  }
}

struct Problem {
  Shape input;
  Shape kernel;
  Shape strides;
  Shape dilations;
  Shape pads;
  bool ceil_mode = false;

  Attributes attributes() const {
    return {{"kernel_shape", kernel},
            {"strides", strides},
            {"dilations", dilations},
            {"pads", pads},
            {"ceil_mode", ceil_mode}};
  }

  Shape output() const {
    Shape shape = input;
    for (std::size_t a = 0; a < kernel.size(); ++a) {
      const int64_t room = input[a + 2] + pads[a] + pads[a + kernel.size()] - (kernel[a] - 1) * dilations[a] - 1;
      shape[a + 2] = (room + (ceil_mode ? strides[a] - 1 : 0)) / strides[a] + 1;
      if (ceil_mode && (shape[a + 2] - 1) * strides[a] >= input[a + 2] + pads[a]) --shape[a + 2];
    }
    return shape;
  }

  // Gives `pool` each window's elements in row-major order, and the count of its taps that do not overhang.
  Tensor solve(const Tensor& x, const std::function<float(const std::vector<float>&, int)>& pool) const {
    const Shape shape = output();
    const int64_t outputs = shape.count(2, shape.size());
    const int64_t inputs = input.count(2, input.size());
    Tensor y = Tensor::allocate(DataType::float32, shape);
    for (int64_t o = 0; o < outputs; ++o) {
      std::vector<int64_t> offsets = {0};
      int counted = 1;
      for (std::size_t a = 0; a < kernel.size(); ++a) {
        const int64_t start = o / shape.count(a + 3, shape.size()) % shape[a + 2] * strides[a] - pads[a];
        std::vector<int64_t> longer;
        for (const int64_t offset : offsets)
          for (int64_t tap = 0, at = start; tap < kernel[a]; ++tap, at += dilations[a])
            if (at >= 0 && at < input[a + 2]) longer.push_back(offset * input[a + 2] + at);
        offsets = longer;
        counted *= std::min(kernel[a], (input[a + 2] + pads[a + kernel.size()] - 1 - start) / dilations[a] + 1);
      }
      std::vector<float> window(offsets.size());
      for (int64_t plane = 0; plane < input[0] * input[1]; ++plane) {
        for (std::size_t i = 0; i < offsets.size(); ++i) window[i] = x.data<float>()[plane * inputs + offsets[i]];
        y.mutable_data<float>()[plane * outputs + o] = pool(window, counted);
      }
    }
    return y;
  }
};

// Few and many planes, narrow and wide rows, several bands, every stride's path, and windows of padding alone.
const std::vector<Problem> problems = {
    {{1, 2, 75}, {4}, {1}, {1}, {2, 1}},
    {{2, 19, 9}, {2}, {3}, {2}, {0, 1}, true},
    {{1, 3, 45, 131}, {3, 3}, {2, 2}, {1, 1}, {1, 1, 1, 1}},
    {{1, 9, 14, 32}, {3, 3}, {1, 1}, {1, 1}, {1, 1, 1, 1}},
    {{1, 2, 9, 63}, {3, 3}, {1, 2}, {1, 2}, {2, 3, 0, 2}, true},
    {{1, 9, 6, 36}, {2, 2}, {2, 2}, {1, 1}, {0, 0, 0, 0}},
    {{1, 70, 7, 8}, {3, 3}, {2, 2}, {1, 1}, {0, 0, 0, 0}, true},
    {{2, 17, 5, 5}, {5, 5}, {1, 1}, {1, 1}, {0, 0, 0, 0}},
    {{1, 77, 7, 9}, {5, 7}, {1, 1}, {1, 1}, {2, 3, 2, 3}},
    {{2, 21, 14, 19}, {13, 11}, {2, 1}, {1, 1}, {6, 5, 6, 5}},
    {{2, 51, 17, 10}, {9, 6}, {1, 1}, {1, 1}, {4, 3, 4, 2}},
    {{1, 10, 8, 15}, {13, 5}, {1, 2}, {1, 2}, {6, 9, 7, 4}, true},
    {{1, 33, 19, 7}, {7, 7}, {1, 1}, {1, 1}, {0, 0, 2, 0}},
    {{1, 9, 3, 3, 12}, {2, 3, 6}, {1, 2, 1}, {1, 1, 1}, {1, 1, 2, 0, 0, 3}, true},
    {{1, 3, 4, 4}, {6, 5}, {1, 1}, {1, 1}, {1, 0, 1, 1}},
    {{1, 2, 11, 50}, {2, 3}, {1, 3}, {3, 2}, {1, 2, 0, 2}, true},
    {{1, 1, 3, 4}, {2, 2}, {1, 1}, {4, 1}, {1, 3, 1, 2}},
    {{1, 2, 3, 4}, {3, 2}, {1, 90}, {1, 1}, {1, 100, 1, 0}},
    {{1, 2, 5, 4, 21}, {3, 2, 2}, {2, 1, 1}, {1, 2, 1}, {1, 0, 1, 1, 1, 0}},
    {{1, 20, 4, 4, 5}, {2, 2, 3}, {1, 2, 2}, {2, 1, 1}, {1, 1, 0, 0, 1, 1}, true},
};

float running_sum(const std::vector<float>& window) {
  float sum = 0;
  for (const float value : window) sum += value;
  return sum;
}

float window_max(const std::vector<float>& window, int /*counted*/) { return defined_max(window); }

float window_mean(const std::vector<float>& window, int /*counted*/) {
  return running_sum(window) / static_cast<float>(window.size());
}

TEST(MaxPool, IgnoresPaddingPropagatesNaNAndOrdersTheZeros) {
  for (const Problem& problem : problems) {
    const Tensor x = sprinkled(problem.input, 8, {0.0F, -0.0F, -0.0F, not_a_number, -infinity, 1});
    expect_in_both_layouts("MaxPool", x, problem.attributes(), problem.solve(x, window_max));
  }
}

TEST(AveragePool, SumsInRowMajorOrderAndDividesByTheElements) {
  for (const Problem& problem : problems) {
    const Tensor x = noise(problem.input);
    expect_in_both_layouts("AveragePool", x, problem.attributes(), problem.solve(x, window_mean));
  }
}

TEST(AveragePool, CountsPaddingOnRequestButNeverTheOverhang) {
  for (const Problem& problem : problems) {
    const Tensor x = noise(problem.input);
    Attributes attributes = problem.attributes();
    attributes.emplace_back("count_include_pad", 1);
    expect_in_both_layouts("AveragePool", x, attributes, problem.solve(x, [](const auto& window, int counted) {
      return running_sum(window) / static_cast<float>(counted);
    }));
  }
}

TEST(MaxPool, TakesAWideWindowAxisByAxis) {
  const Problem problem = {{2, 2, 17, 30}, {5, 7}, {1, 1}, {2, 1}, {9, 0, 3, 4}};
  const Tensor x = noise(problem.input);
  EXPECT_THAT(run_op("MaxPool", {x}, problem.attributes()), Is(problem.solve(x, window_max)));
}

TEST(Pool, TakesMoreThanThreeSpatialAxes) {
  const Problem problem = {{1, 18, 3, 2, 3, 4}, {2, 2, 1, 3}, {1, 1, 2, 1}, {1, 1, 1, 1}, {0, 1, 0, 1, 1, 0, 0, 1}};
  const Tensor x = noise(problem.input);
  EXPECT_THAT(run_op("MaxPool", {x}, problem.attributes()), Is(problem.solve(x, window_max)));
  EXPECT_THAT(run_op("AveragePool", {x}, problem.attributes()), Is(problem.solve(x, window_mean)));
}

TEST(Pool, SpendsNothingOnAHugeWindowOfPadding) {
  constexpr int huge = 1 << 30;
  const Attributes window = {{"kernel_shape", {huge, huge}}, {"strides", {huge, huge}}, {"pads", {0, 0, huge, huge}}};
  EXPECT_THAT(run_op("MaxPool", {ramp({1, 1, 2, 2})}, window), Is(floats({3}, {1, 1, 1, 1})));
}

TEST(Pool, SpendsNothingOnTheOtherAxesOfAnEmptyInput) {
  constexpr int huge = 1 << 30;
  EXPECT_THAT(run_op("MaxPool", {ramp({1, 1, huge, huge, 0})},
                     {{"kernel_shape", {huge, huge, 1}}, {"pads", {0, 0, 1, 0, 0, 0}}}),
              Is(floats({-infinity}, {1, 1, 1, 1, 1})));
}

// A copy with a padded row for each phase of the stride would take a GiB.
TEST(Pool, MakesNoHugeCopyForAWideStride) {
  constexpr int width = 1 << 19;
  const Attributes window = {{"kernel_shape", {15, 1}}, {"strides", {1, 2 * width}}, {"pads", {7, 0, 7, 0}}};
  GraphBuilder g;
  g.output(g.op("MaxPool", {g.input<float>({1, 1, 1, width})}, window));
  const auto peak_kib = [] {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
  };
  const int64_t before = peak_kib();
  EXPECT_THAT(Session(g.model(), {.level = Level::none}).run({{"x0", ramp({1, 1, 1, width})}})[0],
              Is(floats({0}, {1, 1, 1, 1})));
  EXPECT_LT(peak_kib() - before, 256 << 10);
}

TEST(Pool, TakesARowOfLongWindowsInPieces) {
  const Tensor x = noise({1, 1, 3200});
  Tensor expected = Tensor::zeros(DataType::float32, {1, 1, 1201});
  for (int64_t i = 0; i < expected.count(); ++i) {
    const float* window = x.data<float>() + i;
    expected.mutable_data<float>()[i] = std::accumulate(window, window + 2000, 0.0F) / 2000;
  }
  expect_in_both_layouts("AveragePool", x, {{"kernel_shape", {2000}}}, expected);
}

TEST(Pool, StopsAtADeadlineInsideOneRow) {
  const Attributes window = {{"kernel_shape", {1 << 17}}, {"auto_pad", "SAME_UPPER"}};
  for (const DataType type : {DataType::float32, DataType::float64})
    EXPECT_TRUE(stops_at_deadline("AveragePool", {Tensor::zeros(type, {1, 1, 1 << 17})}, window)) << to_string(type);
}

TEST(Pool, TakesAnEmptyBatch) {
  EXPECT_THAT(run_op("AveragePool", {ramp({0, 2, 4})}, {{"kernel_shape", {2}}}), Is(ramp({0, 2, 3})));
}

TEST(Pool, RejectsBadArguments) {
  EXPECT_THAT(error_of([] { run_op("MaxPool", {ramp({1, 1, 4})}); }), HasSubstr("'kernel_shape' is missing"));
  EXPECT_THAT(error_of([] { run_op("MaxPool", {ramp({1, 1, 4})}, {{"kernel_shape", {2, 2}}}); }), HasSubstr("rank 4"));
  EXPECT_THAT(error_of([] { run_op("AveragePool", {ints({1}, {1, 1, 1})}, {{"kernel_shape", {1}}}); }),
              HasSubstr("cannot be of type int64"));
}

TEST(MaxPool, IndexesTheFirstMaximumInTheWholeTensor) {
  const Tensor x = Tensor::of<std::int8_t>({1, 5, 2, 5, 0, 9, -128, -128, -128, -128, -128, -7}, {1, 2, 2, 3});
  const Attribute kernel("kernel_shape", {2, 2});
  EXPECT_THAT(
      run_node("MaxPool", {x}, {kernel}, 2),
      ElementsAre(Is(Tensor::of<std::int8_t>({5, 9, -128, -7}, {1, 2, 1, 2})), Is(ints({1, 5, 6, 11}, {1, 2, 1, 2}))));
  EXPECT_THAT(run_node("MaxPool", {x}, {kernel, {"storage_order", 1}}, 2)[1], Is(ints({2, 5, 6, 11}, {1, 2, 1, 2})));
}

TEST(MaxPool, GivesTheSameValuesWithIndices) {
  const Problem& problem = problems[8];
  const Tensor x = sprinkled(problem.input, 3, {0.0F, -0.0F, not_a_number});
  EXPECT_THAT(run_node("MaxPool", {x}, problem.attributes(), 2)[0], Is(problem.solve(x, window_max)));
}

TEST(LpPool, TakesTheNormOfEachWindow) {
  const Tensor x = floats({3, -4, 0}, {1, 1, 3});
  expect_in_both_layouts("LpPool", x, {{"kernel_shape", {2}}, {"pads", {1, 0}}}, floats({3, 5, 4}, {1, 1, 3}));
  EXPECT_THAT(run_op("LpPool", {x}, {{"kernel_shape", {3}}, {"p", 3.0F}}, 1), IsNear(floats({4.4979414F}, {1, 1, 1})));
}

TEST(MaxUnpool, CountsItsIndicesInTheOutput) {
  const Tensor x = floats({5, 6}, {1, 2, 1});
  const Attributes window = {{"kernel_shape", {2}}};
  EXPECT_THAT(run_op("MaxUnpool", {x, ints({1, 2}, {1, 2, 1})}, window), Is(floats({0, 5, 6, 0}, {1, 2, 2})));
  EXPECT_THAT(run_op("MaxUnpool", {x, ints({2, 4}, {1, 2, 1}), ints({1, 2, 3})}, window),
              Is(floats({0, 0, 5, 0, 6, 0}, {1, 2, 3})));
  EXPECT_THAT(error_of([&] { run_op("MaxUnpool", {x, ints({1, 4}, {1, 2, 1})}, window); }),
              HasSubstr("index 4 is out of range"));
}

Tensor per_plane(const Tensor& x, float (*reduce)(const std::vector<float>&)) {
  Shape shape = x.shape();
  std::fill(shape.begin() + 2, shape.end(), 1);
  return for_each_line(x.reshaped({shape.count(), x.count() / shape.count(), 1}), reduce).reshaped(shape);
}

TEST(GlobalAveragePool, SumsInOneOrderInEitherLayout) {
  for (const Shape& shape : {Shape{2, 5, 33}, Shape{1, 300, 7, 7}, Shape{2, 19, 40, 60}, Shape{1, 3, 2, 3, 2}})
    expect_in_both_layouts("GlobalAveragePool", noise(shape), {}, per_plane(noise(shape), defined_mean));
}

TEST(GlobalAveragePool, HasTheBitsOfReduceMean) {
  const Tensor x = noise({2, 20, 13, 13});
  expect_in_both_layouts("ReduceMean", x, {{"axes", {-1, -2}}}, run_op("GlobalAveragePool", {x}));
}

// Every channel holds the same values in another order, so rounding alone picks the top class. A layout that summed in
// an order of its own would pick another.
TEST(GlobalAveragePool, KeepsTheTopClassOfNearTiesAtEveryLevel) {
  constexpr int64_t channels = 37;
  const Tensor plane = noise({169});
  Tensor x = Tensor::allocate(DataType::float32, {1, channels, 13, 13});
  Tensor identity = Tensor::zeros(DataType::float32, {channels, channels, 1, 1});
  for (int64_t c = 0; c < channels; ++c) {
    identity.mutable_data<float>()[c * channels + c] = 1;
    for (int64_t i = 0; i < 169; ++i)
      x.mutable_data<float>()[c * 169 + i] = plane.data<float>()[(i * (c + c / 12 + 1) + c) % 169];
  }
  const auto top_class = [](const Tensor& means) { return run_op("ArgMax", {means}, {{"axis", 1}}); };
  const Tensor means = per_plane(x, defined_mean);
  ASSERT_NE(top_class(means), top_class(per_plane(x, [](const auto& values) { return running_sum(values) / 169; })));

  GraphBuilder g;
  Value* features = g.op("Conv", {g.input<float>({1, channels, 13, 13}), g.constant(identity)});
  Value* pooled = g.op("GlobalAveragePool", {features});
  g.output(pooled);
  g.output(g.op("ArgMax", {pooled}, {{"axis", 1}}));
  EXPECT_THAT(run_everywhere(g.model(), {x}), ElementsAre(Is(means), Is(top_class(means))));
}

TEST(GlobalAveragePool, StaysAccurateOverAMillionValues) {
  const Tensor x = floats(std::vector<float>(1 << 20, 100.1F), {1, 1, 1024, 1024});
  EXPECT_THAT(run_op("GlobalAveragePool", {x}), IsNear(floats({100.1F}, {1, 1, 1, 1}), 1e-6));
}

TEST(GlobalMaxPool, TakesTheMaximumInEitherLayout) {
  const Tensor x = sprinkled({2, 21, 5, 7}, 30, {0.0F, -0.0F, not_a_number});
  expect_in_both_layouts("GlobalMaxPool", x, {}, per_plane(x, defined_max));
}

TEST(GlobalLpPool, TakesTheNormOfEachPlane) {
  const Tensor x = floats({3, -4, 5, 12}, {1, 2, 2});
  expect_in_both_layouts("GlobalLpPool", x, {}, floats({5, 13}, {1, 2, 1}));
  expect_in_both_layouts("GlobalLpPool", x, {{"p", 1}}, floats({7, 17}, {1, 2, 1}));
}

TEST(Pool, KeepsAWindowThatOverhangsByLessThanAStride) {
  const Attributes window = {{"kernel_shape", {3, 2}}, {"strides", {3, 2}}};
  const Tensor x = floats({1, 2, 3, 4, 5, 6, 7, 8}, {1, 1, 2, 4});
  expect_in_both_layouts("AveragePool", x, window, floats({3.5, 5.5}, {1, 1, 1, 2}));
  expect_in_both_layouts("MaxPool", x, window, floats({6, 8}, {1, 1, 1, 2}));
}

TEST(Pool, GivesNoOutputForAWindowThatOverhangsByOneStride) {
  const Attributes window = {{"kernel_shape", {5}}, {"strides", {2}}};
  for (const int64_t size : {2, 3})
    EXPECT_THAT(run_op("MaxPool", {ramp({1, 1, size})}, window), Is(floats({}, {1, 1, 0})));
  EXPECT_THAT(error_of([&] { run_op("MaxPool", {ramp({1, 1, 1})}, window); }), HasSubstr("does not fit"));
}

TEST(Pool, RefusesToOverhangAnEmptyAxis) {
  EXPECT_THAT(error_of([] { run_op("MaxPool", {ramp({1, 1, 0})}, {{"kernel_shape", {1}}, {"strides", {2}}}); }),
              HasSubstr("does not fit"));
}

}  // namespace
}  // namespace isonnx::test
