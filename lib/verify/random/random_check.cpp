#include <algorithm>
#include <isonnx/optimize.hpp>
#include <isonnx/random_graphs.hpp>
#include <limits>
#include <set>

#include "lib/lower/stages.hpp"
#include "lib/verify/diagnosis.hpp"
#include "lib/verify/listing.hpp"
#include "lib/verify/trials.hpp"

namespace isonnx {
namespace verification {
namespace {

constexpr std::size_t all_rewrites = std::numeric_limits<std::size_t>::max();
constexpr Tolerance relaxed_tolerance = {.rtol = 1e-3, .atol = 1e-3};

// The checks of one graph. They share its trials, which are made only once something has been rewritten.
class GraphCheck {
 public:
  GraphCheck(std::uint64_t seed, Level level, std::vector<std::string> roots, RandomCheck& result)
      : seed_(seed),
        level_(level),
        roots_(std::move(roots)),
        model_(random_graph(seed, level, roots_)),
        result_(result) {
    const auto is_dynamic = [](const Value* input) {
      return !std::ranges::all_of(*input->declared.shape, &DeclaredDim::is_fixed);
    };
    options_.rounds = std::ranges::any_of(model_.graph->inputs(), is_dynamic) ? 4 : 2;
    options_.tries_empty_axes = true;
    options_.session.seed = seed;
    options_.session.limits.memory = std::size_t{1} << 28;
    if (level == Level::relaxed) options_.tolerance = relaxed_tolerance;
    as_written_ = session_backend(options_.session, options_.timeout);
    for_each_node(*model_.graph, [&](const Node& node) { operators_.insert(operator_name(node)); });
  }

  void check_pass(const Pass& pass) {
    const auto occurs = [&](const std::string& root) { return operators_.contains(root); };
    if (!pass.sweep && !pass.roots.empty() && std::ranges::none_of(pass.roots, occurs)) return;
    check_optimizer(pass.name, [&](Model& model, std::size_t most) {
      return run_passes(model, {pass}, {.level = level_, .max_rewrites = most});
    });
  }

  void check_pipeline() {
    check_optimizer("the pipeline", [&](Model& model, std::size_t most) {
      return optimize(model, {.level = level_, .max_rewrites = most});
    });
  }

  // Each instruction set and each thread count, in pairs that change from graph to graph.
  void check_sessions() {
    const std::vector<Isa> isas = supported_isas();
    const std::size_t count = level_ == Level::exact ? std::max<std::size_t>(3, isas.size()) : 1;
    SessionOptions setting = options_.session;
    setting.level = level_;
    for (std::size_t i = 0; i < count; ++i) {
      setting.isa = isas[(seed_ + i) % isas.size()];
      setting.threads = 1 + static_cast<int>((seed_ / 3 + i) % 3);
      if (!check_session(setting, as_written_, trials())) return;
    }
    if (level_ == Level::exact && seed_ % 4 == 0) check_relaxed_sessions(setting, isas);
  }

  // Returns whether the graph ran at all.
  bool finish() {
    for (const std::string& name : fired_) ++result_.fired[name];
    return !trials_ || !trials_->empty();
  }

 private:
  const std::vector<Trial>& trials() {
    if (!trials_) trials_ = trials_of(as_written_(model_), options_);
    return *trials_;
  }

  std::vector<Trial> trials_of(const Runner& run, const VerifyOptions& options) const {
    std::vector<Trial> made;
    try {
      for_each_trial(model_, input_ports(model_), run, options, [&](Trial& trial) {
        made.push_back(std::move(trial));
        return true;
      });
    } catch (const Error& error) {
      if (error.code() != ErrorCode::invalid_input) throw;
    }
    return made;
  }

  // The first trial on which `run` differs, and how.
  std::pair<const Trial*, std::optional<Counterexample>> first_departure(const Runner& run,
                                                                         const std::vector<Trial>& all) {
    for (const Trial& trial : all) {
      ++result_.comparisons;
      if (std::optional<Counterexample> found = departure(run, trial, options_.tolerance))
        return {&trial, std::move(found)};
    }
    return {};
  }

  void note_fusions(const Report& report) {
    for (const Report::Entry& entry : report.applied)
      if (std::ranges::count(builtin_passes(), entry.pass, &Pass::name) == 0) fired_.insert(entry.pass);
  }

  void add_fault(std::string subject, Verdict verdict) {
    result_.faults.push_back({seed_, level_, std::move(subject), std::move(verdict), roots_});
  }

