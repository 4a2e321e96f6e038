#include "lib/verify/trials.hpp"

#include <algorithm>
#include <isonnx/seeded_inputs.hpp>

#include "kernels/threads/float_environment.hpp"
#include "lib/verify/input_sizes.hpp"
#include "lib/verify/input_values.hpp"
#include "lib/verify/paired_ports.hpp"

namespace isonnx {
namespace verification {
namespace {

// One choice of sizes.
struct Layout {
  // Plain values for all inputs, with the given ones last.
  Inputs plain;
  std::map<std::string, InputRole> roles;
};

class Search {
 public:
  Search(const Model& model, const std::vector<Port>& ports, const Runner& run, const VerifyOptions& options,
         FunctionRef<bool(Trial&)> visit)
      : model_(model), ports_(ports), run_(run), options_(options), visit_(visit) {}

  Verdict run() {
    const auto is_settled = [&](const Port& port) {
      return is_given(port.name) || (port.has_default && !options_.inputs.empty());
    };
    if (std::ranges::all_of(ports_, is_settled)) {
      offer(attempt(InputKind::given, options_.inputs), {}, 0);
    } else {
      search();
    }
    if (counts_.trials == 0)
      fail(ErrorCode::invalid_input,
           "no valid trial: the model fails on every input that was tried; on the first: ", first_failure_);
    return counts_;
  }

 private:
  bool is_given(const std::string& name) const {
    return std::ranges::find(options_.inputs, name, &NamedDatum::name) != options_.inputs.end();
  }

  bool has_default(const std::string& name) const { return std::ranges::find(ports_, name, &Port::name)->has_default; }

  std::vector<InputKind> kinds() const {
    std::vector<InputKind> asked = options_.kinds;
    std::ranges::replace(asked, InputKind::aimed, InputKind::ordinary);  // where aiming starts
    if (!asked.empty()) return asked;
    if (options_.tolerance) return {InputKind::ordinary};
    std::vector<InputKind> all = all_input_kinds();
    if (std::ranges::none_of(ports_, [](const Port& port) { return is_integer(port.type.type); }))
      std::erase(all, InputKind::repeated_indices);
    return all;
  }

  // A round takes the next sizes at which ordinary values run. When there are none left, earlier ones come again.
  void search() {
    const std::vector<InputShapes> candidates = candidate_shapes(ports_, options_);
    const std::vector<InputKind> wanted = kinds();
    std::vector<Layout> layouts;
    size_t next = 0;
    for (size_t round = 0; round < options_.rounds; ++round) {
      std::optional<Trial> ordinary;
      while (!ordinary && next < candidates.size()) {
        Layout layout = lay_out(candidates[next++]);
        ordinary = make_trial(layout, InputKind::ordinary, round);
        if (ordinary) layouts.push_back(std::move(layout));
      }
      if (layouts.empty()) layouts.push_back(lay_out(candidates.front()));
      const Layout& layout = ordinary ? layouts.back() : layouts[round % layouts.size()];
      for (const InputKind kind : wanted)
        if (!offer(kind == InputKind::ordinary && ordinary ? ordinary : make_trial(layout, kind, round), layout, round))
          return;
    }
  }

  Layout lay_out(const InputShapes& shapes) const {
    std::vector<Port> all = ports_;
    for (Port& port : all) port.has_default = false;
    return {seeded_inputs(all, {options_.session.seed, shapes, options_.session.limits}, options_.inputs),
            input_roles(model_, shapes)};
  }

  // Integers whose use was not understood may be what the model fails on, so it gets a second chance with 0 and 1.
  std::optional<Trial> make_trial(const Layout& layout, InputKind kind, size_t round) {
    Draws draws(scramble(options_.session.seed) + 16 * round + static_cast<size_t>(kind));
    Inputs bold;
    Inputs cautious;
    bool are_alike = true;
    for (const NamedDatum& plain : layout.plain) {
      const bool is_made_up = !is_given(plain.name);
      const bool may_be_left_out = is_made_up && has_default(plain.name);
      if (may_be_left_out && round % 2 == 0) continue;
      const bool is_doubtful = is_made_up && is_integer(plain.datum.type());
      bold.push_back({plain.name, is_made_up ? draw_like(plain.datum, kind, draws, layout.roles.at(plain.name), round)
                                             : plain.datum});
      if (!may_be_left_out) cautious.push_back(is_doubtful ? plain : bold.back());
      are_alike &= !may_be_left_out && !is_doubtful;
    }
    std::optional<Trial> trial = attempt(kind, std::move(bold));
    return trial || are_alike ? trial : attempt(kind, std::move(cautious));
  }

