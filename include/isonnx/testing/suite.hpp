#pragma once

// A parameterized GoogleTest suite for a pass of your own, or for a folder of models. Link `isonnx::testing`.
//
//     using namespace isonnx::testing;
//     INSTANTIATE_TEST_SUITE_P(MyPass, EquivalenceSuite, ::testing::ValuesIn(cases_for_pass(my_pass())), case_name);
//     INSTANTIATE_TEST_SUITE_P(Shipped, EquivalenceSuite, ::testing::ValuesIn(cases_for_models("models")), case_name);

#include <gtest/gtest.h>

#include <filesystem>
#include <functional>
#include <isonnx/pass.hpp>
#include <isonnx/verify.hpp>
#include <ostream>
#include <string>
#include <vector>

namespace isonnx::testing {

/// One test of the suite.
struct EquivalenceCase {
  /// Letters, digits and underscores.
  std::string name;
  /// The message of a success says what was covered.
  std::function<::testing::AssertionResult()> check;
};

/// Runs a case's check, and records what it covered as the test property "covered".
class EquivalenceSuite : public ::testing::TestWithParam<EquivalenceCase> {};

/// How much the cases try.
struct SuiteOptions {
  /// The random graphs: those of this seed and the ones after it.
  std::uint64_t first_seed = 0;
  std::size_t graphs = 3000;
  /// For a pass whose pattern the random graphs lack: models on which it must fire.
  std::vector<Model> examples{};
  /// For the examples and the models of a folder. A pass that needs `relaxed` gets a tolerance of 1e-3 if this has
  /// none.
  VerifyOptions verify{.rounds = 4};
  /// The edited copies of each example that are tried too.
  std::size_t mutants = 500;
};

/// The pass must keep the outputs of random graphs, half of them steered toward its roots, and of each example and its
/// mutants. If there are no examples, it must fire on some
/// random graph: a pass that never fires is untested.
std::vector<EquivalenceCase> cases_for_pass(const Pass& pass, const SuiteOptions& options = {});

/// Each .onnx file below `folder` must be deterministic, and keep its outputs through `optimize`. A folder that holds
/// none gives a case that fails.
std::vector<EquivalenceCase> cases_for_models(const std::filesystem::path& folder, const SuiteOptions& options = {});

/// Names the tests after their cases.
std::string case_name(const ::testing::TestParamInfo<EquivalenceCase>& info);

/// Shows a case by its name in GoogleTest's messages.
void PrintTo(const EquivalenceCase& each, std::ostream* out);

}  // namespace isonnx::testing
