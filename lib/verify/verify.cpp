#include <algorithm>
#include <isonnx/verify.hpp>
#include <limits>

#include "lib/verify/diagnosis.hpp"
#include "lib/verify/trials.hpp"

namespace isonnx {
namespace verification {
namespace {

using Ports = std::vector<Value*>;

Value* port_named(const Ports& ports, const std::string& name) {
  const auto found = std::ranges::find(ports, name, &Value::name);
  return found == ports.end() ? nullptr : *found;
}

Ports without_defaults(Ports inputs) {
  std::erase_if(inputs, [](const Value* input) { return static_cast<bool>(input->initializer); });
  return inputs;
}

bool are_all_among(const Ports& some, const Ports& all) {
  return std::ranges::all_of(some, [&](const Value* port) { return port_named(all, port->name) != nullptr; });
}

// A copy of `b` that takes the inputs of `a`, and gives its outputs in the same order.
Model with_ports_of(const Model& a, Model b) {
  Graph& graph = *b.graph;
  const Ports wanted = without_defaults(a.graph->inputs());
  const Ports own = without_defaults(graph.inputs());
  if (!are_all_among(own, wanted)) {
    if (own.size() != wanted.size())
      fail(ErrorCode::invalid_argument, "the inputs cannot be paired: A needs ", wanted.size(), " and B needs ",
           own.size(), ", under other names");
    for (std::size_t i = 0; i < own.size(); ++i) own[i]->name = wanted[i]->name;
  }
  for (const Value* input : wanted)
    if (!port_named(graph.inputs(), input->name)) graph.add_input(input->name, input->declared);

  const Ports outputs = graph.outputs();
  if (outputs.size() != a.graph->outputs().size())
    fail(ErrorCode::invalid_argument, "the outputs cannot be paired: A has ", a.graph->outputs().size(), " and B has ",
         outputs.size());
  if (are_all_among(a.graph->outputs(), outputs) && are_all_among(outputs, a.graph->outputs()))
    for (std::size_t i = 0; i < outputs.size(); ++i)
      graph.return_node().set_input(i, port_named(outputs, a.graph->outputs()[i]->name));
  return b;
}

Runner prepare_side_a(const Backend& backend, const Model& model) {
  try {
    return backend(model);
  } catch (const Error& error) {
    throw error.within("model A");
  }
}

// The verdict with nothing yet about the cause, and the trial that it ended on.
struct SearchResult {
  Verdict verdict;
  Trial trial;
};

SearchResult search(const Model& a, const Backend& backend_a, const Model& b, const Backend& backend_b,
                    const VerifyOptions& options) {
  // An optimizer may take a default for a constant. Then it stays the default.
  std::vector<Port> ports = input_ports(a);
  std::erase_if(ports, [&](const Port& port) { return !port_named(b.graph->inputs(), port.name); });
  const Runner run_a = prepare_side_a(backend_a, a);
  const Runner run_b = prepare_side_b(backend_b, b);
  std::optional<Counterexample> found;
  SearchResult result;
  result.verdict = for_each_trial(a, ports, run_a, options, [&](Trial& trial) {
    found = departure(run_b, trial, options.tolerance);
    if (found) result.trial = std::move(trial);
    return !found;
  });
  result.verdict.counterexample = std::move(found);
  if (result.verdict.differs() && options.progress) options.progress("looking for the cause");
  return result;
}

}  // namespace
}  // namespace verification

using namespace verification;

Verdict verify(const Model& a, const Model& b, const VerifyOptions& options) {
  const Backend backend = session_backend(options.session, options.timeout);
  const Model paired = with_ports_of(a, b);
  auto [verdict, trial] = search(a, backend, paired, backend, options);
  if (verdict.differs()) diagnose_models(a, paired, backend, trial, options.tolerance, *verdict.counterexample);
  return std::move(verdict);
}

Verdict verify_backend(const Model& model, const Backend& backend, const VerifyOptions& options) {
  const Backend own = session_backend(options.session, options.timeout);
  auto [verdict, trial] = search(model, own, model, backend, options);
  if (verdict.differs()) diagnose_backends(model, own, backend, trial, options.tolerance, *verdict.counterexample);
  return std::move(verdict);
}

Verdict verify_rewrites(const Model& original, const Model& optimized, const Optimizer& optimizer,
                        const VerifyOptions& options) {
  const Backend backend = session_backend(options.session, options.timeout);
  auto result = search(original, backend, optimized, backend, options);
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
  diagnose_models(options.tolerance ? original : good, bad, backend, trial, options.tolerance, found);
  return std::move(result.verdict);
}

}  // namespace isonnx
