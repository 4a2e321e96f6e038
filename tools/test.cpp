#include <isonnx/compare.hpp>
#include <isonnx/io.hpp>
#include <set>
#include <sstream>

#include "tools/commands.hpp"
#include "tools/flags.hpp"
#include "tools/json.hpp"
#include "tools/terminal.hpp"

namespace isonnx::tool {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> subfolders(const fs::path& folder) {
  std::vector<fs::path> found;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder))
    if (entry.is_directory()) found.push_back(entry.path());
  std::ranges::sort(found);
  return found;
}

// `seen` keeps a symbolic link from leading round in a circle.
void find_cases(const fs::path& folder, std::set<fs::path>& seen, std::vector<fs::path>& cases) {
  if (!seen.insert(fs::canonical(folder)).second) return;
  if (fs::exists(folder / "model.onnx")) {
    // The last component of the path is the case's name.
    const fs::path plain = folder.has_filename() ? folder : folder.parent_path();
    cases.push_back(plain.filename() == "." || plain.filename() == ".." ? fs::canonical(plain) : plain);
    return;
  }
  for (const fs::path& inner : subfolders(folder)) find_cases(inner, seen, cases);
}

// The first word of each line that is no comment.
std::set<std::string> read_case_names(const std::string& path) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  std::string text = read_file(Files().path_of(path));
  std::ranges::replace(text, '\r', '\n');
  if (text.find('\0') != std::string::npos) fail(ErrorCode::invalid_input, path, ": expected text in UTF-8");
  std::istringstream lines(text.substr(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0));
  std::set<std::string> names;
  for (std::string line, name; std::getline(lines, line);)
    if (std::istringstream(line) >> name && !name.starts_with('#')) names.insert(name);
  return names;
}

void require_same(const Outputs& actual, const std::vector<NamedDatum>& expected, std::optional<Tolerance> tolerance,
                  const std::string& place) {
  if (actual.size() != expected.size())
    fail(ErrorCode::invalid_input, place, ": expected ", expected.size(), " outputs, got ", actual.size());
  for (std::size_t i = 0; const NamedDatum& output : actual)
    if (const std::optional<Difference> difference = compare(output.datum, expected[i++].datum, tolerance))
      fail(ErrorCode::invalid_input, place, ": output '", output.name, "': ", difference->message);
}

struct Trial {
  std::string name;
  Inputs inputs;
  Outputs outputs;
};

class Test {
 public:
  Options options() {
    return Options{
               {"DIR", &folders_, "", "Folders with a model.onnx and test_data_set_*, or folders above such", true},
               {"--match", &match_, "TEXT", "Only the cases whose name holds this"},
               {"--rtol", &rtol_, "X", "The relative tolerance (default: that of the case's data.json, or 1e-3)"},
               {"--atol", &atol_, "X", "The absolute tolerance (default: that of the case's data.json, or 1e-7)"},
               {"--same-bits", &same_bits_, "", "Also demand the same bits on each instruction set, at none and exact"},
               {"--known-failures", &known_failures_, "FILE", "Cases that must fail, each the first word of a line"}} +
           session_.options() + common_.options();
  }

  Status operator()() {
    const SessionOptions options = session_.session_options(common_.limits());
    const std::set<std::string> known =
        known_failures_.empty() ? std::set<std::string>() : read_case_names(known_failures_);
    const std::vector<fs::path> cases = chosen_cases();
    std::size_t passed = 0;
    std::size_t left_out = 0;
    JsonArray failures;
    Progress progress;
    for (std::size_t number = 0; const fs::path& folder : cases) {
      const std::string name = folder.filename().string();
      progress.show(join_text(++number, "/", cases.size(), " ", name));
      const std::optional<std::string> failure = failure_of(folder, options);
      if (failure.has_value() == known.contains(name)) {
        ++(failure ? left_out : passed);
        continue;
      }
      const std::string reason = failure.value_or("it passes, but is listed as a known failure");
      failures.emplace_back(JsonObject{{"case", name}, {"reason", reason}});
      progress.clear();
      if (!common_.json) print("FAIL ", name, ": ", reason);
    }
    progress.clear();
    if (common_.json) {
      print(json_text(JsonObject{
          {"passed", passed}, {"failed", failures.size()}, {"known_failures", left_out}, {"failures", failures}}));
    } else {
      if (left_out > 0) print(left_out, " known failures left out");
      print(passed, " passed, ", failures.size(), " failed");
    }
    return failures.empty() ? success : comparison_failed;
  }

