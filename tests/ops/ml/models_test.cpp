#include <cmath>

#include "tests/ops/ml/nodes.hpp"

namespace isonnx::test {
namespace {

Tensor transformed(const std::string& transform, const std::vector<float>& scores) {
  return run_ml("LinearRegressor", {floats({1}, {1, 1})},
                {{"coefficients", scores}, {"targets", scores.size()}, {"post_transform", transform}})[0];
}

TEST(PostTransform, GivesEachFunctionsValues) {
  EXPECT_THAT(transformed("LOGISTIC", {0, 1}), IsNear(floats({0.5, 0.731059}, {1, 2})));
  EXPECT_THAT(transformed("SOFTMAX", {1000, 1001}), IsNear(floats({0.268941, 0.731059}, {1, 2})));
  EXPECT_THAT(transformed("SOFTMAX_ZERO", {-201, 0, -200}), IsNear(floats({0.268941, 0, 0.731059}, {1, 3})));
  EXPECT_THAT(transformed("SOFTMAX_ZERO", {0, 0}), Is(floats({0.5, 0.5}, {1, 2})));
  EXPECT_THAT(transformed("PROBIT", {0.25, 0.5, 0.975}), IsNear(floats({-0.67449, 0, 1.95996}, {1, 3}), 1e-3));
  EXPECT_THAT(transformed("PROBIT", {0, 1, 2}), Is(floats({-infinity, infinity, not_a_number}, {1, 3})));
}

TEST(LinearRegressor, HasTheBitsOfGemm) {
  const Tensor x = noise({9, 300});
  const Tensor w = noise({3, 300}, 2);
  const Attributes model = {{"coefficients", Attribute::Floats(w.data<float>(), w.data<float>() + w.count())},
                            {"intercepts", {1.0, 2.0, 3.0}},
                            {"targets", 3}};
  EXPECT_THAT(run_ml("LinearRegressor", {x}, model)[0], Is(run_op("Gemm", {x, w, floats({1, 2, 3})}, {{"transB", 1}})));
  EXPECT_THAT(run_ml("LinearRegressor", {ramp({0, 300})}, model)[0], Is(ramp({0, 3})));
  EXPECT_THAT(ml_error("LinearRegressor", {ramp({1, 4})}, model), HasSubstr("must have 300 features"));
  EXPECT_THAT(ml_error("LinearRegressor", {x}, model + Attributes{{"targets", 7}}),
              HasSubstr("must divide into 7 rows"));
}

TEST(LinearClassifier, TakesARowForEachClassOrOneForTwo) {
  EXPECT_THAT(run_ml("LinearClassifier", {ints({1, 2})},
                     {{"coefficients", {1.0, 0.0, 0.0, 1.0, 2.0, 0.0}},
                      {"classlabels_strings", {"a", "b", "c"}},
                      {"multi_class", 1}}),
              ElementsAre(Is(words({"b"})), Is(floats({1, 2, 2}, {1, 3}))));
  EXPECT_THAT(run_ml("LinearClassifier", {floats({-1, 1}, {2, 1})},
                     {{"coefficients", {0.5}},
                      {"intercepts", {0.5}},
                      {"classlabels_ints", {5, 7}},
                      {"post_transform", "LOGISTIC"}}),
              ElementsAre(Is(ints({5, 7})), IsNear(floats({0.5, 0.5, 0.268941, 0.731059}, {2, 2}))));
}

TEST(SvmRegressor, AppliesEachKernel) {
  const Attributes model = {{"n_supports", 2},
                            {"support_vectors", {1.0, 0.0, 0.0, 2.0}},
                            {"coefficients", {2.0, -1.0}},
                            {"rho", {0.25}},
                            {"kernel_params", {0.5, 1.0, 3.0}}};
  const auto score = [&](const Attributes& changes) {
    return run_ml("SVMRegressor", {floats({2, 1})}, model + changes)[0];
  };
  const auto one = [](double value) { return IsNear(floats({static_cast<float>(value)}, {1, 1})); };
  EXPECT_THAT(score({}), one(2.25));
  EXPECT_THAT(score({{"kernel_type", "POLY"}}), one(8.25));
  EXPECT_THAT(score({{"kernel_type", "POLY"}, {"kernel_params", {0.5, 3.0, 0.5}}}), one(2.25));
  EXPECT_THAT(score({{"kernel_type", "RBF"}}), one(2 * std::exp(-1) - std::exp(-2.5) + 0.25));
  EXPECT_THAT(score({{"kernel_type", "SIGMOID"}}), one(std::tanh(2) + 0.25));
  EXPECT_THAT(score({{"n_supports", 0}}), one(3.25));
  EXPECT_THAT(score({{"one_class", 1}, {"rho", {-2.0}}}), one(-1));
  EXPECT_THAT(error_of([&] { score({{"coefficients", {1.0}}}); }), HasSubstr("'coefficients' must have 2 elements"));
}

TEST(SvmClassifier, PairsOfClassesVote) {
  const Attributes model = {{"vectors_per_class", {1, 1, 1}},
                            {"support_vectors", {1.0, 2.0, 3.0}},
                            {"coefficients", {1.0, -1.0, -1.0, 2.0, 1.0, -1.0}},
                            {"rho", {0.5, 0.25, 2.0}},
                            {"classlabels_ints", {4, 5, 6}}};
  const Tensor x = floats({1, -1}, {2, 1});
  EXPECT_THAT(run_ml("SVMClassifier", {x}, model),
              ElementsAre(Is(ints({5, 4})), Is(floats({-0.5, -0.75, 1, 1.5, 1.25, 3}, {2, 3}))));
  // These are the pairs' chances under the distribution 1/2, 1/3, 1/6.
  const Attributes platt = {{"prob_a", {0.0, 0.0, 0.0}}, {"prob_b", {-std::log(1.5), -std::log(3.0), -std::log(2.0)}}};
  EXPECT_THAT(run_ml("SVMClassifier", {floats({1})}, model + platt)[1],
              IsNear(floats({0.5, 0.3333, 0.1667}, {1, 3}), 3e-3));
  EXPECT_THAT(ml_error("SVMClassifier", {x}, model + Attributes{{"rho", {1.0}}}),
              HasSubstr("'rho' must have 3 elements"));
  EXPECT_THAT(ml_error("SVMClassifier", {x}, model + Attributes{{"vectors_per_class", {4, -2, 1}}}),
              HasSubstr("bad count -2"));
}

TEST(SvmClassifier, APositiveDecisionIsForTheFirstOfTwoClasses) {
  EXPECT_THAT(run_ml("SVMClassifier", {floats({1, -1}, {2, 1})},
                     {{"vectors_per_class", {1, 1}},
                      {"support_vectors", {2.0, 1.0}},
                      {"coefficients", {1.0, -1.0}},
                      {"rho", {0.5}},
                      {"classlabels_ints", {5, 7}}}),
              ElementsAre(Is(ints({5, 7})), Is(floats({-1.5, 1.5, 0.5, -0.5}, {2, 2}))));
}

TEST(CDist, AddsByAscendingFeature) {
  const Tensor a = noise({5, 37});
  const Tensor b = noise({19, 37}, 2);
  std::vector<float> sums(5 * 19);
  for (std::size_t i = 0; i < sums.size(); ++i) {
    for (std::size_t feature = 0; feature < 37; ++feature) {
      const float difference = a.data<float>()[i / 19 * 37 + feature] - b.data<float>()[i % 19 * 37 + feature];
      sums[i] += difference * difference;
    }
  }
  EXPECT_THAT(run_op("com.microsoft.CDist", {a, b}), Is(floats(sums, {5, 19})));
}

TEST(CDist, MeasuresFromEachRowToEachRow) {
  const std::vector<Tensor> points = {floats({0, 0, 3, 4}, {2, 2}), floats({3, 4, 3, 0, 0, 4}, {3, 2})};
  EXPECT_THAT(run_op("com.microsoft.CDist", points), Is(floats({25, 9, 16, 0, 16, 9}, {2, 3})));
  EXPECT_THAT(run_op("com.microsoft.CDist", points, {{"metric", "euclidean"}}), Is(floats({5, 3, 4, 0, 4, 3}, {2, 3})));
}

TEST(MurmurHash3, GivesThePublishedValues) {
  EXPECT_THAT(run_op("com.microsoft.MurmurHash3", {words({"", "foo", "The quick brown fox jumps over the lazy dog"})}),
              Is(Tensor::of<std::uint32_t>({0, 4138058784U, 0x2e4ff723})));
  EXPECT_THAT(run_op("com.microsoft.MurmurHash3", {Tensor::of<std::int32_t>({3})}, {{"seed", 42}, {"positive", 0}}),
              Is(Tensor::of<std::int32_t>({-1823081949})));
}

}  // namespace
}  // namespace isonnx::test
