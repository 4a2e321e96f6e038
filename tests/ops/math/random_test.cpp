#include <algorithm>
#include <cmath>

#include "tests/ops/math/typed_values.hpp"

namespace isonnx::test {
namespace {

constexpr int64_t many = 20'000;

// The mean of a power of the elements.
double moment(const Tensor& tensor, int power) {
  const Tensor wide = cast(tensor, DataType::float64);
  double sum = 0;
  for (const double x : wide.values<double>()) sum += std::pow(x, power);
  return sum / static_cast<double>(tensor.count());
}

Tensor filled(float value) { return floats(std::vector<float>(many, value)); }

TEST(Random, UniformFillsItsInterval) {
  const Tensor x = run_op("RandomUniform", {}, {{"shape", {many}}, {"low", -1.0F}, {"high", 3.0F}});
  EXPECT_THAT(std::ranges::min(x.values<float>()), testing::AllOf(testing::Ge(-1), testing::Lt(-0.99F)));
  EXPECT_THAT(std::ranges::max(x.values<float>()), testing::AllOf(testing::Le(3), testing::Gt(2.99F)));
  EXPECT_NEAR(moment(x, 1), 1, 0.04);
}

TEST(Random, UniformStaysBelowOneInHalves) {
  const Tensor x = cast(run_op("RandomUniformLike", {filled(0)}, {{"dtype", DataType::bfloat16}}), DataType::float32);
  EXPECT_EQ(std::ranges::max(x.values<float>()), 255.0F / 256);
}

TEST(Random, NormalHasTheMomentsOfItsDistribution) {
  const Tensor x = run_op("RandomNormalLike", {filled(0)});
  EXPECT_NEAR(moment(x, 1), 0, 0.03);
  EXPECT_NEAR(moment(x, 2), 1, 0.05);
  EXPECT_NEAR(moment(x, 4), 3, 0.3);
  EXPECT_THAT(run_op("RandomNormal", {}, {{"shape", {2}}, {"mean", 5.0F}, {"scale", 0.0F}}), Is(floats({5, 5})));
}

TEST(Random, NodesDrawAlikeOnlyIfTheyShareASeed) {
  GraphBuilder g;
  for (const float seed : {1.0F, 1.0F, 2.0F}) g.output(g.op("RandomUniform", {}, {{"shape", {4}}, {"seed", seed}}));
  for (int i = 0; i < 2; ++i) g.output(g.op("RandomUniform", {}, {{"shape", {4}}}));
  const std::vector<Tensor> draws = run_everywhere(g.model(), {});
  EXPECT_EQ(draws[0], draws[1]);
  EXPECT_NE(draws[0], draws[2]);
  EXPECT_NE(draws[3], draws[4]);
}

TEST(Random, RejectsBadParameters) {
  EXPECT_THAT(error_of_op("RandomNormal", {}, {{"shape", {-1}}}), HasSubstr("negative dimension"));
  EXPECT_THAT(error_of_op("RandomUniformLike", {ints({1})}), HasSubstr("cannot be of type int64"));
  EXPECT_THAT(error_of_op("Multinomial", {floats({0, not_a_number}, {1, 2})}), HasSubstr("no NaN"));
  EXPECT_THAT(error_of_op("Multinomial", {floats({}, {1, 0})}), HasSubstr("no classes"));
  EXPECT_THAT(error_of_op("Dropout", {ramp({2}), Tensor::scalar(1.0F), Tensor::scalar(true)}), HasSubstr("[0, 1)"));
}

TEST(Bernoulli, SucceedsAsOftenAsItsInputSays) {
  EXPECT_NEAR(moment(run_op("Bernoulli", {filled(0.2F)}), 1), 0.2, 0.015);
  EXPECT_THAT(run_op("Bernoulli", {floats({0, 1})}, {{"dtype", DataType::boolean}}), Is(of<bool>({false, true})));
}

TEST(Multinomial, DrawsByTheSoftmaxOfEachRow) {
  const Tensor logits = floats({1000, -infinity, 1000 + std::log(3.0F), -infinity, 0, -infinity}, {2, 3});
  const Tensor classes = run_op("Multinomial", {logits}, {{"sample_size", many}});
  const auto first_row = classes.values<std::int32_t>().first(many);
  EXPECT_NEAR(std::ranges::count(first_row, 0), many / 4.0, 300);
  EXPECT_EQ(std::ranges::count(first_row, 1), 0);
  EXPECT_EQ(std::ranges::count(classes.values<std::int32_t>().last(many), 1), many);
}

TEST(Dropout, PassesItsInputOnOutsideTraining) {
  EXPECT_THAT(run_node("Dropout", {ramp({2}), Tensor::scalar(0.9F), Tensor::scalar(false)}, {}, 2),
              ElementsAre(Is(ramp({2})), Is(of<bool>({true, true}))));
  EXPECT_THAT(run_node("Dropout", {ramp({2})}, {}, 2, 7), ElementsAre(Is(ramp({2})), Is(floats({1, 1}))));
}

TEST(Dropout, ScalesWhatItsMaskKeeps) {
  const std::vector<Tensor> outputs =
      run_node("Dropout", {filled(1), Tensor::scalar(0.75F), Tensor::scalar(true)}, {{"seed", 1}}, 2);
  EXPECT_NEAR(moment(outputs[1], 1), 0.25, 0.015);
  EXPECT_THAT(outputs[0], Is(run_op("Where", {outputs[1], floats({4}), floats({0})})));
}

}  // namespace
}  // namespace isonnx::test
