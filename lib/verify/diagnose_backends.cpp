// Asking an engine for inner values would switch off the very fusions that may be at fault. So nodes are taken away
// instead, for as long as the difference stays.

#include <algorithm>
#include <unordered_set>

#include "lib/verify/diagnosis.hpp"
#include "lib/verify/listing.hpp"
#include "lib/verify/trace.hpp"

namespace isonnx::verification {
namespace {

// Some of the nodes, fed with what side A computed before them, and giving all that the others read.
Repro repro_of(const Trace& trace, const Nodes& kept) {
  const std::unordered_set<const Node*> is_kept(kept.begin(), kept.end());
  const auto& results = trace.model().graph->outputs();
  std::unordered_set<const Value*> needed(results.begin(), results.end());
  for (const Node* node : trace.nodes())
    if (!is_kept.contains(node)) needed.insert(trace.reads(*node).begin(), trace.reads(*node).end());

  Repro repro;
  UniqueNames unique;
  std::unordered_set<const Value*> fed;
  std::vector<Alias> inputs;
  std::vector<Alias> outputs;
  for (const Node* node : kept) {
    for (const Value* read : trace.reads(*node)) {
      if (is_kept.contains(trace.source(read)) || trace.is_fixed(read) || !fed.insert(read).second) continue;
      inputs.push_back({unique(read->name), read});
      repro.inputs.push_back({inputs.back().name, trace[read]});
    }
    for (const Value* output : node->outputs())
      if (needed.contains(output)) outputs.push_back({unique(output->name), output});
  }
  repro.b = repro.a = trace.excerpt(kept, inputs, repro.inputs, outputs);
  return repro;
}

}  // namespace

void diagnose_backends(const Model& model, const Backend& a, const Backend& b, const Trial& trial,
                       const std::optional<Tolerance>& tolerance, Counterexample& found) {
  found.repro = Repro{model, model, trial.inputs, trial.expected};
  std::optional<Trace> trace;
  try {
    trace.emplace(model, trial.inputs, a);
  } catch (const Error&) {  // keeping every value may pass the memory limit
    return;
  }

  Counterexample last = found;
  const auto still_differs = [&](const Nodes& nodes) {
    try {
      Repro repro = repro_of(*trace, nodes);
      repro.expected = a(repro.a)(repro.inputs);
      std::optional<Counterexample> seen =
          departure(prepare_side_b(b, repro.b), {trial.kind, repro.inputs, repro.expected}, tolerance);
      if (!seen || seen->output.empty() != found.output.empty()) return false;
      last = std::move(*seen);
      found.repro = std::move(repro);
      return true;
    } catch (const Error&) {  // this part cannot run alone
      return false;
    }
  };

  // Later nodes go first, so that of several causes the earliest stays.
  Nodes kept = trace->nodes();
  for (std::ptrdiff_t chunk = std::ssize(kept) / 2; chunk > 0; chunk = std::min(chunk, std::ssize(kept)) / 2) {
    for (std::ptrdiff_t end = std::ssize(kept); end > 0; end -= chunk) {
      Nodes fewer = kept;
      fewer.erase(fewer.begin() + std::max<std::ptrdiff_t>(0, end - chunk), fewer.begin() + end);
      if (!fewer.empty() && still_differs(fewer)) kept = std::move(fewer);
    }
  }
  if (found.output.empty()) return;
  std::vector<std::string> lines;
  for (const Node* node : kept) lines.push_back(node_text(*node));
  found.divergence = Divergence{last.output, last.output, lines, lines, last.difference};
}

}  // namespace isonnx::verification