 private:
  std::vector<fs::path> chosen_cases() const {
    std::set<fs::path> seen;
    std::vector<fs::path> cases;
    for (const std::string& folder : folders_) {
      if (!fs::is_directory(folder)) fail(ErrorCode::io, folder, ": this is not a folder");
      find_cases(folder, seen, cases);
    }
    std::erase_if(cases,
                  [&](const fs::path& each) { return each.filename().string().find(match_) == std::string::npos; });
    if (cases.empty()) fail(ErrorCode::invalid_argument, "found no case: a case is a folder that holds a model.onnx");
    return cases;
  }

  Tolerance tolerance_of(const fs::path& folder) const {
    std::map<std::string, double> given;
    if (fs::exists(folder / "data.json")) given = read_json_numbers(folder / "data.json", {"rtol", "atol"});
    given.insert({{"rtol", 1e-3}, {"atol", 1e-7}});
    return {rtol_.value_or(given["rtol"]), atol_.value_or(given["atol"])};
  }

  std::optional<std::string> failure_of(const fs::path& folder, const SessionOptions& options) const {
    try {
      check(folder, options);
      return std::nullopt;
    } catch (const std::exception& error) {
      return error.what();
    }
  }

  void check(const fs::path& folder, const SessionOptions& options) const {
    Model model = load(folder / "model.onnx", {.limits = options.limits});
    const Session session(same_bits_ ? model : std::exchange(model, {}), options);
    std::vector<Trial> trials;
    for (const fs::path& data : subfolders(folder)) {
      if (!data.filename().string().starts_with("test_data_set_")) continue;
      Trial& trial = trials.emplace_back(
          Trial{data.filename().string(), load_data_set(data, "input", session.inputs(), options.limits), {}});
      trial.outputs = session.run(trial.inputs, {.run_number = 0});
      require_same(trial.outputs, load_data_set(data, "output", session.outputs(), options.limits),
                   tolerance_of(folder), trial.name);
    }
    if (trials.empty()) fail(ErrorCode::invalid_input, "the case has no test_data_set_* folder");
    if (same_bits_) check_bits(model, options, session.isa(), trials);
  }

  // Level relaxed keeps its own bits on each instruction set, and need not keep those of the other levels.
  static void check_bits(const Model& model, const SessionOptions& first, Isa first_isa,
                         const std::vector<Trial>& trials) {
    for (const Level level : {Level::none, Level::exact, Level::relaxed}) {
      if ((level == Level::relaxed) != (first.level == Level::relaxed)) continue;
      for (const Isa isa : supported_isas()) {
        if (level == first.level && isa == first_isa) continue;
        SessionOptions options = first;
        options.level = level;
        options.isa = isa;
        const Session session(model, options);
        for (const Trial& trial : trials)
          require_same(session.run(trial.inputs, {.run_number = 0}), {trial.outputs.begin(), trial.outputs.end()},
                       std::nullopt,
                       join_text(trial.name, ": the bits at ", level, " on ", isa, " are not those at ", first.level,
                                 " on ", first_isa));
      }
    }
  }

  std::vector<std::string> folders_;
  std::string match_;
  std::optional<double> rtol_;
  std::optional<double> atol_;
  bool same_bits_ = false;
  std::string known_failures_;
  SessionFlags session_;
  CommonFlags common_;
};

}  // namespace

Command test_command() { return command_of<Test>("test", "Check cases in ONNX's backend-test layout"); }

}  // namespace isonnx::tool
