#include "lib/ops/base/evaluate.hpp"
#include "lib/ops/base/traits.hpp"
#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

Tensor scaled(const Tensor& x, const std::vector<float>& scales, const Attributes& attributes = {}) {
  return run_op("Resize", {x, {}, floats(scales)}, attributes);
}

Tensor sized(const Tensor& x, const std::vector<int64_t>& sizes, const Attributes& attributes = {}) {
  return run_op("Resize", {x, {}, {}, ints(sizes)}, attributes);
}

const Attributes floor_of_asymmetric = {{"coordinate_transformation_mode", "asymmetric"}, {"nearest_mode", "floor"}};

TEST(Resize, NearestRepeatsElementsOnEveryScaledAxis) {
  const Tensor x = noise({2, 3, 37, 41});
  Tensor expected = Tensor::allocate(DataType::float32, {2, 3, 111, 82});
  for (int64_t i = 0; i < expected.count(); ++i)
    expected.mutable_data<float>()[i] = x.data<float>()[i / 82 / 3 * 41 + i % 82 / 2];
  EXPECT_THAT(scaled(x, {1, 1, 3, 2}, floor_of_asymmetric), Is(expected));
}

TEST(Resize, NearestBreaksTiesAsAsked) {
  EXPECT_THAT(sized(ramp({4}), {2}), Is(floats({0, 2})));
  EXPECT_THAT(sized(ramp({4}), {2}, {{"nearest_mode", "round_prefer_ceil"}}), Is(floats({1, 3})));
}

TEST(Resize, AFloatScaleMeansTheRatioThatItRoundsFrom) {
  EXPECT_EQ(scaled(ramp({10}), {0.7F}).count(), 7);
  EXPECT_THAT(scaled(ramp({10}), {0.6F}, floor_of_asymmetric), Is(floats({0, 1, 3, 5, 6, 8})));
}

TEST(Resize, NearestMovesStrings) {
  EXPECT_THAT(scaled(Tensor::strings({"a", "b"}, {2}), {2}), Is(Tensor::strings({"a", "a", "b", "b"}, {4})));
}

TEST(Resize, LinearBlendsTheLastAxisFirst) {
  const int64_t height = 45;
  const int64_t width = 67;
  const Tensor x = noise({height, width});
  // Doubling puts each output a quarter of a step from one input, and three quarters from another.
  const auto blend = [](int64_t index, int64_t size, const auto& at) {
    const float weight = index % 2 == 0 ? 0.25F : 0.75F;
    const int64_t low = (index + 1) / 2 - 1;
    return weight * at(std::max<int64_t>(low, 0)) + (1 - weight) * at(std::min(low + 1, size - 1));
  };
  Tensor expected = Tensor::allocate(DataType::float32, {2 * height, 2 * width});
  for (int64_t i = 0; i < expected.count(); ++i)
    expected.mutable_data<float>()[i] = blend(i / (2 * width), height, [&](int64_t row) {
      return blend(i % (2 * width), width, [&](int64_t column) { return x.data<float>()[row * width + column]; });
    });
  EXPECT_THAT(scaled(x, {2, 2}, {{"mode", "linear"}}), Is(expected));
}

TEST(Resize, ShrinksBothAxesAsItDoesOneAfterTheOther) {
  for (const char* mode : {"linear", "cubic"}) {
    for (const int64_t channels : {1, 3}) {
      const Tensor x = noise({2, 61, 40, channels});
      const Attributes attributes = {{"mode", mode}};
      EXPECT_THAT(sized(x, {2, 9, 13, channels}, attributes),
                  Is(sized(sized(x, {2, 61, 13, channels}, attributes), {2, 9, 13, channels}, attributes)));
    }
  }
}

TEST(Resize, AntialiasWidensTheFilterWhenShrinking) {
  EXPECT_THAT(sized(floats({0, 0, 8, 0}), {2}, {{"mode", "linear"}, {"antialias", 1}}), Is(floats({1, 3})));
}

TEST(Resize, KeepsTheAspectRatioOnTheGivenAxes) {
  const auto shape_under = [](const char* policy) {
    return sized(ramp({1, 2, 4}), {6, 6}, {{"axes", {1, -1}}, {"keep_aspect_ratio_policy", policy}}).shape();
  };
  EXPECT_THAT(shape_under("not_larger"), ElementsAre(1, 3, 6));
  EXPECT_THAT(shape_under("not_smaller"), ElementsAre(1, 6, 12));
}

