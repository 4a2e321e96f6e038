#include <cmath>
#include <isonnx/evaluation.hpp>
#include <isonnx/layer_errors.hpp>

#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

using ::testing::AllOf;
using ::testing::Not;

// Gives a layer's result from its input and its weights.
using Dense = std::function<Value*(GraphBuilder& g, int layer, Value* x, const Tensor& weights)>;

Model stack_of(const Dense& dense, bool keeps_names = true) {
  GraphBuilder g;
  Value* x = g.input<float>({"n", 16});
  for (int layer = 0; layer < 5; ++layer) {
    x = dense(g, layer, x, compute("Mul", {noise({16, 16}, 1 + layer), Tensor::scalar(0.25F)}));
    x->name = join_text(keeps_names ? "dense" : "other", layer);
    x = g.op("Tanh", {x});
    x->name = join_text(keeps_names ? "tanh" : "again", layer);
  }
  g.output(x);
  return g.model();
}

Value* plain_layer(GraphBuilder& g, int /*layer*/, Value* x, const Tensor& weights) {
  return g.op("MatMul", {x, g.constant(weights)});
}

Value* through_bytes(GraphBuilder& g, Value* x, float scale) {
  Value* bytes = g.op("QuantizeLinear", {x, g.scalar(scale), g.scalar<std::int8_t>(0)});
  return g.op("DequantizeLinear", {bytes, g.scalar(scale), g.scalar<std::int8_t>(0)});
}

const LayerOptions two_samples = {.samples = {{{"x0", noise({8, 16}, 7)}}, {{"x0", noise({3, 16}, 8)}}}};

TEST(LayerErrors, PutTheCoarseLayerFirstWithOrWithoutNames) {
  const Dense quantized = [](GraphBuilder& g, int layer, Value* x, const Tensor& weights) {
    return g.op("MatMul", {x, through_bytes(g, g.constant(weights), layer == 2 ? 0.3F : 0.004F)});
  };
  for (const bool keeps_names : {true, false}) {
    const LayerErrors errors = compare_layers(stack_of(plain_layer), stack_of(quantized, keeps_names), two_samples);
    ASSERT_EQ(errors.layers.size(), 10);
    EXPECT_EQ(errors.layers[0].value_a, "dense2");
    EXPECT_GT(errors.layers[1].own.snr_db, errors.layers[0].own.snr_db + 25);
    const LayerError& output = *std::ranges::find(errors.layers, true, &LayerError::is_output);
    EXPECT_EQ(output.own.snr_db, infinity);
    EXPECT_LT(output.accumulated.snr_db, 20);
  }
}

TEST(LayerErrors, CountQuantizingAResultTowardItsLayer) {
  const Dense quantized = [](GraphBuilder& g, int layer, Value* x, const Tensor& weights) {
    return through_bytes(g, plain_layer(g, layer, x, weights), layer == 3 ? 0.5F : 0.04F);
  };
  EXPECT_EQ(compare_layers(stack_of(plain_layer), stack_of(quantized), two_samples).layers[0].value_a, "dense3");
}

TEST(LayerErrors, AreWhatTheirDefinitionsGive) {
  const auto plus = [](const std::vector<float>& offsets) {
    GraphBuilder g;
    g.output(g.op("Add", {g.input<float>({2}), g.floats(offsets)}));
    return g.model();
  };
  const ErrorMeasures own =
      compare_layers(plus({0, 0}), plus({0.5, 0}), {.samples = {{{"x0", floats({3, 4})}}}}).layers.at(0).own;
  EXPECT_NEAR(own.snr_db, 20, 1e-9);
  EXPECT_NEAR(own.cosine, 26.5 / 5 / std::sqrt(28.25), 1e-12);
  EXPECT_EQ(own.largest, 0.5);
}

TEST(LayerErrors, NameTheLayerWhereFloat16Overflows) {
  const auto chain = [](DataType type) {
    GraphBuilder g;
    Value* large = g.op("Mul", {g.input(type, {"n", 16}), g.constant(converted(Tensor::scalar(300.0F), type))});
    g.output(g.op("Sqrt", {g.op("Mul", {large, large})}));
    return g.model();
  };
  const LayerErrors errors = compare_layers(chain(DataType::float32), chain(DataType::float16), two_samples);
  EXPECT_EQ(errors.layers[0].position, 1);
  EXPECT_EQ(errors.layers[0].own.snr_db, -infinity);
}

TEST(LayerErrors, CompareTwoLevels) {
  const Model model = stack_of([](GraphBuilder& g, int layer, Value* x, const Tensor& weights) {
    Value* product = plain_layer(g, layer, x, weights);
    return layer == 1 ? g.op("Mul", {product, g.scalar(0.3F)}) : product;
  });
  LayerOptions options = two_samples;
  options.session.level = Level::exact;
  for (const LayerError& layer : compare_layers(model, model, options).layers) EXPECT_EQ(layer.accumulated.largest, 0);
  options.session.level = Level::relaxed;
  const LayerErrors errors = compare_layers(model, model, options);
  EXPECT_EQ(errors.layers[0].value_a, "dense1");
  EXPECT_GT(errors.layers[0].own.largest, 0);
  EXPECT_EQ(errors.layers[1].own.largest, 0);
}

TEST(LayerChart, KeepsNamesAsText) {
  const std::string svg = layer_chart({.layers = {{.value_a = "<script>&\x01\"", .own = {.snr_db = -infinity}}}});
  EXPECT_THAT(svg,
              AllOf(HasSubstr("&#60;script&#62;&#38;\\x01&#34;"), Not(HasSubstr("<script")), Not(HasSubstr("nan"))));
}

}  // namespace
}  // namespace isonnx::test
