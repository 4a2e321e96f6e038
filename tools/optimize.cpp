#include <isonnx/inference.hpp>
#include <isonnx/io.hpp>
#include <isonnx/optimize.hpp>

#include "tools/census.hpp"
#include "tools/commands.hpp"
#include "tools/flags.hpp"
#include "tools/terminal.hpp"
#include "tools/verdict.hpp"

namespace isonnx::tool {
namespace {

using Counts = std::map<std::string, std::size_t>;

void fix_shape(Graph& graph, const std::string& name, const Shape& shape) {
  const auto input = std::ranges::find(graph.inputs(), name, &Value::name);
  if (input == graph.inputs().end()) fail(ErrorCode::invalid_argument, "--shape: the model has no input '", name, "'");
  ValueType& declared = (*input)->declared;
  const auto fits = [](const DeclaredDim& dim, std::int64_t size) { return !dim.is_fixed() || dim.size == size; };
  if (declared.kind != ValueType::Kind::tensor || (declared.shape && !std::ranges::equal(*declared.shape, shape, fits)))
    fail(ErrorCode::invalid_argument, "--shape: input '", name, "' is ", declared, ", which cannot be ", shape);
  if (!declared.shape) declared.shape.emplace(shape.size());
  for (std::size_t axis = 0; DeclaredDim & dim : *declared.shape) {
    dim.size = shape[axis++];
    dim.name.clear();
  }
}

Counts count_by_pass(const std::vector<Report::Entry>& entries) {
  Counts counts;
  for (const Report::Entry& entry : entries) ++counts[entry.pass];
  return counts;
}

Json counts_json(const Counts& counts) {
  JsonObject object;
  for (const auto& [name, count] : counts) object.push_back({name, count});
  return object;
}

Json entries_json(const std::vector<Report::Entry>& entries) {
  JsonArray list;
  for (const Report::Entry& entry : entries)
    list.emplace_back(JsonObject{{"pass", entry.pass},
                                 {"place", entry.place},
                                 {"reason", entry.reason},
                                 {"needs_relaxed", entry.needs_relaxed}});
  return list;
}

void print_counts(const Counts& counts) {
  Table table("rl");
  for (const auto& [name, count] : counts) table.row(join_text("  ", count), name);
  table.print();
}

void print_explanation(const Report& report) {
  for (std::size_t number = 0; const Report::Entry& entry : report.applied)
    print("rewrite ", ++number, ": ", entry.pass, " at ", entry.place, entry.reason.empty() ? "" : ": ", entry.reason);
  for (const Report::Entry& entry : report.declined)
    print(entry.needs_relaxed ? "needs relaxed: " : "declined: ", entry.pass, " at ", entry.place, ": ", entry.reason);
  if (!report.applied.empty() || !report.declined.empty()) print();
}

// All that the command tells of its work.
struct Summary {
  Census before;
  Census after;
  std::uint64_t file_before = 0;
  std::uint64_t file_after = 0;
  Report report{};
  // What `relaxed` would do next, and the nodes that it would leave.
  Counts relaxed_rewrites{};
  std::size_t relaxed_nodes = 0;
  std::optional<Verdict> verdict{};

  void print_table() const {
    std::map<std::string, std::pair<std::size_t, std::size_t>> operators;
    for (const auto& [name, count] : before.operators) operators[name].first = count;
    for (const auto& [name, count] : after.operators) operators[name].second = count;
    Table table("lrrr");
    const auto counts = [&](std::string_view name, std::size_t was, std::size_t is) {
      table.row(name, was, is, is == was ? "" : is > was ? join_text("+", is - was) : join_text("-", was - is));
    };
    table.row("", "before", "after");
    for (const auto& [name, pair] : operators) counts(name, pair.first, pair.second);
    table.row("");
    counts("nodes", before.nodes, after.nodes);
    counts("initializers", before.initializers, after.initializers);
    table.row("tensor data", size_text(before.tensor_bytes), size_text(after.tensor_bytes));
    table.row("model file", size_text(file_before), size_text(file_after));
    table.print();
  }

