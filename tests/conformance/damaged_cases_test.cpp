// ONNX's node tests with a fault put in. Each may be refused or may run, and do nothing else.

#include <isonnx/compare.hpp>
#include <isonnx/io.hpp>
#include <isonnx/operator.hpp>
#include <set>

#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

namespace fs = std::filesystem;

struct Case {
  Model model;
  Inputs inputs;
};

Node& only_node(Model& model) { return model.graph->nodes().front(); }

// For each operator, the case that gives it the most inputs.
std::map<std::string, Case> fullest_cases() {
  const std::set<fs::path> folders(fs::directory_iterator(ISONNX_NODE_CASES), {});
  std::map<std::string, Case> cases;
  for (const fs::path& folder : folders) {
    if (folder.filename().string().find("expanded") != std::string::npos) continue;
    Model model = load(folder / "model.onnx");
    if (model.graph->nodes().size() != 1 || !builtin_operators().find(only_node(model))) continue;
    const std::string name = only_node(model).op_type;
    if (cases.contains(name) && cases[name].inputs.size() >= model.graph->inputs().size()) continue;
    std::vector<Port> ports;
    for (const Value* input : model.graph->inputs()) ports.push_back({input->name, input->declared});
    cases[name] = {std::move(model), load_data_set(folder / "test_data_set_0", "input", ports)};
  }
  return cases;
}

// Nothing if the model or the inputs are refused.
std::optional<Outputs> try_to_run(const Model& model, const Inputs& inputs, Level level) {
  try {
    return Session(model, {.level = level, .threads = 1}).run(inputs);
  } catch (const Error& error) {
    EXPECT_NE(error.code(), ErrorCode::internal) << error.what();
    return std::nullopt;
  }
}

bool runs_alike_at_both_levels(const Model& model, const Inputs& inputs) {
  const std::optional<Outputs> plain = try_to_run(model, inputs, Level::none);
  if (!plain) return false;
  const std::optional<Outputs> optimized = try_to_run(model, inputs, Level::exact);
  EXPECT_TRUE(optimized);
  for (std::size_t i = 0; optimized && i < plain->size(); ++i)
    EXPECT_EQ(digest(plain->datum(i)), digest(optimized->datum(i)));
  return true;
}

Model at_opset(Model model, int opset) {
  for (OpsetImport& each : model.opsets)
    if (each.domain.empty()) each.version = opset;
  for_each_node(*model.graph, [&](Node& node) { node.opset = node.domain.empty() ? opset : node.opset; });
  return model;
}

// Which inputs an operator needs may depend on the opset. An index of the count adds a gap at the end.
TEST(DamagedCases, NoOmittedInputAtAnyOpsetGivesAnInternalError) {
  int ran = 0;
  int refused = 0;
  for (auto& [name, whole] : fullest_cases()) {
    for (int opset = 1; opset <= newest_opset; ++opset) {
      for (std::size_t omitted = 0; omitted <= only_node(whole.model).inputs().size(); ++omitted) {
        SCOPED_TRACE(join_text(name, " at opset ", opset, " without input ", omitted));
        Model model = at_opset(whole.model, opset);
        if (!builtin_operators().find(only_node(model))) break;
        only_node(model).set_input(omitted, nullptr);
        ++(runs_alike_at_both_levels(model, whole.inputs) ? ran : refused);
      }
    }
  }
  EXPECT_GT(ran, 500);
  EXPECT_GT(refused, 5000);
}

}  // namespace
}  // namespace isonnx::test
