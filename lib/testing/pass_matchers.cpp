#include <algorithm>
#include <isonnx/inference.hpp>
#include <isonnx/testing/pass_matchers.hpp>
#include <optional>

namespace isonnx {
namespace {

Tolerance relaxed_tolerance(const Model& model) {
  const auto holds_halves = [](const Value* input) { return is_half(input->declared.type); };
  const double error = std::ranges::any_of(model.graph->inputs(), holds_halves) ? 5e-2 : 1e-4;
  return {error, error};
}

// Says what is wrong, or gives the empty string. A proof would rest on the very passes that may be under test.
std::string difference(const Model& rewritten, const Model& original, const Optimizer& optimizer, Level level) {
  VerifyOptions options{.rounds = 4, .effort = {}};
  if (level == Level::relaxed) options.tolerance = relaxed_tolerance(original);
  validate(rewritten);
  const Verdict verdict = verify_rewrites(original, rewritten, optimizer, options);
  return verdict.differs() ? "it " + to_string(verdict) : "";
}

std::vector<std::string> operators_in(const Model& model) {
  std::vector<std::string> operators;
  for_each_node(*model.graph, [&](const Node& node) {
    if (!node.is("Constant")) operators.push_back(node.op_type);
  });
  return operators;
}

std::vector<std::string> reasons_in(const Report& report) {
  std::vector<std::string> reasons;
  for (const Report::Entry& entry : report.declined) reasons.push_back(entry.reason);
  return reasons;
}

using Reason = ::testing::Matcher<const std::string&>;
using Operators = ::testing::Matcher<const std::vector<std::string>&>;

// What the two matchers share: they run the passes, and `fault` judges what came of it.
class PassMatcher : public ::testing::MatcherInterface<const Model&> {
 public:
  PassMatcher(std::vector<Pass> passes, Level level) : passes_(std::move(passes)), level_(level) {}

  bool MatchAndExplain(const Model& model, ::testing::MatchResultListener* listener) const override {
    Model result = model;
    std::string what;
    try {
      const Report report = rewrite(result, std::numeric_limits<std::size_t>::max());
      what = fault(model, result, report);
    } catch (const Error& error) {
      what = join_text("this error came: ", error.what());
    }
    if (!what.empty()) *listener << "but " << what << "\nThe result:" << ::testing::PrintToString(result);
    return what.empty();
  }

 protected:
  Level level() const { return level_; }

  Report rewrite(Model& model, std::size_t most) const {
    return run_passes(model, passes_, {.level = level_, .max_rewrites = most});
  }

  std::string names() const {
    std::string text;
    for (const Pass& pass : passes_) text += (text.empty() ? "" : ", ") + pass.name;
    return join_text(text, " at level ", level_);
  }

 private:
  virtual std::string fault(const Model& original, const Model& result, const Report& report) const = 0;

  std::vector<Pass> passes_;
  Level level_;
};

class LeftAlone : public PassMatcher {
 public:
  LeftAlone(std::vector<Pass> passes, Reason reason, Level level)
      : PassMatcher(std::move(passes), level), reason_(std::move(reason)) {}

  void DescribeTo(std::ostream* out) const override {
    reason_.DescribeTo(&(*out << "is left alone by " << names() << ", for a reason that "));
  }

 private:
  std::string fault(const Model& /*original*/, const Model& /*result*/, const Report& report) const override {
    if (!report.applied.empty()) return join_text(report.applied[0].pass, " rewrote the ", report.applied[0].place);
    const std::vector<std::string> reasons = reasons_in(report);
    if (reasons.empty()) return reason_.Matches("") ? "" : "no reason was given";
    const bool is_given = std::ranges::any_of(reasons, [&](const std::string& each) { return reason_.Matches(each); });
    return is_given ? "" : join_text("the reasons are ", reasons);
  }

  Reason reason_;
};

class Rewritten : public PassMatcher {
 public:
  Rewritten(std::vector<Pass> passes, Operators operators, Level level)
      : PassMatcher(std::move(passes), level), operators_(std::move(operators)) {}

  void DescribeTo(std::ostream* out) const override {
    operators_.DescribeTo(&(*out << "is rewritten by " << names() << " into an equivalent whose list of operators "));
  }

 private:
  std::string fault(const Model& original, const Model& result, const Report& report) const override {
    if (report.applied.empty()) return join_text("nothing was rewritten; the reasons are ", reasons_in(report));
    if (!operators_.Matches(operators_in(result)))
      return join_text("the operators are ", operators_in(result), "; the refusals are ", reasons_in(report));
    return difference(
        result, original, [this](Model& model, std::size_t most) { return rewrite(model, most); }, level());
  }

  Operators operators_;
};

}  // namespace

::testing::Matcher<const Model&> testing::IsLeftAloneBy(PassSelection passes, Reason reason, Level level) {
  return ::testing::MakeMatcher(new LeftAlone(std::move(passes.passes), std::move(reason), level));
}

::testing::Matcher<const Model&> testing::IsRewrittenBy(PassSelection passes, Operators operators, Level level) {
  return ::testing::MakeMatcher(new Rewritten(std::move(passes.passes), std::move(operators), level));
}

}  // namespace isonnx
