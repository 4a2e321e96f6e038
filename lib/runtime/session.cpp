#include <pthread.h>

#include <isonnx/inference.hpp>
#include <isonnx/interrupt.hpp>
#include <isonnx/optimize.hpp>
#include <isonnx/session.hpp>

#include "kernels/threads/float_environment.hpp"
#include "lib/lower/stages.hpp"
#include "lib/ops/control/body_outputs.hpp"
#include "lib/runtime/idle_executors.hpp"
#include "lib/runtime/ports.hpp"
#include "lib/runtime/ties.hpp"
#include "passes/catalog.hpp"
#include "passes/composites.hpp"
#include "passes/functions.hpp"

namespace isonnx {
namespace {

constexpr int most_threads = 4096;

// These are made on first use. A child would wait for ever for one that another thread was making at the fork.
void finish_tables() {
  builtin_operators();
  builtin_passes();
  interface_passes();
  result_changing_passes();
  memory_budget({});
}

[[maybe_unused]] const int tables_are_finished_before_a_fork = pthread_atfork(finish_tables, nullptr, nullptr);

Isa choose_isa(std::optional<Isa> wanted) {
  const std::vector<Isa> supported = supported_isas();
  if (wanted && std::ranges::find(supported, *wanted) == supported.end())
    fail(ErrorCode::unsupported, "this CPU cannot run ", *wanted, "; it has ", supported);
  return wanted.value_or(supported.back());
}

int check_threads(int threads) {
  if (threads < 0 || threads > most_threads)
    fail(ErrorCode::invalid_argument, "the thread count must be from 0 to ", most_threads, ", got ", threads);
  return threads;
}

// Passes and fusions rely on what the built-in operators compute, so a replacement would be used only some of the time.
const OperatorRegistry& check_operators(const OperatorRegistry* given) {
  if (!given) return builtin_operators();
  Graph graph;
  Node& probe = graph.add_node("");
  probe.opset = newest_opset;
  for (const OperatorDefinition* builtin : builtin_operators().definitions()) {
    probe.op_type = builtin->name;
    probe.domain = builtin->domain;
    const OperatorDefinition* found = given->find(probe);
    if (!found || found->make.target_type() != builtin->make.target_type())
      fail(ErrorCode::invalid_argument, "the built-in operator ", builtin->name,
           " cannot be replaced or left out: copy builtin_operators(), and give yours a domain of its own");
  }
  return *given;
}

void add_outputs(Graph& graph, const std::vector<std::string>& names) {
  if (names.empty()) return;
  std::unordered_map<std::string_view, Value*> values;
  for (Value* input : graph.inputs()) values[input->name] = input;
  for (Value& constant : graph.initializers()) values[constant.name] = &constant;
  for (const Node& node : graph.nodes())
    for (Value* output : node.outputs())
      if (output) values[output->name] = output;
  for (const std::string& name : names) {
    const auto found = values.find(name);
    if (found == values.end()) fail(ErrorCode::invalid_argument, "the main graph has no value '", name, "'");
    if (!found->second->is_graph_output()) graph.add_output(found->second);
  }
}

std::vector<Port> ports_of(const std::vector<Value*>& values, bool are_inputs) {
  std::vector<Port> ports;
  ports.reserve(values.size());
  for (const Value* value : values) ports.push_back({value->name, value->declared, are_inputs && value->initializer});
  return ports;
}

}  // namespace

class Session::Engine {
 public:
  Engine(Model model, const SessionOptions& options)
      : isa(choose_isa(options.isa)),
        pool(check_threads(options.threads)),
        seed_(options.seed),
        limits_(options.limits) {
    const OperatorRegistry& operators = check_operators(options.operators);
    limits_.memory = memory_budget(limits_);
    validate(model, limits_, operators);
    if (const std::vector<std::string> missing = unsupported_operators(model, operators); !missing.empty())
      fail(ErrorCode::unsupported, "the model uses operators that are not supported: ", missing);
    add_outputs(*model.graph, options.extra_outputs);
    passes::inline_functions(model, limits_);
    graph_inputs_ = ports_of(model.graph->inputs(), true);
    const std::vector<Port> graph_outputs = ports_of(model.graph->outputs(), false);
    ops::complete_body_outputs(model, operators);
    const RewriteOptions rewriting = {
        .level = options.level, .for_session = true, .limits = limits_, .operators = &operators};
    passes::expand_composites(model, operators, rewriting);
    ties = std::make_shared<runtime::Ties>(*model.graph, options.ties, operators);
    lower::LoweredSteps lowered;
    if (options.level != Level::none) {
      report = run_passes(model, passes::session_pipeline(), rewriting);
      lower::lower(model, operators, rewriting, report, lowered, ties->places());
    }
    set_tied_ports_apart(graph_outputs);
    check_interrupt();
    const kernels::Device device(isa, &pool);
    plan_ = runtime::make_plan(*model.graph, lowered, operators, device);
  }