TEST(Resize, ExtrapolatesOutsideTheInput) {
  const Attributes crop = {
      {"mode", "linear"}, {"coordinate_transformation_mode", "tf_crop_and_resize"}, {"extrapolation_value", 9.0}};
  EXPECT_THAT(run_op("Resize", {ramp({5}), floats({0.125F, 1.125F}), {}, ints({3})}, crop), Is(floats({0.5, 2.5, 9})));
  EXPECT_THAT(run_op("Resize", {ramp({5}), floats({not_a_number, 1}), {}, ints({2})}, crop), Is(floats({9, 9})));
}

TEST(Resize, RoundsAndSaturatesIntegers) {
  EXPECT_THAT(scaled(Tensor::of<std::uint8_t>({0, 255}), {2}, {{"mode", "cubic"}}),
              Is(Tensor::of<std::uint8_t>({0, 58, 197, 255})));
}

TEST(Resize, ChannelsLastGivesTheSameBits) {
  const Tensor x = noise({2, 5, 4, 3});
  const auto channels_last = [](const Tensor& tensor) {
    return run_op("Transpose", {tensor}, {{"perm", {0, 2, 3, 1}}});
  };
  for (const char* mode : {"nearest", "linear", "cubic"}) {
    for (const std::vector<float>& scales : {std::vector<float>{1, 1, 2, 1.5}, {1, 1.4F, 0.5, 2}}) {
      const Tensor expected = channels_last(scaled(x, scales, {{"mode", mode}}));
      GraphBuilder g;
      const auto op = builtin_operators().instantiate(
          g.node("Resize", {g.constant(x), nullptr, g.floats(scales)}, {{"mode", mode}}));
      const Datum image = channels_last(x);
      const Datum factors = floats(scales);
      const Datum* inputs[] = {&image, nullptr, &factors};
      const OutputSpec spec = {.type = DataType::float32, .shape = expected.shape()};
      Datum result;
      ops::StandaloneHost host(1 << 20);
      ComputeContext context(host, inputs, {&spec, 1}, {&result, 1});
      ops::Traits::of(*op).compute_channels_last(context);
      EXPECT_THAT(result.tensor(), Is(expected)) << mode;
    }
  }
}

TEST(Resize, ReadsItsOlderForms) {
  const Tensor x = ramp({1, 1, 1, 2});
  const Tensor expected = floats({0, 0.5, 1, 1}, {1, 1, 1, 4});
  const Tensor scales = floats({1, 1, 1, 2});
  EXPECT_THAT(run_op("Upsample", {x}, {{"mode", "bilinear"}, {"height_scale", 1.0}, {"width_scale", 2.0}}, 6),
              Is(expected));
  EXPECT_THAT(run_op("Upsample", {x}, {{"mode", "linear"}, {"scales", {1.0, 1.0, 1.0, 2.0}}}, 7), Is(expected));
  EXPECT_THAT(run_op("Upsample", {x, scales}, {{"mode", "linear"}}, 9), Is(expected));
  EXPECT_THAT(run_op("Resize", {x, scales}, {{"mode", "linear"}}, 10), Is(expected));
  EXPECT_THAT(run_op("Resize", {ramp({2}), floats({}), floats({}), ints({4})}, {}, 11), Is(floats({0, 0, 1, 1})));
}

TEST(Resize, RejectsWhatItCannotSample) {
  EXPECT_THAT(error_of([] { scaled(ramp({2}), {-1}); }), HasSubstr("must be positive"));
  EXPECT_THAT(error_of([] { scaled(ramp({2}), {infinity}); }), HasSubstr("too long"));
  EXPECT_THAT(error_of([] { scaled(ramp({2, 2}), {2}); }), HasSubstr("expected 2 scales"));
  EXPECT_THAT(error_of([] { sized(ramp({0}), {2}); }), HasSubstr("cannot resize the empty"));
  EXPECT_THAT(error_of([] { sized(ramp({2}), {2}, {{"mode", "area"}}); }), HasSubstr("must be one of"));
}