  void print_text(bool explain) const {
    if (explain) print_explanation(report);
    print_table();
    print();
    print(report.applied.size(), " rewrites, ", report.declined.size(), " declined",
          explain || report.declined.empty() ? "" : " (--explain says why)");
    print_counts(count_by_pass(report.applied));
    if (verdict) print_lines(to_string(*verdict));
    if (relaxed_rewrites.empty()) return;
    print("--level relaxed, which may change rounding, would leave ", relaxed_nodes,
          " nodes, by these further rewrites");
    print_counts(relaxed_rewrites);
  }

  void print_json(bool explain) const {
    const auto side = [](const Census& census, std::uint64_t file_bytes) {
      JsonObject object = census.json();
      object.push_back({"file_bytes", file_bytes});
      return object;
    };
    JsonObject object = {{"before", side(before, file_before)},
                         {"after", side(after, file_after)},
                         {"applied", counts_json(count_by_pass(report.applied))},
                         {"declined", counts_json(count_by_pass(report.declined))},
                         {"relaxed_would_add", counts_json(relaxed_rewrites)}};
    if (verdict) object.push_back({"verification", verdict_json(*verdict)});
    if (explain) {
      object.push_back({"rewrites", entries_json(report.applied)});
      object.push_back({"refusals", entries_json(report.declined)});
    }
    print(json_text(object));
  }
};

class Optimize {
 public:
  Options options() {
    return Options{{"IN", &in_, "", "An ONNX file"},
                   {"OUT", &out_, "", "The file to write, which may be IN"},
                   {"--level", &level_, "exact|relaxed", "Whether rounding may change (default: exact, so it may not)"},
                   {"--passes", &chosen_.passes, "A,B", "Run only these passes"},
                   {"--skip", &chosen_.skip, "A,B", "Leave these passes out"},
                   {"--list", &list_, "", "List the passes"},
                   {"--explain", &explain_, "", "Give every rewrite and every refusal, with its reason"},
                   shapes_.option("Fix the dimensions of an input"),
                   {"--max-rewrites", &max_rewrites_, "N", "Stop after so many rewrites"},
                   {"--external-data", &external_data_, "", "Put the weights in OUT.data, as is done above 2 GiB"},
                   {"--verify", &verifies_, "",
                    "Compare the result with IN first, and write it only if no difference is found"}} +
           verify_.options() + common_.options();
  }

  Status operator()() {
    if (list_) return list();
    if (out_.empty()) fail(ErrorCode::invalid_argument, "optimize needs IN and OUT; see --help");
    require_file_name("OUT", out_);
    if (!verifies_ && verify_.are_given())
      fail(ErrorCode::invalid_argument,
           "the flags that say how to compare, such as --rtol and --inputs, need --verify");
    chosen_.level = parse_level(level_);
    chosen_.limits = common_.limits();
    chosen_.max_rewrites = max_rewrites_;
    for (const std::string& name : chosen_.passes)
      if (builtin_pass(name).level > chosen_.level) print_notice(name + " does nothing without --level relaxed");

    Progress progress("loading " + in_);
    const std::filesystem::path source = files_.path_of(in_);
    Model model = read();
    model_files_ = files_.read.files.size();
    Summary summary{Census(model), Census(Model()), files_.read.files.front().stamp.size};
    progress.show("optimizing");
    const std::optional<Model> original = verifies_ ? std::optional(model) : std::nullopt;
    summary.report = optimize(model, chosen_);
    if (original) summary.verdict = check(*original, model, progress);
    if (original && summary.verdict->differs()) return refuse(*summary.verdict, progress);
    annotate_shapes(model);
    progress.show("writing " + out_);
    std::error_code ignored;
    const bool is_in_place = std::filesystem::equivalent(source, out_, ignored);
    const std::uint64_t written =
        save(model, out_, {.external_data = external_data_, .source = source, .read = &files_.read});
    summary.after = Census(model);
    summary.file_after = std::filesystem::file_size(out_);
    if (chosen_.level == Level::exact && summary.report.applied.size() < max_rewrites_) {
      progress.show("trying relaxed");
      try_relaxed(model, summary);
    }
    progress.clear();
    if (is_in_place) note_unused_data(written > summary.file_after);
    if (common_.json) {
      summary.print_json(explain_);
    } else {
      summary.print_text(explain_);
    }
    return success;
  }

