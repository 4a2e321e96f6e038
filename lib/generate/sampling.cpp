#include <algorithm>
#include <cfenv>
#include <cmath>
#include <isonnx/evaluation.hpp>
#include <isonnx/generator.hpp>
#include <numeric>

namespace isonnx {
namespace {

// The caller may round another way, or flush subnormals.
class DefaultRounding {
 public:
  DefaultRounding() {
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultRounding(const DefaultRounding&) = delete;
  DefaultRounding& operator=(const DefaultRounding&) = delete;
  ~DefaultRounding() { std::fesetenv(&callers_); }

 private:
  std::fenv_t callers_{};
};

void check_sampling(const Sampling& s) {
  const auto require = [](bool holds, std::string_view what, auto value) {
    if (!holds) fail(ErrorCode::invalid_argument, what, ", got ", value);
  };
  require(s.repetition_penalty > 0 && std::isfinite(s.repetition_penalty), "the repetition penalty must be positive",
          s.repetition_penalty);
  require(s.temperature >= 0 && std::isfinite(s.temperature), "the temperature must be zero or more", s.temperature);
  require(s.top_k >= 0, "top_k must be zero or more", s.top_k);
  require(s.top_p > 0 && s.top_p <= 1, "top_p must be above 0 and at most 1", s.top_p);
}

// From output `position` + 1 of SplitMix64, in [0, 1).
double uniform_draw(std::uint64_t seed, std::uint64_t position) {
  std::uint64_t z = seed + (position + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return static_cast<double>((z ^ z >> 31) >> 11) * 0x1p-53;
}

class Candidates {
 public:
  Candidates(const std::vector<float>& scores, float best, float temperature) : scores_(scores), order_(scores.size()) {
    std::iota(order_.begin(), order_.end(), 0);
    std::vector<float> exponents(scores.size());
    std::ranges::transform(scores, exponents.begin(),
                           [&](float score) { return score == best ? 0 : (score - best) / temperature; });
    weights_ = compute("Exp", {Tensor::view(exponents, {std::ssize(exponents)})});
  }

  void keep_best(std::size_t count) {
    sort_first(count);
    order_.resize(std::min(count, order_.size()));
  }

  // Sorting all tokens would take longer than computing their logits.
  void keep_share(double share) {
    const double wanted = share * total();
    double sum = 0;
    std::size_t count = 0;
    for (std::size_t sorted = 0; count < order_.size() && sum < wanted; sum += weight(order_[count++]))
      if (count == sorted) sort_first(sorted = 8 * sorted + 64);
    order_.resize(count);
  }

  std::int64_t pick(double draw) const {
    const double wanted = draw * total();
    double sum = 0;
    return *std::find_if(order_.begin(), order_.end() - 1,
                         [&](std::uint32_t token) { return (sum += weight(token)) > wanted; });
  }

 private:
  double weight(std::uint32_t token) const { return weights_.data<float>()[token]; }
  double total() const {
    return std::accumulate(order_.begin(), order_.end(), 0.0,
                           [&](double sum, std::uint32_t token) { return sum + weight(token); });
  }

  void sort_first(std::size_t count) {
    std::ranges::partial_sort(order_, order_.begin() + static_cast<std::ptrdiff_t>(std::min(count, order_.size())),
                              [&](std::uint32_t a, std::uint32_t b) {
                                return scores_[a] > scores_[b] || (scores_[a] == scores_[b] && a < b);
                              });
  }

  const std::vector<float>& scores_;
  std::vector<std::uint32_t> order_;
  Tensor weights_;
};

}  // namespace

std::int64_t sample(std::span<const float> logits, std::span<const std::int64_t> tokens, const Sampling& sampling) {
  const DefaultRounding rounding;
  check_sampling(sampling);
  std::vector<float> scores(logits.begin(), logits.end());
  for (const std::int64_t token : tokens) {
    if (token < 0 || token >= std::ssize(logits)) continue;
    const float logit = logits[static_cast<std::size_t>(token)];
    scores[static_cast<std::size_t>(token)] =
        logit < 0 ? logit * sampling.repetition_penalty : logit / sampling.repetition_penalty;
  }
  if (scores.empty()) fail(ErrorCode::invalid_input, "there are no logits to sample from");
  const auto best = static_cast<std::size_t>(
      compute("ArgMax", {Tensor::view(scores, {std::ssize(scores)})}).values<std::int64_t>()[0]);
  if (std::isnan(scores[best])) fail(ErrorCode::invalid_input, "the logit of token ", best, " is NaN");
  if (sampling.temperature == 0) return static_cast<std::int64_t>(best);
  Candidates candidates(scores, scores[best], sampling.temperature);
  if (sampling.top_k > 0) candidates.keep_best(static_cast<std::size_t>(sampling.top_k));
  if (sampling.top_p < 1) candidates.keep_share(sampling.top_p);
  return candidates.pick(uniform_draw(sampling.seed, tokens.size()));
}

}  // namespace isonnx