  static Datum draw_like(const Datum& plain, InputKind kind, Draws& draws, const InputRole& role, size_t round) {
    if (plain.is_maps()) {
      const Tensor& keys =
          role.keys && role.keys.type() == plain.maps().keys().type() ? role.keys : plain.maps().keys();
      Shape shape = plain.maps().values().shape();
      shape.back() = keys.count();
      return Maps(keys, draw_tensor(plain.type(), shape, kind, draws, role, round));
    }
    const Tensor& like = plain.is_tensor() ? plain.tensor() : plain.tensors().front();
    std::vector<Tensor> tensors(plain.is_tensor() ? 1 : 1 + round % 3);
    for (Tensor& tensor : tensors) tensor = draw_tensor(like.type(), like.shape(), kind, draws, role, round);
    return plain.is_tensor() ? Datum(tensors[0]) : Datum::sequence(like.type(), std::move(tensors));
  }

  std::optional<Trial> attempt(InputKind kind, Inputs inputs) {
    if (options_.progress) options_.progress(join_text("trial ", counts_.trials + 1, ": ", kind));
    try {
      Outputs expected = run_(inputs);
      return Trial{kind, std::move(inputs), std::move(expected)};
    } catch (const Error& error) {
      if (counts_.invalid_trials++ == 0) first_failure_ = error.what();
      return std::nullopt;
    }
  }

  // Returns whether to go on.
  bool offer(std::optional<Trial> trial, const Layout& layout, size_t round) {
    for (size_t step = 1; trial; ++step) {
      const bool is_last = options_.ties.empty() || step >= options_.steps;
      const InputKind kind = trial->kind;
      Inputs next = is_last ? Inputs() : next_step(*trial, layout, round + step);
      trial->step = options_.ties.empty() ? 0 : step;
      ++counts_.trials;
      if (!visit_(*trial)) return false;
      trial = is_last ? std::nullopt : attempt(kind, std::move(next));
    }
    return true;
  }

  // A mask grows with the state, and all else that is made up is drawn anew.
  Inputs next_step(const Trial& trial, const Layout& layout, size_t round) const {
    const Inputs state = fed_back(model_, options_.ties, trial.expected);
    int64_t growth = 0;
    for (const NamedDatum& value : state) {
      const auto before = std::ranges::find(trial.inputs, value.name, &NamedDatum::name);
      if (before == trial.inputs.end() || !before->datum.is_tensor() || !value.datum.is_tensor()) continue;
      const Shape& was = before->datum.tensor().shape();
      const Shape& is = value.datum.tensor().shape();
      for (size_t axis = 0; axis < std::min(was.size(), is.size()); ++axis)
        growth = std::max(growth, is[axis] - was[axis]);
    }
    Draws draws(scramble(options_.session.seed) + 16 * round + counts_.trials);
    Inputs inputs = trial.inputs;
    for (NamedDatum& input : inputs) {
      if (is_given(input.name) || !input.datum.is_tensor()) continue;
      const InputRole& role = layout.roles.at(input.name);
      Shape shape = input.datum.tensor().shape();
      if (role.kind == InputRole::Kind::mask && !shape.empty()) shape.back() += growth;
      if (!is_integer(input.datum.type()) || role.kind == InputRole::Kind::index || role.kind == InputRole::Kind::mask)
        input.datum = draw_tensor(input.datum.type(), shape, trial.kind, draws, role,
                                  role.kind == InputRole::Kind::mask ? 0 : round);
    }
    return overlaid(std::move(inputs), state);
  }