  void check_optimizer(const std::string& subject, const Optimizer& optimizer) {
    Model optimized = model_;
    Report report;
    try {
      report = optimizer(optimized, all_rewrites);
    } catch (const Error& error) {
      return add_fault(subject, {.counterexample = Counterexample{.difference = {.message = error.what()}}});
    }
    if (report.applied.empty() || trials().empty()) return;
    // A pass counts as tested where it has run alone.
    if (report.applied[0].pass == subject) fired_.insert(subject);
    const auto [trial, found] = first_departure(prepare_side_b(as_written_, optimized), trials());
    if (!trial) return;
    VerifyOptions on_that_input = options_;
    on_that_input.inputs = trial->inputs;
    Verdict verdict = verify_rewrites(model_, optimized, optimizer, on_that_input);
    if (!verdict.differs()) verdict.counterexample = found;
    verdict.counterexample->kind = trial->kind;
    add_fault(subject, std::move(verdict));
  }

  bool check_session(const SessionOptions& setting, const Backend& reference, const std::vector<Trial>& all) {
    const Backend noting = [&](const Model& model) {
      const Session session(model, setting);
      if (!all.empty()) note_fusions(session.report());
      return runner_of(session, options_.timeout);
    };
    auto [trial, found] = first_departure(prepare_side_b(noting, model_), all);
    if (!trial) return true;
    found->setting = setting_text(setting);
    diagnose_backends(model_, reference, session_backend(setting, options_.timeout), *trial, options_.tolerance,
                      *found);
    add_fault("Session", {.trials = all.size(), .counterexample = std::move(found)});
    return false;
  }

  // Level `relaxed` has bits of its own, which must be the same everywhere.
  void check_relaxed_sessions(SessionOptions setting, const std::vector<Isa>& isas) {
    setting.level = Level::relaxed;
    setting.threads = 1;
    setting.isa = isas.front();
    const Backend reference = session_backend(setting, options_.timeout);
    VerifyOptions finite = options_;
    finite.kinds = {InputKind::ordinary, InputKind::ties};
    const std::vector<Trial> all = trials_of(prepare_side_b(reference, model_), finite);
    setting.threads = 2;
    setting.isa = isas[isas.size() - 1 - seed_ / 4 % std::max<std::size_t>(1, isas.size() - 1)];
    check_session(setting, reference, all);
  }

  std::uint64_t seed_;
  Level level_;
  std::vector<std::string> roots_;
  Model model_;
  RandomCheck& result_;
  VerifyOptions options_;
  Backend as_written_;
  std::set<std::string> operators_;
  std::optional<std::vector<Trial>> trials_;
  std::set<std::string> fired_;
};

// Returns whether the graph ran at all.
bool check_graph(std::uint64_t seed, Level level, const RandomCheckOptions& options, RandomCheck& result) {
  const auto is_at_level = [level](const Pass& pass) { return std::max(pass.level, Level::exact) <= level; };
  GraphCheck check(seed, level, seed % 2 == 1 ? options.roots : std::vector<std::string>(), result);
  for (const Pass& pass : options.passes)
    if (is_at_level(pass)) check.check_pass(pass);
  if (options.checks_library) {
    check.check_pipeline();
    check.check_sessions();
  }
  return check.finish();
}

}  // namespace
}  // namespace verification

RandomCheck check_random_graphs(const RandomCheckOptions& options) {
  RandomCheck result;
  for (const Pass& pass : options.passes) result.fired[pass.name] = 0;
  if (options.checks_library)
    for (const lower::Stage& stage : lower::stages())
      if (!stage.needs_ties) result.fired[std::string(stage.name)] = 0;
  const auto needs_relaxed = [](const Pass& pass) { return pass.level == Level::relaxed; };
  const bool is_all_relaxed = !options.checks_library && std::ranges::all_of(options.passes, needs_relaxed);
  for (std::size_t done = 0; done < options.graphs && result.faults.size() < options.most_faults; ++done) {
    const std::uint64_t seed = options.first_seed + done;
    try {
      const Level level = is_all_relaxed ? Level::relaxed : Level::exact;
      if (verification::check_graph(seed, level, options, result)) ++result.graphs;
      if (!is_all_relaxed && seed % 3 == 0) verification::check_graph(seed, Level::relaxed, options, result);
    } catch (const Error& error) {
      throw error.within(join_text("the random graph of seed ", seed));
    }
    if (options.progress) options.progress(done + 1);
  }
  return result;
}

std::string to_string(const RandomCheck::Fault& fault) {
  return join_text(fault.subject, " changes the random graph of seed ", fault.seed, " at level ", fault.level, ":\n",
                   listing(random_graph(fault.seed, fault.level, fault.roots)), "\nIt ", to_string(fault.verdict));
}

}  // namespace isonnx
