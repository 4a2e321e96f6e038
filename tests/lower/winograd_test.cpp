#include "tests/lower/steps.hpp"

namespace isonnx::test {
namespace {

Tensor run_relaxed(const GraphBuilder& g, const Tensor& x, SessionOptions options = {}) {
  options.level = Level::relaxed;
  return Session(g.model(), options).run({{"x0", x}})[0];
}

std::vector<std::string> winograd_notes(const GraphBuilder& g, Level level = Level::relaxed) {
  const Session session(g.model(), {.level = level});
  std::vector<std::string> notes;
  for (const auto* entries : {&session.report().applied, &session.report().declined})
    for (const Report::Entry& entry : *entries)
      if (entry.pass == "use_winograd") notes.push_back(entry.reason);
  return notes;
}

GraphBuilder layer(const std::vector<DeclaredDim>& image, const Shape& weights, const Attributes& attributes,
                   const char* activation = "Relu") {
  GraphBuilder g;
  const Tensor small = run_op("Mul", {noise(weights, 2), Tensor::scalar(0.03F)});
  g.output(
      g.op(activation,
           {g.op("Conv", {g.input(DataType::float32, image), g.constant(small), g.constant(noise({weights[0]}, 3))},
                 attributes)}));
  return g;
}

TEST(Winograd, IsNearTheDirectFormAndHasTheSameBitsEverywhere) {
  struct Case {
    Shape image;
    int64_t filters;
    Shape pads;
    const char* activation;
  };
  for (const Case& each : {Case{{3, 19, 13, 22}, 21, {1, 1, 1, 1}, "Relu"},
                           {{2, 16, 9, 8}, 16, {0, 2, 0, 5}, "Tanh"},
                           {{2, 272, 6, 7}, 243, {1, 1, 1, 1}, "Relu"}}) {
    const Shape weights = {each.filters, each.image[1], 3, 3};
    const GraphBuilder g = layer({"n", each.image[1], "h", "w"}, weights, {{"pads", each.pads}}, each.activation);
    const Tensor x = noise(each.image);
    const Tensor direct = Session(g.model()).run({{"x0", x}})[0];
    const Tensor expected = run_relaxed(g, x, {.threads = 1, .isa = Isa::scalar});
    EXPECT_THAT(expected, IsNear(direct, 3e-5));
    EXPECT_NE(expected, direct);
    for (const Isa isa : supported_isas()) EXPECT_THAT(run_relaxed(g, x, {.threads = 3, .isa = isa}), Is(expected));

    const auto last = [](const Tensor& batch) { return run_op("Gather", {batch, ints({-1})}); };
    EXPECT_THAT(run_relaxed(g, last(x)), Is(last(expected)));
    const GraphBuilder fixed =
        layer({each.image.begin(), each.image.end()}, weights, {{"pads", each.pads}}, each.activation);
    EXPECT_THAT(run_relaxed(fixed, x), Is(expected));
  }
}

TEST(Winograd, KeepsItsBitsInANetworkOfLargeImages) {
  GraphBuilder g;
  Value* x = conv(g, g.input<float>({1, 1, 90, 70}), {16, 1, 1, 1});
  Value* sum = g.op("Add", {conv(g, x, {16, 16, 3, 3}), x});
  g.output(g.op("Concat", {conv(g, sum, {17, 16, 3, 3}), conv(g, sum, {3, 16, 1, 1})}, {{"axis", 1}}));
  const Tensor image = noise({1, 1, 90, 70});
  const Tensor expected = run_relaxed(g, image, {.threads = 1});
  EXPECT_THAT(run_relaxed(g, image, {.threads = 5}), Is(expected));
  EXPECT_EQ(digest(expected), "2b3977e7290ff89a");
  EXPECT_THAT(expected, IsNear(Session(g.model()).run({{"x0", image}})[0], 5e-3));
}

TEST(Winograd, LeavesASmallOutputToTheDirectForm) {
  const GraphBuilder g = layer({1, 16, "h", "w"}, {16, 16, 3, 3}, {});
  const Tensor x = noise({1, 16, 7, 20});
  EXPECT_THAT(run_relaxed(g, x), Is(Session(g.model()).run({{"x0", x}})[0]));
  EXPECT_THAT(winograd_notes(layer({1, 16, 7, 20}, {16, 16, 3, 3}, {})), ElementsAre("its output is small"));
}

TEST(Winograd, Declines) {
  EXPECT_THAT(winograd_notes(layer({1, 16, 20, 20}, {16, 16, 3, 3}, {}), Level::exact), ::testing::IsEmpty());
  EXPECT_THAT(winograd_notes(layer({1, 8, 20, 20}, {16, 8, 3, 3}, {})), ElementsAre("it has few channels"));
  for (const char* attribute : {"strides", "dilations"})
    EXPECT_THAT(winograd_notes(layer({1, 16, 20, 20}, {16, 16, 3, 3}, {{attribute, {1, 2}}})),
                ElementsAre(HasSubstr(attribute)));
  EXPECT_THAT(winograd_notes(layer({1, 32, 20, 20}, {32, 16, 3, 3}, {{"group", 2}})), ElementsAre(HasSubstr("groups")));
}

}  // namespace
}  // namespace isonnx::test
