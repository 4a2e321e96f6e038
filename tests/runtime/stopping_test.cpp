// Work that a parallel loop cannot cut up: one sort, one transform, one line.

#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

TEST(Deadline, StopsASort) {
  const Tensor values = noise({2'000'000});
  EXPECT_TRUE(stops_at_deadline("Unique", {values}));
  EXPECT_TRUE(stops_at_deadline("Unique", {Tensor::zeros(DataType::int8, {64, 1 << 20})}, {{"axis", 0}}));
  EXPECT_TRUE(stops_at_deadline("TopK", {values, ints({values.count()})}));
}

TEST(Deadline, StopsOneLongTransform) {
  for (const int64_t length : {1 << 21, 300'007}) EXPECT_TRUE(stops_at_deadline("DFT", {noise({1, length, 1})}));
}

TEST(Deadline, StopsOneLongLine) {
  const Tensor line = Tensor::zeros(DataType::float32, {1 << 24});
  EXPECT_TRUE(stops_at_deadline("CumSum", {line, Tensor::scalar<int64_t>(0)}));
  EXPECT_TRUE(stops_at_deadline("ArgMax", {Tensor::zeros(DataType::uint8, {1 << 26})}));
  EXPECT_TRUE(stops_at_deadline("ScatterElements", {floats({0}), Tensor::zeros(DataType::int64, line.shape()), line},
                                {{"reduction", "add"}}));
}

TEST(Deadline, StopsABandOfAPool) {
  EXPECT_TRUE(stops_at_deadline("MaxPool", {Tensor::zeros(DataType::float32, {1, 1, 259, 1 << 14})},
                                {{"kernel_shape", {256, 256}}}));
}

// The whole image's band goes in pieces, and that of a strip of it does not.
TEST(Deadline, CostsABandOfAPoolNoneOfItsBits) {
  const auto strip = [](const Tensor& image, int64_t first) {
    return run_op("Slice", {image, ints({first}), ints({INT64_MAX}), ints({3})});
  };
  GraphBuilder g;
  const Attributes window = {{"kernel_shape", {256, 256}}, {"pads", {1, 0, 0, 9}}};
  g.output(g.op("AveragePool", {g.input<float>({1, 1, 256, "w"})}, window));
  const Session session(g.model(), {.level = Level::none});
  const Tensor image = noise({1, 1, 256, 1500});
  EXPECT_THAT(strip(session.run({{"x0", image}})[0], 700), Is(session.run({{"x0", strip(image, 700)}})[0]));
}

TEST(Deadline, StopsPrintingNumbers) { EXPECT_TRUE(stops_at_deadline("Cast", {noise({1'000'000})}, {{"to", 8}})); }

}  // namespace
}  // namespace isonnx::test
