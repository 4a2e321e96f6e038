#include <algorithm>
#include <cctype>
#include <isonnx/io.hpp>
#include <isonnx/optimize.hpp>
#include <isonnx/random_graphs.hpp>
#include <isonnx/testing/suite.hpp>
#include <limits>
#include <set>

namespace isonnx::testing {
namespace {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::AssertionSuccess;

std::string as_test_name(std::string text) {
  std::ranges::replace_if(text, [](unsigned char letter) { return letter > 127 || !std::isalnum(letter); }, '_');
  return text;
}

AssertionResult judged(const Verdict& verdict) { return AssertionResult(!verdict.differs()) << to_string(verdict); }

AssertionResult keeps_random_graphs(const Pass& pass, const SuiteOptions& options) {
  const RandomCheck check = check_random_graphs(
      {.first_seed = options.first_seed, .graphs = options.graphs, .passes = {pass}, .roots = pass.roots});
  if (!check.faults.empty()) return AssertionFailure() << to_string(check.faults[0]);
  const std::size_t fired = check.fired.at(pass.name);
  if (fired == 0 && options.examples.empty())
    return AssertionFailure() << pass.name << " fired on none of " << check.graphs
                              << " random graphs, so it is untested; give it more graphs, or examples";
  return AssertionSuccess() << pass.name << " fired on " << fired << " of " << check.graphs << " random graphs";
}

AssertionResult keeps_outputs(const Model& model, const Optimizer& optimizer, const VerifyOptions& options,
                              bool must_fire) {
  Model optimized = model;
  const Report report = optimizer(optimized, std::numeric_limits<std::size_t>::max());
  if (!must_fire || !report.applied.empty()) return judged(verify_rewrites(model, optimized, optimizer, options));
  AssertionResult failure = AssertionFailure() << "the pass did not fire on this example";
  for (const Report::Entry& entry : report.declined)
    failure << "\nit declined the " << entry.place << ": " << entry.reason;
  return failure;
}

AssertionResult keeps_mutants(const Model& example, const Optimizer& optimizer, Level level, VerifyOptions options,
                              const SuiteOptions& suite) {
  options.effort = {};
  options.timeout = std::min<std::chrono::milliseconds>(options.timeout, std::chrono::seconds(10));
  std::size_t fired = 0;
  for (std::uint64_t seed = suite.first_seed; seed - suite.first_seed < suite.mutants; ++seed) {
    const std::optional<Model> mutant = mutant_of(example, seed, level);
    if (!mutant) continue;
    const auto failure = [&](const std::string& what) {
      return AssertionFailure() << "on the mutant of seed " << seed << ":\n" << listing(*mutant) << "\n" << what;
    };
    Model optimized = *mutant;
    try {
      if (optimizer(optimized, std::numeric_limits<std::size_t>::max()).applied.empty()) continue;
    } catch (const Error& error) {
      return failure(error.what());
    }
    try {
      if (const Verdict verdict = verify_rewrites(*mutant, optimized, optimizer, options); verdict.differs())
        return failure("It " + to_string(verdict));
      ++fired;
    } catch (const Error&) {  // the mutant runs on no input
    }
  }
  return AssertionSuccess() << "it fired on " << fired << " of " << suite.mutants << " mutants";
}

std::vector<std::filesystem::path> models_below(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> paths;
  std::error_code error;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder, error))
    if (entry.path().extension() == ".onnx" && entry.is_regular_file()) paths.push_back(entry.path());
  std::ranges::sort(paths);
  return paths;
}

}  // namespace

// The test lies beside the functions that make its cases, so that a linker takes both or neither.
TEST_P(EquivalenceSuite, Holds) {
  const AssertionResult result = GetParam().check();
  if (result) RecordProperty("covered", result.message());
  EXPECT_TRUE(result);
}

std::vector<EquivalenceCase> cases_for_pass(const Pass& pass, const SuiteOptions& options) {
  const std::string stem = as_test_name(pass.name);
  std::vector<EquivalenceCase> cases = {
      {stem + "_on_random_graphs", [=] { return keeps_random_graphs(pass, options); }}};
  const Level level = std::max(pass.level, Level::exact);
  const Optimizer optimizer = [=, operators = options.verify.session.operators](Model& model, std::size_t most) {
    return run_passes(model, {pass}, {.level = level, .max_rewrites = most, .operators = operators});
  };
  VerifyOptions verify = options.verify;
  if (level == Level::relaxed && !verify.tolerance) verify.tolerance = Tolerance{1e-3, 1e-3};
  for (const Model& example : options.examples)
    cases.push_back({join_text(stem, "_on_example_", cases.size() - 1), [=] {
                       const AssertionResult itself = keeps_outputs(example, optimizer, verify, true);
                       if (!itself) return itself;
                       AssertionResult mutants = keeps_mutants(example, optimizer, level, verify, options);
                       return mutants ? mutants << "; on the example: " << itself.message() : mutants;
                     }});
  return cases;
}

std::vector<EquivalenceCase> cases_for_models(const std::filesystem::path& folder, const SuiteOptions& options) {
  const Optimizer optimizer = [](Model& model, std::size_t most) { return optimize(model, {.max_rewrites = most}); };
  const VerifyOptions& verify = options.verify;
  std::vector<EquivalenceCase> cases;
  std::set<std::string> taken;
  for (const std::filesystem::path& path : models_below(folder)) {
    std::string stem = as_test_name(path.lexically_relative(folder).replace_extension().string());
    while (!taken.insert(stem).second) stem += '_';
    cases.push_back({stem + "_is_deterministic", [=] { return judged(verify_determinism(load(path), verify)); }});
    cases.push_back({stem + "_survives_optimize", [=] { return keeps_outputs(load(path), optimizer, verify, false); }});
  }
  if (cases.empty())
    cases.push_back({"has_models", [=] { return AssertionFailure() << "there is no .onnx file below " << folder; }});
  return cases;
}

std::string case_name(const ::testing::TestParamInfo<EquivalenceCase>& info) { return info.param.name; }

void PrintTo(const EquivalenceCase& each, std::ostream* out) { *out << each.name; }

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(EquivalenceSuite);

}  // namespace isonnx::testing