TEST(GridSample, PadsAsAsked) {
  const Tensor x = floats({1, 2, 4}, {1, 1, 3});
  const auto sample = [&](const char* padding) {
    return run_op("GridSample", {x, floats({-1.5, 0.5, 2.5}, {1, 3, 1})},
                  {{"align_corners", 1}, {"padding_mode", padding}})
        .reshaped({3});
  };
  EXPECT_THAT(sample("zeros"), Is(floats({0.5, 3, 0})));
  EXPECT_THAT(sample("border"), Is(floats({1, 3, 4})));
  EXPECT_THAT(sample("reflection"), Is(floats({1.5, 3, 1.5})));
}

// With a third axis of one element, the same taps are found by the general loop.
TEST(GridSample, HasTheSameBitsInAPlaneAsInAVolume) {
  const Tensor x = noise({2, 3, 9, 11});
  const Tensor grid = run_op("Mul", {noise({2, 10, 15, 2}, 2), floats({1.2F})});
  const Tensor deep = run_op("Pad", {grid, ints({0, 0, 0, 0, 0, 0, 0, 1})}).reshaped({2, 1, 10, 15, 3});
  for (const int64_t corners : {0, 1}) {
    EXPECT_THAT(run_op("GridSample", {x, grid}, {{"align_corners", corners}}),
                Is(run_op("GridSample", {x.reshaped({2, 3, 1, 9, 11}), deep}, {{"align_corners", corners}})
                       .reshaped({2, 3, 10, 15})));
  }
}

TEST(GridSample, TakesCoordinatesThatAreNotFiniteAsFarOutside) {
  const Tensor grid = floats({not_a_number, 0, infinity, 0}, {1, 1, 2, 2});
  EXPECT_THAT(run_op("GridSample", {floats({1, 2}, {1, 1, 1, 2}), grid}, {{"padding_mode", "border"}}),
              Is(floats({1, 2}, {1, 1, 1, 2})));
}

TEST(AffineGrid, OfTheIdentitySamplesTheImageItself) {
  const Tensor x = noise({1, 3, 16, 8});
  const Tensor grid = run_op("AffineGrid", {floats({1, 0, 0, 0, 1, 0}, {1, 2, 3}), ints({1, 3, 16, 8})});
  for (const char* mode : {"nearest", "linear", "cubic"})
    EXPECT_THAT(run_op("GridSample", {x, grid}, {{"mode", mode}}), Is(x)) << mode;
}

TEST(GridSample, StopsAtADeadlineInsideOneBlockOfPoints) {
  EXPECT_TRUE(stops_at_deadline("GridSample", {ramp({1, 1 << 13, 1, 1, 1, 1, 1, 1}), noise({1, 64, 1, 1, 1, 1, 1, 6})},
                                {{"mode", "cubic"}, {"padding_mode", "border"}}));
}

TEST(RoiAlign, AveragesSamplesOfEachBin) {
  EXPECT_THAT(run_op("RoiAlign", {ramp({2, 1, 2, 4}), floats({0, 0, 4, 2}, {1, 4}), ints({1})}, {{"output_width", 2}}),
              Is(floats({10.5, 12.5}, {1, 1, 1, 2})));
}

// The samples of a bin lie evenly round a pixel's centre, so their mean is a ramp's value there.
TEST(RoiAlign, PoolsManySamplesBlockByBlock) {
  const Tensor x = ramp({1, 2, 7, 7});
  GraphBuilder g;
  g.output(g.op("RoiAlign", {g.input<float>({1, 2, 7, 7}), g.constant(floats({1, 1, 6, 6}, {1, 4})), g.ints({0})},
                {{"output_height", 5}, {"output_width", 5}, {"sampling_ratio", 256}}));
  EXPECT_THAT(Session(g.model()).run({{"x0", x}})[0],
              IsNear(run_op("Slice", {x, ints({1, 1}), ints({6, 6}), ints({2, 3})}), 4e-3));
}

