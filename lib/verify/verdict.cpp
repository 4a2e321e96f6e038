// A verdict as text, and as files for a bug report.

#include <cmath>
#include <isonnx/io.hpp>
#include <isonnx/printable.hpp>
#include <isonnx/verify.hpp>

namespace isonnx {
namespace {

constexpr std::size_t most_listed = 12;
// Every report holds this, which tells an earlier repro from a user's own files.
constexpr std::string_view first_listing_heading = "\n\na/model.onnx\n";

std::string counted(std::size_t count, std::string_view thing) {
  return join_text(count, " ", thing, count == 1 ? "" : "s");
}

// A further line. No name in it can start another.
template <class... Parts>
std::string next_line(const Parts&... parts) {
  return "\n" + printable(join_text(parts...));
}

std::string nodes_text(std::string_view side, const std::vector<std::string>& nodes) {
  if (nodes.empty()) return next_line("  ", side, ": no node");
  const std::size_t skipped = nodes.size() - std::min(nodes.size(), most_listed);
  std::string text = skipped > 0 ? next_line("  ", side, ": (", counted(skipped, "earlier node"), ")") : "";
  for (const std::string& node : std::span(nodes).subspan(skipped)) text += next_line("  ", side, ": ", node);
  return text;
}

std::string divergence_text(const Divergence& divergence) {
  const std::string other = divergence.value_b == divergence.value_a ? "" : " ('" + divergence.value_b + "' in B)";
  std::string text;
  for (const std::string& place : divergence.within) text += next_line("inside ", place);
  text += next_line("first at '", divergence.value_a, "'", other, ": ", divergence.difference.message);
  if (divergence.nodes_a == divergence.nodes_b) return text + nodes_text("both", divergence.nodes_a);
  return text + nodes_text("A", divergence.nodes_a) + nodes_text("B", divergence.nodes_b);
}

std::string first_lines(std::string_view prefix, const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : std::span(lines).first(std::min(lines.size(), most_listed)))
    text += next_line("  ", prefix, line);
  return lines.size() > most_listed ? text + next_line("  ", prefix, "(", lines.size() - most_listed, " more)") : text;
}

std::string agreement_text(const Verdict& verdict) {
  std::string text = "no difference found in " + counted(verdict.trials, "trial");
  if (verdict.invalid_trials > 0)
    text += join_text(" (not counting ", verdict.invalid_trials, " on which the model fails)");
  for (const std::string& setting : verdict.settings) text += next_line("  ", setting);
  if (verdict.proved) {
    std::string proof = join_text("proved: the same bits for every input on which A succeeds",
                                  verdict.excepts_empty_tensors ? ", though B may fail on an empty tensor" : "");
    for (const std::string& rule : verdict.rules) proof += next_line("  by ", rule);
    return proof + "\n" + text;
  }
  if (verdict.unmatched_a.empty() && verdict.unmatched_b.empty()) return text;
  text += next_line("largest error: ", static_cast<float>(verdict.largest_error)) +
          next_line("not proved; without a match:") + first_lines("A: ", verdict.unmatched_a) +
          first_lines("B: ", verdict.unmatched_b);
  return verdict.unreached.empty() ? text : text + next_line("never reached:") + first_lines("", verdict.unreached);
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

// What a repro in `folder` could replace or remove.
std::vector<std::filesystem::path> files_in_the_way(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> files = {folder / "report.txt"};
  std::error_code error;
  for (const char* side : {"a", "b"}) {
    files.push_back(folder / side / "model.onnx");
    for (const auto& entry : std::filesystem::directory_iterator(folder / side / "test_data_set_0", error))
      files.push_back(entry.path());
  }
  std::erase_if(files, [&](const auto& file) { return !exists(std::filesystem::symlink_status(file, error)); });
  return files;
}

void require_room_for_repro(const std::filesystem::path& folder, const ReadFiles& read) {
  const std::vector<std::filesystem::path> files = files_in_the_way(folder);
  for (const std::filesystem::path& file : files) read.require_spared(file);
  const std::filesystem::path report = folder / "report.txt";
  std::error_code ignored;
  if (files.empty() ||
      (is_regular_file(report, ignored) && read_file(report).find(first_listing_heading) != std::string::npos))
    return;
  fail(ErrorCode::invalid_argument, "the repro would overwrite ", files.front().string(),
       ", which is no part of an earlier one; choose another folder");
}

void make_folder(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) fail(ErrorCode::io, folder.string(), ": cannot make the folder: ", error.message());
}

void save_side(const Model& model, const Repro& repro, const std::filesystem::path& folder, const ReadFiles& read) {
  const std::filesystem::path data = folder / "test_data_set_0";
  make_folder(data);
  save(model, folder / "model.onnx", {.read = &read});
  std::vector<NamedDatum> expected;
  for (const Value* output : model.graph->outputs())
    expected.push_back({output->name, repro.expected.datum(expected.size())});
  save_data(repro.inputs, model.graph->inputs(), "input", data);
  save_data(expected, model.graph->outputs(), "output", data);
}

}  // namespace

std::string to_string(const Verdict& verdict) {
  if (!verdict.counterexample) return agreement_text(verdict);
  const Counterexample& found = *verdict.counterexample;
  std::string text = printable(join_text("differs on ", found.kind, inputs_text(found.inputs)));
  if (found.step > 0) text += next_line("at step ", found.step);
  if (found.sample > 0 && found.step == 0) text += next_line("in sample ", found.sample);
  if (!found.setting.empty()) text += next_line("with ", found.setting);
  text += next_line(found.output.empty() ? "B fails" : "output '" + found.output + "'", ": ", found.difference.message);
  if (found.rewrite)
    text +=
        next_line("caused by rewrite ", found.rewrite_number, ": ", found.rewrite->pass, " at ", found.rewrite->place);
  if (found.divergence) text += divergence_text(*found.divergence);
  return text;
}

void save_repro(const Verdict& verdict, const std::filesystem::path& folder, const ReadFiles& read) {
  if (!verdict.counterexample || !verdict.counterexample->repro)
    fail(ErrorCode::invalid_argument, "the verdict holds no repro");
  const Repro& repro = *verdict.counterexample->repro;
  require_room_for_repro(folder, read);
  make_folder(folder / "a");
  // The report comes first, so that a repro that was cut short is known as one.
  write_file(folder / "report.txt", join_text(to_string(verdict), first_listing_heading, listing(repro.a),
                                              "\n\nb/model.onnx\n", listing(repro.b), "\n"));
  save_side(repro.a, repro, folder / "a", read);
  save_side(repro.b, repro, folder / "b", read);
}

}  // namespace isonnx