  const Model& model_;
  const std::vector<Port>& ports_;
  const Runner& run_;
  const VerifyOptions& options_;
  FunctionRef<bool(Trial&)> visit_;
  Verdict counts_;
  std::string first_failure_;
};

}  // namespace

std::vector<Port> input_ports(const Model& model) {
  std::vector<Port> ports;
  for (const Value* input : model.graph->inputs())
    ports.push_back({input->name, input->declared, static_cast<bool>(input->initializer)});
  return ports;
}

Runner runner_of(Session session, std::chrono::milliseconds timeout) {
  return [session = std::move(session), timeout](const Inputs& inputs) {
    return session.run(inputs, {.run_number = 0, .deadline = std::chrono::steady_clock::now() + timeout});
  };
}

Backend session_backend(const SessionOptions& session, std::chrono::milliseconds timeout) {
  return [=](const Model& model) { return runner_of(Session(model, session), timeout); };
}

std::string setting_text(const SessionOptions& session) {
  return join_text("level ", session.level, ", ", session.isa.value_or(Isa::scalar), ", ", session.threads,
                   session.threads == 1 ? " thread" : " threads");
}

Verdict for_each_trial(const Model& model, const std::vector<Port>& ports, const Runner& run,
                       const VerifyOptions& options, FunctionRef<bool(Trial&)> visit) {
  if (options.rounds == 0) fail(ErrorCode::invalid_argument, "the search needs at least one round");
  const kernels::DefaultFloatEnvironment environment;
  for (const Tie& tie : options.ties) {
    if (!port_named(model.graph->outputs(), tie.output))
      fail(ErrorCode::invalid_argument, "a tie names the output '", tie.output, "', which the model lacks");
    if (!port_named(model.graph->inputs(), tie.input))
      fail(ErrorCode::invalid_argument, "a tie names the input '", tie.input, "', which the model lacks");
  }
  if (options.samples.empty()) return Search(model, ports, run, options, visit).run();

  VerifyOptions one = options;
  one.samples.clear();
  one.ties.clear();
  Verdict counts;
  Inputs state;
  bool goes_on = true;
  for (std::size_t number = 1; goes_on && number <= options.samples.size(); ++number) {
    one.inputs = overlaid(overlaid(options.inputs, options.samples[number - 1]), state);
    const auto visit_sample = [&](Trial& trial) {
      trial.sample = number;
      trial.step = options.ties.empty() ? 0 : number;
      state = fed_back(model, options.ties, trial.expected);
      goes_on = visit(trial);
      return goes_on && options.ties.empty();
    };
    try {
      const Verdict more = Search(model, ports, run, one, visit_sample).run();
      counts.trials += more.trials;
      counts.invalid_trials += more.invalid_trials;
    } catch (const Error& error) {
      throw error.within(join_text("sample ", number));
    }
  }
  return counts;
}

Inputs overlaid(Inputs inputs, const Inputs& others) {
  for (const NamedDatum& other : others) {
    const auto same = std::ranges::find(inputs, other.name, &NamedDatum::name);
    (same == inputs.end() ? inputs.emplace_back() : *same) = other;
  }
  return inputs;
}

Inputs fed_back(const Model& model, const std::vector<Tie>& ties, const Outputs& outputs) {
  const std::vector<Value*>& ports = model.graph->outputs();
  Inputs state;
  for (const Tie& tie : ties)
    state.push_back({tie.input, outputs.datum(std::ranges::find(ports, tie.output, &Value::name) - ports.begin())});
  return state;
}

Runner prepare_side_b(const Backend& backend, const Model& model) {
  try {
    return backend(model);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::unsupported || error.code() == ErrorCode::invalid_argument) throw;
    return [error](const Inputs& /*inputs*/) -> Outputs { throw error; };
  }
}

std::optional<Counterexample> departure(const Runner& run, const Trial& trial,
                                        const std::optional<Tolerance>& tolerance) {
  const auto found = [&](std::string output, Difference difference) {
    return Counterexample{.kind = trial.kind,
                          .inputs = trial.inputs,
                          .output = std::move(output),
                          .difference = std::move(difference),
                          .sample = trial.sample,
                          .step = trial.step};
  };
  Outputs actual;
  try {
    actual = run(trial.inputs);
  } catch (const Error& error) {
    return found("", {.message = error.what()});
  }
  if (actual.size() != trial.expected.size())
    return found("", {.message = join_text("it gives ", actual.size(), " outputs, not ", trial.expected.size())});
  for (size_t i = 0; const NamedDatum& expected : trial.expected)
    if (std::optional<Difference> difference = compare(actual.datum(i++), expected.datum, tolerance))
      return found(expected.name, std::move(*difference));
  return std::nullopt;
}

}  // namespace verification

std::string_view to_string(InputKind kind) {
  constexpr std::string_view names[] = {"the given inputs",    "ordinary values",      "negative values",
                                        "ties and neighbours", "huge and tiny values", "signed zeros",
                                        "infinities and NaN",  "repeated indices",     "aimed values"};
  return names[static_cast<int>(kind)];
}

std::vector<InputKind> all_input_kinds() {
  using enum InputKind;
  return {ordinary, negative, ties, extremes, zeros, not_finite, repeated_indices};
}

}  // namespace isonnx
