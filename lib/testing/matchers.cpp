#include <isonnx/testing/matchers.hpp>

namespace isonnx {
namespace {

class TensorMatcher {
 public:
  using is_gtest_matcher = void;

  TensorMatcher(Tensor expected, std::optional<Tolerance> tolerance)
      : expected_(std::move(expected)), tolerance_(tolerance) {}

  bool MatchAndExplain(const Tensor& actual, std::ostream* why) const {
    const std::optional<Difference> difference = compare(actual, expected_, tolerance_);
    if (difference && why) *why << "where " << difference->message;
    return !difference;
  }

  void DescribeTo(std::ostream* out) const {
    *out << (tolerance_ ? join_text("is within rtol ", tolerance_->rtol, " and atol ", tolerance_->atol, " of ")
                        : "has the bits of ");
    PrintTo(expected_, out);
  }

  void DescribeNegationTo(std::ostream* out) const { PrintTo(expected_, &(*out << "differs from ")); }

 private:
  Tensor expected_;
  std::optional<Tolerance> tolerance_;
};

// An error is thrown on, since it would otherwise satisfy `Not`.
class VerdictMatcher {
 public:
  using is_gtest_matcher = void;

  VerdictMatcher(std::string property, std::function<Verdict(const Model&)> judge)
      : property_(std::move(property)), judge_(std::move(judge)) {}

  bool MatchAndExplain(const Model& model, std::ostream* why) const {
    const Verdict verdict = judge_(model);
    if (why) *why << (verdict.differs() ? "which " : "with ") << to_string(verdict);
    return !verdict.differs();
  }

  void DescribeTo(std::ostream* out) const { *out << "is " << property_; }
  void DescribeNegationTo(std::ostream* out) const { *out << "is not " << property_; }

 private:
  std::string property_;
  std::function<Verdict(const Model&)> judge_;
};

}  // namespace

void PrintTo(const Tensor& tensor, std::ostream* out) {
  constexpr std::int64_t most_shown = 32;
  *out << to_string(tensor) << " {";
  for (std::int64_t i = 0; tensor && i < std::min(tensor.count(), most_shown); ++i)
    *out << (i > 0 ? ", " : "") << element_text(tensor, i);
  *out << (tensor.count() > most_shown ? ", ...}" : "}");
}

void PrintTo(const Model& model, std::ostream* out) {
  constexpr std::size_t most_listed = 40;
  const std::size_t nodes = model.graph->nodes().size();
  *out << (nodes <= most_listed ? "\n" + listing(model) + "\n" : join_text("a model of ", nodes, " nodes"));
}

namespace testing {

::testing::Matcher<const Tensor&> HasSameBitsAs(Tensor expected) {
  return TensorMatcher(std::move(expected), std::nullopt);
}

::testing::Matcher<const Tensor&> IsCloseTo(Tensor expected, Tolerance tolerance) {
  return TensorMatcher(std::move(expected), tolerance);
}

::testing::Matcher<const Model&> IsEquivalentTo(Model original, VerifyOptions options) {
  return VerdictMatcher("equivalent to the original (A)",
                        [original = std::move(original), options = std::move(options)](const Model& model) {
                          return verify(original, model, options);
                        });
}

::testing::Matcher<const Model&> IsDeterministic(VerifyOptions options) {
  return VerdictMatcher("deterministic", [options = std::move(options)](const Model& model) {
    return verify_determinism(model, options);
  });
}

}  // namespace testing
}  // namespace isonnx
