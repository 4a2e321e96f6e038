#include <cmath>
#include <isonnx/generator.hpp>

#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

// Of probabilities 0.1, 0.4, 0.2 and 0.3.
std::vector<double> shares_of(Sampling sampling) {
  const std::vector<float> logits = {std::log(1.0F), std::log(4.0F), std::log(2.0F), std::log(3.0F)};
  constexpr std::uint64_t draws = 2000;
  std::vector<double> shares(logits.size());
  for (sampling.seed = 0; sampling.seed < draws; ++sampling.seed)
    shares[static_cast<std::size_t>(sample(logits, {}, sampling))] += 1.0 / draws;
  return shares;
}

auto AreAbout(const std::vector<double>& shares) { return ::testing::Pointwise(::testing::DoubleNear(0.035), shares); }

TEST(Sampling, DrawsByTheProbabilitiesThatAreLeft) {
  EXPECT_THAT(shares_of({}), AreAbout({0, 1, 0, 0}));
  EXPECT_THAT(shares_of({.temperature = 1}), AreAbout({0.1, 0.4, 0.2, 0.3}));
  EXPECT_THAT(shares_of({.temperature = 0.5}), AreAbout({1 / 30.0, 16 / 30.0, 4 / 30.0, 9 / 30.0}));
  EXPECT_THAT(shares_of({.temperature = 1, .top_k = 2}), AreAbout({0, 4 / 7.0, 0, 3 / 7.0}));
  EXPECT_THAT(shares_of({.temperature = 1, .top_p = 0.8F}), AreAbout({0, 4 / 9.0, 2 / 9.0, 3 / 9.0}));
}

TEST(Sampling, PenalizesATokenOnceWhateverItsSign) {
  const std::vector<int64_t> seen = {0, 0};
  EXPECT_EQ(sample(std::vector{3.0F, 2.0F}, seen, {.repetition_penalty = 2}), 1);
  EXPECT_EQ(sample(std::vector{3.0F, 1.0F}, seen, {.repetition_penalty = 2}), 0);
  EXPECT_EQ(sample(std::vector{-1.0F, -1.5F}, seen, {.repetition_penalty = 2}), 1);
}

TEST(Sampling, KeepsTheDrawsOfThisNumericsVersion) {
  const Tensor logits = noise({500});
  std::vector<int64_t> tokens;
  while (tokens.size() < 6) tokens.push_back(sample(logits.values<float>(), tokens, {1.1F, 0.7F, 200, 0.9F, 5}));
  EXPECT_THAT(tokens, ElementsAre(70, 56, 444, 499, 271, 101));
}

TEST(Sampling, RefusesWhatHasNoMeaning) {
  EXPECT_THAT(error_of([] { sample(std::vector{1.0F}, {}, {.temperature = -1}); }), HasSubstr("temperature"));
  EXPECT_THAT(error_of([] { sample(std::vector{1.0F}, {}, {.top_p = 0}); }), HasSubstr("top_p"));
  EXPECT_THAT(error_of([] { sample(std::vector{1.0F, not_a_number}, {}, {}); }), HasSubstr("token 1 is NaN"));
}

}  // namespace
}  // namespace isonnx::test