TEST(RoiAlign, StopsAtADeadlineInsideOneRegion) {
  const auto stops = [](float bottom, const Attributes& bins) {
    return stops_at_deadline("RoiAlign", {ramp({1, 1, 2, 2}), floats({0, 0, 1, bottom}, {1, 4}), ints({0})}, bins);
  };
  EXPECT_TRUE(stops(1, {{"output_height", 512}, {"output_width", 512}, {"sampling_ratio", 256}}));
  EXPECT_TRUE(stops(0x1p36F, {{"output_height", 1 << 17}}));
}

TEST(RoiAlign, RejectsBadRegions) {
  const auto pool = [](float right, int64_t image) {
    return error_of([&] { run_op("RoiAlign", {ramp({1, 1, 2, 2}), floats({0, 0, right, 1}, {1, 4}), ints({image})}); });
  };
  EXPECT_THAT(pool(1, 1), HasSubstr("batch index 1 is out of range"));
  EXPECT_THAT(pool(1e30F, 0), HasSubstr("too large to sample"));
}

TEST(MaxRoiPool, TakesEachBinsLargestAndZeroOutsideTheImage) {
  EXPECT_THAT(run_op("MaxRoiPool", {ramp({1, 1, 2, 4}), floats({0, 0, 0, 5, 1}, {1, 5})}, {{"pooled_shape", {1, 3}}}),
              Is(floats({5, 7, 0}, {1, 1, 1, 3})));
}

TEST(MaxRoiPool, ClipsToTheLongestAxisOfAnEmptyImage) {
  EXPECT_THAT(run_op("MaxRoiPool", {ramp({1, 1, 0, INT64_MAX}), floats({0, 0, 0, 1e30F, 1}, {1, 5})},
                     {{"pooled_shape", {1, 1}}}),
              Is(floats({0}, {1, 1, 1, 1})));
}

TEST(MaxRoiPool, StopsAtADeadlineInsideOneRegion) {
  EXPECT_TRUE(stops_at_deadline("MaxRoiPool", {ramp({1, 1, 1 << 17, 1}), floats({0, 0, 0, 0, 1 << 17}, {1, 5})},
                                {{"pooled_shape", {1, 1 << 17}}}));
}

TEST(NonMaxSuppression, StopsAtADeadlineInsideOneClass) {
  constexpr int64_t count = 1 << 16;
  EXPECT_TRUE(stops_at_deadline("NonMaxSuppression",
                                {Tensor::zeros(DataType::float32, {1, count, 4}), ramp({1, 1, count}), ints({count})}));
}

TEST(NonMaxSuppression, PrefersTheFirstOfEqualScoresAndSkipsNaN) {
  const Tensor boxes = floats({0, 0, 1, 1, 1, 1, 0, 0, 5, 5, 6, 6, 8, 8, 9, 9}, {1, 4, 4});
  const Tensor scores = floats({0.5, 0.5, not_a_number, 0.75}, {1, 1, 4});
  EXPECT_THAT(run_op("NonMaxSuppression", {boxes, scores, ints({4}), floats({0.5})}),
              Is(ints({0, 0, 3, 0, 0, 0}, {2, 3})));
}

TEST(NonMaxSuppression, ComparesABoxWithAllThatAreKept) {
  // Forty boxes apart, and then one over each of the even ones, and one that only touches each of the others.
  std::vector<float> corners;
  std::vector<int64_t> kept;
  for (int i = 0; i < 80; ++i) {
    const float left = static_cast<float>(i % 40 * 3) + (i < 40 ? 0 : i % 2 == 0 ? 0.1F : 1);
    corners.insert(corners.end(), {-1, left, 1, left + 1});
    if (i < 40 || i % 2 == 1) kept.insert(kept.end(), {0, 0, i});
  }
  EXPECT_THAT(run_op("NonMaxSuppression", {floats(corners, {1, 80, 4}), run_op("Neg", {ramp({1, 1, 80})}), ints({80})}),
              Is(ints(kept, {60, 3})));
}

TEST(Resize, MakesTheCornersMeetThoughTheScaledSizeIsNotWhole) {
  EXPECT_THAT(run_op("Resize", {floats({0, 3, 6}), Tensor(), floats({1.5})},
                     {{"mode", "linear"}, {"coordinate_transformation_mode", "align_corners"}}),
              IsNear(floats({0, 2, 4, 6})));
}

}  // namespace
}  // namespace isonnx::test