  Outputs run(const Inputs& given, const RunOptions& options) const {
    const bool has_states = !options.states.empty();
    if (has_states && options.state) fail(ErrorCode::invalid_argument, "a run takes `state` or `states`, not both");
    const Inputs with_state = has_states ? ties->complete(given, options.states)
                              : ties->entries().empty() && !options.state
                                  ? Inputs()
                                  : ties->complete(given, inputs, options.state);
    const runtime::Arguments arguments(graph_inputs_, plan_.defaults, with_state.empty() ? given : with_state, limits_);
    std::vector<runtime::Request> requests = runtime::match_outputs(outputs, options, given);
    std::vector<NamedDatum> named(requests.size());
    for (std::size_t i = 0; i < named.size(); ++i) {
      named[i].name = outputs[requests[i].output].name;
      requests[i].output = output_places_[requests[i].output];
    }
    if (options.state || has_states)
      for (const lower::TiedPorts& tie : ties->places()) requests.push_back({tie.output});
    const std::uint64_t run_number = options.run_number.value_or(runs_.fetch_add(1, std::memory_order_relaxed));
    const kernels::DefaultFloatEnvironment environment;
    std::unique_ptr<runtime::Executor> executor = idle_executors_.take();
    if (!executor) executor = std::make_unique<runtime::Executor>(plan_, isa, pool, seed_, limits_);
    std::vector<Datum> results = executor->run(arguments.values(), requests, options, run_number);
    idle_executors_.put(std::move(executor));
    if (options.state) ties->carry(std::span(results).subspan(named.size()), *options.state);
    if (has_states) ties->carry(std::span(results).subspan(named.size()), options.states);
    for (std::size_t i = 0; i < named.size(); ++i) named[i].datum = std::move(results[i]);
    return Outputs(std::move(named));
  }

  Isa isa;
  mutable kernels::ThreadPool pool;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  Report report;
  std::shared_ptr<runtime::Ties> ties;

 private:
  void set_tied_ports_apart(const std::vector<Port>& graph_outputs) {
    const std::span<const lower::TiedPorts> places = ties->places();
    for (std::size_t i = 0; i < graph_inputs_.size(); ++i) {
      if (std::ranges::count(places, i, &lower::TiedPorts::input) == 0) {
        inputs.push_back(graph_inputs_[i]);
      } else {  // the state has checked it, in the model's layout
        graph_inputs_[i].type = {};
      }
    }
    for (std::size_t i = 0; i < graph_outputs.size(); ++i) {
      if (std::ranges::count(places, i, &lower::TiedPorts::output) > 0) continue;
      outputs.push_back(graph_outputs[i]);
      output_places_.push_back(i);
    }
  }

  std::vector<Port> graph_inputs_;
  /// Where each of `outputs` stands among the graph's.
  std::vector<std::size_t> output_places_;
  std::uint64_t seed_;
  Limits limits_;
  runtime::Plan plan_;
  mutable std::atomic<std::uint64_t> runs_ = 0;
  mutable runtime::IdleExecutors idle_executors_;
};

Session::Session(Model model, const SessionOptions& options) {
  const kernels::DefaultFloatEnvironment environment;
  engine_ = std::make_shared<const Engine>(std::move(model), options);
}

Outputs Session::run(const Inputs& inputs, const RunOptions& options) const { return engine_->run(inputs, options); }
State Session::new_state() const { return engine_->ties->new_state(); }
bool Session::joins_states() const { return engine_->ties->may_be_bundled(); }
const std::vector<Port>& Session::inputs() const { return engine_->inputs; }
const std::vector<Port>& Session::outputs() const { return engine_->outputs; }
Isa Session::isa() const { return engine_->isa; }
int Session::threads() const { return engine_->pool.threads(); }
const Report& Session::report() const { return engine_->report; }

}  // namespace isonnx
