// A verdict as text, and as files for a bug report.

#include <cmath>
#include <isonnx/io.hpp>
#include <isonnx/verify.hpp>

namespace isonnx {
namespace {

constexpr std::size_t most_listed = 12;

std::string counted(std::size_t count, std::string_view thing) {
  return join_text(count, " ", thing, count == 1 ? "" : "s");
}

std::string nodes_text(std::string_view side, const std::vector<std::string>& nodes) {
  if (nodes.empty()) return join_text("\n  ", side, ": no node");
  const std::size_t skipped = nodes.size() - std::min(nodes.size(), most_listed);
  std::string text = skipped > 0 ? join_text("\n  ", side, ": (", counted(skipped, "earlier node"), ")") : "";
  for (const std::string& node : std::span(nodes).subspan(skipped)) text += join_text("\n  ", side, ": ", node);
  return text;
}

std::string divergence_text(const Divergence& divergence) {
  std::string text = join_text("\nfirst at '", divergence.value_a, "'");
  if (divergence.value_b != divergence.value_a) text += join_text(" ('", divergence.value_b, "' in B)");
  text += ": " + divergence.difference.message;
  if (divergence.nodes_a == divergence.nodes_b) return text + nodes_text("both", divergence.nodes_a);
  return text + nodes_text("A", divergence.nodes_a) + nodes_text("B", divergence.nodes_b);
}

std::string inputs_text(const Inputs& inputs) {
  std::string text;
  for (const NamedDatum& input : std::span(inputs).first(std::min(inputs.size(), most_listed)))
    text += join_text(text.empty() ? " (" : ", ", input.name, " ", input.datum);
  return text + (inputs.empty() ? "" : inputs.size() > most_listed ? ", ...)" : ")");
}

// The files of an earlier case in the same folder must not pass for a part of this one.
void save_data(const std::vector<NamedDatum>& data, const std::vector<Value*>& ports, std::string_view stem,
               const std::filesystem::path& folder) {
  std::size_t number = 0;
  const auto next_file = [&] { return folder / join_text(stem, "_", number++, ".pb"); };
  for (const NamedDatum& each : data) {
    const auto port = std::ranges::find(ports, each.name, &Value::name);
    save_datum(each, next_file(), port == ports.end() ? ValueType() : (*port)->declared);
  }
  for (std::error_code ignored; std::filesystem::remove(next_file(), ignored);) continue;
}

void save_side(const Model& model, const Repro& repro, const std::filesystem::path& folder) {
  const std::filesystem::path data = folder / "test_data_set_0";
  std::error_code error;
  std::filesystem::create_directories(data, error);
  if (error) fail(ErrorCode::io, data.string(), ": cannot make the folder: ", error.message());
  save(model, folder / "model.onnx");
  std::vector<NamedDatum> expected;
  for (const Value* output : model.graph->outputs())
    expected.push_back({output->name, repro.expected.datum(expected.size())});
  save_data(repro.inputs, model.graph->inputs(), "input", data);
  save_data(expected, model.graph->outputs(), "output", data);
}

}  // namespace

std::string to_string(const Verdict& verdict) {
  if (!verdict.counterexample) {
    std::string text = "no difference found in " + counted(verdict.trials, "trial");
    if (verdict.invalid_trials > 0)
      text += join_text(" (not counting ", verdict.invalid_trials, " on which the model fails)");
    for (const std::string& setting : verdict.settings) text += "\n  " + setting;
    return text;
  }
  const Counterexample& found = *verdict.counterexample;
  std::string text = join_text("differs on ", found.kind, inputs_text(found.inputs));
  if (!found.setting.empty()) text += "\nwith " + found.setting;
  text += found.output.empty() ? "\nB fails: " : join_text("\noutput '", found.output, "': ");
  text += found.difference.message;
  if (found.rewrite)
    text += join_text("\ncaused by rewrite ", found.rewrite_number, ": ", found.rewrite->pass, " at ",
                      found.rewrite->place);
  if (found.divergence) text += divergence_text(*found.divergence);
  return text;
}

void save_repro(const Verdict& verdict, const std::filesystem::path& folder) {
  if (!verdict.counterexample || !verdict.counterexample->repro)
    fail(ErrorCode::invalid_argument, "the verdict holds no repro");
  const Repro& repro = *verdict.counterexample->repro;
  save_side(repro.a, repro, folder / "a");
  save_side(repro.b, repro, folder / "b");
  write_file(folder / "report.txt", join_text(to_string(verdict), "\n\na/model.onnx\n", listing(repro.a),
                                              "\n\nb/model.onnx\n", listing(repro.b), "\n"));
}

}  // namespace isonnx
