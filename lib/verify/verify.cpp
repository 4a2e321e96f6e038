#include <algorithm>
#include <isonnx/verify.hpp>
#include <limits>

#include "kernels/threads/float_environment.hpp"
#include "lib/verify/aim/aimed_search.hpp"
#include "lib/verify/diagnosis.hpp"
#include "lib/verify/paired_ports.hpp"
#include "lib/verify/trials.hpp"

namespace isonnx {
namespace verification {
namespace {

Runner prepare_side_a(const Backend& backend, const Model& model) {
  try {
    return backend(model);
  } catch (const Error& error) {
    throw error.within("model A");
  }
}

// An optimizer may take a default for a constant. Then it stays the default.
std::vector<Port> shared_ports(const Model& a, const Model& b) {
  std::vector<Port> ports = input_ports(a);
  std::erase_if(ports, [&](const Port& port) { return !port_named(b.graph->inputs(), port.name); });
  return ports;
}

// The verdict with nothing yet about the cause, and the trial that it ended on.
struct SearchResult {
  Verdict verdict;
  Trial trial;
  /// The inputs of the trials that passed.
  std::vector<Inputs> tried;
};

// In a stream, each side is fed its own outputs.
SearchResult search(const Model& a, const Backend& backend_a, const Model& b, const Backend& backend_b,
                    const VerifyOptions& options) {
  const Runner run_a = prepare_side_a(backend_a, a);
  const Runner run_b = prepare_side_b(backend_b, b);
  std::optional<Counterexample> found;
  SearchResult result;
  Outputs actual;
  double largest_error = 0;
  result.verdict = for_each_trial(a, shared_ports(a, b), run_a, options, [&](Trial& trial) {
    const Inputs state = trial.step > 1 ? fed_back(a, options.ties, actual) : Inputs();
    found = departure([&](const Inputs& inputs) { return actual = run_b(overlaid(inputs, state)); }, trial,
                      options.tolerance);
    for (std::size_t i = 0; !found && options.tolerance && i < actual.size(); ++i)
      largest_error =
          std::max(largest_error, compare(actual.datum(i), trial.expected.datum(i)).value_or(Difference()).absolute);
    if (!found && trial.step <= 1) result.tried.push_back(trial.inputs);
    if (found) result.trial = std::move(trial);
    return !found;
  });
  result.verdict.counterexample = std::move(found);
  result.verdict.largest_error = largest_error;
  return result;
}

bool may_aim(const VerifyOptions& options, const Inputs& tried) {
  return options.samples.empty() && tried.size() > options.inputs.size() &&
         (options.kinds.empty() || std::ranges::count(options.kinds, InputKind::aimed) > 0);
}

// What a search has not told apart is proved, or else aimed at.
void go_deeper(const Model& a, const Model& b, Prover& prover, const VerifyOptions& options, SearchResult& result) {
  const kernels::DefaultFloatEnvironment environment;
  const Clock::time_point start = Clock::now();
  Verdict& verdict = result.verdict;
  prover.settle_chains(start + options.effort * 4 / 5);
  prover.report(verdict);
  if (!prover.remainder()) return;
  if (!may_aim(options, result.tried.front()) || options.effort.count() <= 0) {
    verdict.unreached = unreached_by(a, b, *prover.remainder(), result.tried, options);
    return;
  }
  AimedResult aimed = aim(a, b, shared_ports(a, b), *prover.remainder(), result.tried, options,
                          std::min(start + options.effort, Clock::now() + options.effort / 2));
  verdict.trials += aimed.trials;
  verdict.unreached = std::move(aimed.unreached);
  if (!aimed.witness) return;
  result.trial = std::move(*aimed.witness);
  result.verdict = {.trials = verdict.trials,
                    .invalid_trials = verdict.invalid_trials,
                    .counterexample = departure(session_backend(options.session, options.timeout)(b), result.trial,
                                                options.tolerance)};
}

// Within a tolerance, B's own state may be all that sets it apart. Then no single step is a repro.
void diagnose(const Model& a, const Model& b, const Trial& trial, const VerifyOptions& options, Counterexample& found) {
  if (options.progress) options.progress("looking for the cause");
  const Backend backend = session_backend(options.session, options.timeout);
  if (trial.step > 1 && !departure(prepare_side_b(backend, b), trial, options.tolerance)) return;
  diagnose_models(a, b, backend, trial, options.tolerance, found);
  diagnose_inside(options, found);
}

}  // namespace
}  // namespace verification

using namespace verification;

Verdict verify(const Model& a, const Model& b, const VerifyOptions& options) {
  const Backend backend = session_backend(options.session, options.timeout);
  const Model paired = with_ports_of(a, b);
  Prover prover(a, paired, options);
  VerifyOptions blind = options;
  if (prover.is_proved()) blind.rounds = std::min<std::size_t>(blind.rounds, 1);
  SearchResult result = search(a, backend, paired, backend, blind);
  if (!result.verdict.differs()) go_deeper(a, paired, prover, options, result);
  if (result.verdict.differs()) diagnose(a, paired, result.trial, options, *result.verdict.counterexample);
  return std::move(result.verdict);
}

Verdict verify_backend(const Model& model, const Backend& backend, const VerifyOptions& options) {
  const Backend own = session_backend(options.session, options.timeout);
  auto [verdict, trial, tried] = search(model, own, model, backend, options);
  if (verdict.differs()) diagnose_backends(model, own, backend, trial, options.tolerance, *verdict.counterexample);
  return std::move(verdict);
}

Verdict verify_rewrites(const Model& original, const Model& optimized, const Optimizer& optimizer,
                        const VerifyOptions& options) {
  const Backend backend = session_backend(options.session, options.timeout);
  auto result = search(original, backend, optimized, backend, options);
  if (!result.verdict.differs()) {
    Prover prover(original, optimized, options);
    VerifyOptions deeper = options;
    if (options.tolerance) deeper.effort = {};
    go_deeper(original, optimized, prover, deeper, result);
  }
  if (!result.verdict.differs()) return std::move(result.verdict);
  const Trial& trial = result.trial;

  Model bad = original;
  const Report report = optimizer(bad, std::numeric_limits<std::size_t>::max());
  Model good = original;
  std::size_t good_count = 0;
  std::size_t bad_count = report.applied.size();
  Counterexample& found = *result.verdict.counterexample;
  while (bad_count - good_count > 1) {
    const std::size_t count = (good_count + bad_count) / 2;
    if (options.progress) options.progress(join_text("bisecting: ", count, " rewrites"));
    Model model = original;
    optimizer(model, count);
    std::optional<Counterexample> seen = departure(prepare_side_b(backend, model), trial, options.tolerance);
    (seen ? bad_count : good_count) = count;
    (seen ? bad : good) = std::move(model);
    if (seen) found = std::move(*seen);
  }
  if (bad_count > 0) found.rewrite = report.applied[bad_count - 1];
  found.rewrite_number = bad_count;
  // Within a tolerance, the last rewrite may only add to the errors of those before it.
  diagnose(options.tolerance ? original : good, bad, trial, options, found);
  return std::move(result.verdict);
}

}  // namespace isonnx
