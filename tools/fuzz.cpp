#include <isonnx/io.hpp>
#include <isonnx/optimize.hpp>
#include <isonnx/random_graphs.hpp>

#include "tools/commands.hpp"
#include "tools/flags.hpp"
#include "tools/verdict.hpp"

namespace isonnx::tool {
namespace {

class Fuzz {
 public:
  Options options() {
    return {{"--graphs", &graphs_, "N", "How many graphs (default: 1000)"},
            {"--seed", &seed_, "N", "The seed of the first (default: 0)"},
            {"--passes", &passes_, "A,B", "Check only these passes, and neither the pipeline nor sessions"},
            {"--max-faults", &most_faults_, "N", "Stop after so many faults (default: 1)"},
            {"--write", &folder_, "DIR", "Check nothing, and write the graphs there as SEED.onnx"},
            {"--json", &json_, "", "Print one JSON object"}};
  }

  Status operator()() {
    if (!folder_.empty()) return write();
    const tbb::global_control parallelism(tbb::global_control::max_allowed_parallelism, 3);
    Progress progress;
    RandomCheckOptions options{
        .first_seed = seed_, .graphs = graphs_, .checks_library = passes_.empty(), .most_faults = most_faults_};
    if (passes_.empty()) options.passes = builtin_passes();
    for (const std::string& name : passes_) options.passes.push_back(builtin_pass(name));
    options.progress = [&](std::size_t done) {
      if (progress.is_due()) progress.show(join_text(done, " of ", graphs_, " graphs"));
    };
    const RandomCheck check = check_random_graphs(options);
    progress.clear();
    json_ ? print_json(check) : print_text(check);
    return check.faults.empty() ? success : comparison_failed;
  }

 private:
  Status write() const {
    make_folders(folder_);
    for (std::uint64_t i = 0; i < graphs_; ++i)
      save(random_graph(seed_ + i), std::filesystem::path(folder_) / join_text(seed_ + i, ".onnx"));
    const Json summary = JsonObject{{"graphs", graphs_}};
    print(json_ ? json_text(summary) : join_text("wrote ", graphs_, " graphs"));
    return success;
  }

  static void print_text(const RandomCheck& check) {
    Table table("rl");
    table.row("graphs", "pass or fusion");
    std::vector<std::string> untested;
    for (const auto& [name, count] : check.fired) count > 0 ? table.row(count, name) : untested.push_back(name);
    table.print();
    if (!untested.empty()) print("never fired, so untested: ", untested);
    for (const RandomCheck::Fault& fault : check.faults) print_lines("\n" + to_string(fault));
    print();
    print(check.graphs, " graphs, ", check.comparisons, " runs compared, ", check.faults.size(), " faults");
  }

  static void print_json(const RandomCheck& check) {
    JsonObject fired;
    for (const auto& [name, count] : check.fired) fired.push_back({name, count});
    JsonArray faults;
    for (const RandomCheck::Fault& fault : check.faults)
      faults.emplace_back(JsonObject{{"seed", join_text(fault.seed)},
                                     {"level", to_string(fault.level)},
                                     {"subject", fault.subject},
                                     {"verdict", verdict_json(fault.verdict)}});
    print(json_text(JsonObject{
        {"graphs", check.graphs}, {"comparisons", check.comparisons}, {"fired", fired}, {"faults", faults}}));
  }

  std::uint64_t graphs_ = 1000;
  std::uint64_t seed_ = 0;
  std::uint64_t most_faults_ = 1;
  std::vector<std::string> passes_;
  std::string folder_;
  bool json_ = false;
};

}  // namespace

Command fuzz_command() { return command_of<Fuzz>("fuzz", "Check the passes and the sessions on random graphs"); }

}  // namespace isonnx::tool