 private:
  Model read() {
    Model model = files_.model(in_, chosen_.limits);
    for (const auto& [name, shape] : shapes_.shapes()) fix_shape(*model.graph, name, shape);
    try {
      validate(model, chosen_.limits);
    } catch (const Error& error) {
      throw error.within(in_);
    }
    return model;
  }

  Verdict check(const Model& original, const Model& optimized, Progress& progress) {
    VerifyOptions options = verify_.verify_options(original, chosen_.limits, files_, progress, VerifyOptions().rounds);
    options.session.threads = 0;
    options.session.limits = chosen_.limits;
    if (chosen_.level == Level::relaxed && !options.tolerance) options.tolerance = Tolerance{1e-3, 1e-3};
    const auto optimizer = [&](Model& model, std::size_t most) {
      OptimizeOptions fewer = chosen_;
      fewer.max_rewrites = std::min(most, chosen_.max_rewrites);
      return optimize(model, fewer);
    };
    return verify_rewrites(original, optimized, optimizer, options);
  }

  Status refuse(const Verdict& verdict, Progress& progress) const {
    progress.clear();
    const Json summary = JsonObject{{"verification", verdict_json(verdict)}};
    print_lines(common_.json ? json_text(summary) : to_string(verdict));
    print_notice(out_ + " was not written");
    verify_.save(verdict, files_.read);
    return comparison_failed;
  }

  void note_unused_data(bool has_external_data) const {
    if (model_files_ < 2) return;
    const std::filesystem::path& data = files_.read.files[1].path;
    if (has_external_data && read_file(out_).find(data.filename().string()) != std::string::npos) return;
    print_notice(join_text(out_, " no longer uses ", data.string(), "; that was kept, since another model may"));
  }

  // Only running the passes tells what one rewrite opens up for the next. The model has been saved by now.
  void try_relaxed(Model& model, Summary& summary) const {
    OptimizeOptions relaxed = chosen_;
    relaxed.level = Level::relaxed;
    try {
      summary.relaxed_rewrites = count_by_pass(optimize(model, relaxed).applied);
      summary.relaxed_nodes = Census(model).nodes;
    } catch (const Error& error) {
      print_notice(join_text("--level relaxed would fail: ", error.what()));
    }
  }

  Status list() const {
    JsonArray list;
    Table table("lll");
    const auto add = [&](const Pass& pass, std::string_view level) {
      list.emplace_back(JsonObject{{"name", pass.name}, {"level", level}, {"summary", pass.summary}});
      table.row(pass.name, level, pass.summary);
    };
    for (const Pass& pass : builtin_passes()) add(pass, to_string(pass.level));
    for (const Pass& pass : result_changing_passes()) add(pass, "by name");
    for (const Pass& pass : interface_passes()) add(pass, "by name");
    if (common_.json) {
      print(json_text(JsonObject{{"passes", list}}));
    } else {
      table.print();
    }
    return success;
  }

  std::string in_;
  std::string out_;
  std::string level_ = "exact";
  OptimizeOptions chosen_;
  std::uint64_t max_rewrites_ = OptimizeOptions().max_rewrites;
  bool list_ = false;
  bool explain_ = false;
  bool external_data_ = false;
  bool verifies_ = false;
  Files files_;
  std::size_t model_files_ = 0;
  VerifyFlags verify_;
  ShapeFlags shapes_;
  CommonFlags common_;
};

}  // namespace

Command optimize_command() { return command_of<Optimize>("optimize", "Simplify a model without changing its outputs"); }

}  // namespace isonnx::tool
