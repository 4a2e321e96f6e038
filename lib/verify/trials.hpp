#pragma once

// The search: inputs on which a model runs, and whether another side gives the same outputs for them.

#include <isonnx/detail/function_ref.hpp>
#include <isonnx/verify.hpp>
#include <optional>
#include <vector>

namespace isonnx::verification {

/// Inputs on which side A runs, and what it gives.
struct Trial {
  InputKind kind = InputKind::given;
  Inputs inputs;
  Outputs expected;
  /// As in `Counterexample`.
  std::size_t sample = 0;
  std::size_t step = 0;
};

/// `inputs`, with each of `others` in place of any of its name.
Inputs overlaid(Inputs inputs, const Inputs& others);

/// The inputs of a model's main graph.
std::vector<Port> input_ports(const Model& model);

/// A session with these options, whose runs end at `timeout`.
Runner runner_of(Session session, std::chrono::milliseconds timeout);
Backend session_backend(const SessionOptions& session, std::chrono::milliseconds timeout);

/// Such as "level exact, avx2, 2 threads". The instruction set must be named.
std::string setting_text(const SessionOptions& session);

/// Makes up values for `ports`, which are inputs of `model`, and hands each trial on which `run` succeeds to `visit`
/// until that returns false. The result has the counts. Throws if there is no such trial.
Verdict for_each_trial(const Model& model, const std::vector<Port>& ports, const Runner& run,
                       const VerifyOptions& options, FunctionRef<bool(Trial&)> visit);

/// Makes side B ready. If the model is invalid, that shows as a failure of each run.
Runner prepare_side_b(const Backend& backend, const Model& model);

/// Runs side B, and says how it departs from the trial's outputs, with nothing yet about the cause.
std::optional<Counterexample> departure(const Runner& run, const Trial& trial,
                                        const std::optional<Tolerance>& tolerance);

/// What the next step of a stream takes from these outputs, which are in the order of the model's.
Inputs fed_back(const Model& model, const std::vector<Tie>& ties, const Outputs& outputs);

}  // namespace isonnx::verification
