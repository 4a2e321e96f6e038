#include "lib/verify/trials.hpp"

#include <algorithm>
#include <isonnx/seeded_inputs.hpp>

#include "kernels/threads/float_environment.hpp"
#include "lib/verify/input_sizes.hpp"
#include "lib/verify/input_values.hpp"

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
      offer(attempt(InputKind::given, options_.inputs));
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
    if (!options_.kinds.empty()) return options_.kinds;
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
        if (!offer(kind == InputKind::ordinary && ordinary ? ordinary : make_trial(layout, kind, round))) return;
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
  bool offer(std::optional<Trial> trial) {
    if (!trial) return true;
    ++counts_.trials;
    return visit_(*trial);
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
  return Search(model, ports, run, options, visit).run();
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
    return Counterexample{
        .kind = trial.kind, .inputs = trial.inputs, .output = std::move(output), .difference = std::move(difference)};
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
                                        "infinities and NaN",  "repeated indices"};
  return names[static_cast<int>(kind)];
}

std::vector<InputKind> all_input_kinds() {
  using enum InputKind;
  return {ordinary, negative, ties, extremes, zeros, not_finite, repeated_indices};
}

}  // namespace isonnx
