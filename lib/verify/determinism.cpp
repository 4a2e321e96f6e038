#include <isonnx/verify.hpp>

#include "lib/verify/batches.hpp"
#include "lib/verify/diagnosis.hpp"
#include "lib/verify/trials.hpp"

namespace isonnx {
namespace {

// One thing changes at a time, so that the first setting that differs tells what matters.
std::vector<SessionOptions> settings_beside(const SessionOptions& reference, int asked_threads) {
  std::vector<SessionOptions> settings;
  SessionOptions optimized = reference;
  if (reference.level == Level::none) {
    settings.emplace_back(reference).threads = 2;
    optimized.level = Level::exact;
    settings.push_back(optimized);
  }
  for (const int threads : {2, 7}) settings.emplace_back(optimized).threads = threads;
  if (asked_threads > 2 && asked_threads != 7) settings.emplace_back(optimized).threads = asked_threads;
  for (const Isa isa : supported_isas())
    if (isa != reference.isa) settings.emplace_back(optimized).isa = isa;
  return settings;
}

}  // namespace

Verdict verify_determinism(const Model& model, const VerifyOptions& options) {
  using namespace verification;
  SessionOptions reference = options.session;
  if (reference.level == Level::exact) reference.level = Level::none;
  reference.isa = reference.isa.value_or(supported_isas().back());
  reference.threads = 1;
  const Backend backend = session_backend(reference, options.timeout);

  std::vector<Trial> trials;
  Verdict verdict = for_each_trial(model, input_ports(model), backend(model), options, [&](Trial& trial) {
    trials.push_back(std::move(trial));
    return true;
  });
  verdict.settings = {setting_text(reference)};

  for (const SessionOptions& setting : settings_beside(reference, options.session.threads)) {
    const std::string& text = verdict.settings.emplace_back(setting_text(setting));
    const Backend other = session_backend(setting, options.timeout);
    const Runner run = prepare_side_b(other, model);
    for (const Trial& trial : trials) {
      if (options.progress) options.progress(join_text(text, ": ", trial.kind));
      verdict.counterexample = departure(run, trial, options.tolerance);
      if (!verdict.differs()) continue;
      verdict.counterexample->setting = text;
      diagnose_backends(model, backend, other, trial, options.tolerance, *verdict.counterexample);
      return verdict;
    }
  }

  if (!options.checks_batches) return verdict;
  SessionOptions fastest = reference;
  fastest.level = std::max(reference.level, Level::exact);
  const Backend optimizing = session_backend(fastest, options.timeout);
  BatchCheck batches(model, optimizing, options.tolerance);
  for (auto trial = trials.begin(); trial != trials.end() && !verdict.differs(); ++trial) {
    if (options.progress) options.progress(join_text("samples alone: ", trial->kind));
    verdict.counterexample = batches.departure(*trial);
  }
  if (batches.has_compared()) verdict.settings.emplace_back("samples alone");
  return verdict;
}

}  // namespace isonnx
