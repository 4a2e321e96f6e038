#pragma once

#include <atomic>
#include <chrono>
#include <filesystem>
#include <isonnx/datum.hpp>
#include <isonnx/model.hpp>
#include <isonnx/options.hpp>
#include <isonnx/report.hpp>
#include <isonnx/state.hpp>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace isonnx {

class OperatorRegistry;

/// How a `Session` runs its model. Of these only `seed` and `Level::relaxed` can change an output.
struct SessionOptions {
  Level level = Level::exact;
  /// Zero stands for the cores that the process may use, by its affinity and its cgroup's CPU quota.
  int threads = 0;
  /// By default the fastest that the CPU has.
  std::optional<Isa> isa{};
  /// The seed of random operators that have none of their own.
  std::uint64_t seed = 0;
  /// Names of values inside the main graph, to be returned after the model's own outputs.
  std::vector<std::string> extra_outputs{};
  /// A copy of `builtin_operators()` with your own added; none of the built-in ones may be replaced. It is needed only
  /// while the session is created.
  const OperatorRegistry* operators = nullptr;
  Limits limits{};
  /// Outputs that become inputs of the next run. A `State` carries them, and the session lists neither as its own.
  std::vector<Tie> ties{};
};

/// An input or output with its name.
struct NamedDatum {
  std::string name;
  Datum datum;
};

/// The values for a run, in any order.
using Inputs = std::vector<NamedDatum>;

/// One executed step of a profiled run.
struct ProfileEntry {
  /// The operator, or the operators that were fused into the step.
  std::string op_type;
  /// The first output's name in the model.
  std::string name;
  /// The first output's type and shape, in the layout that the step writes.
  std::string output;
  /// Since the start of the run.
  double start_us = 0;
  double duration_us = 0;
  /// Zero where it is not counted.
  double flops = 0;
  /// How the step ran for these shapes, such as "blocks" or "bands". Parts that ran one after the other are joined by
  /// "+".
  std::string schedule{};
};

/// What can differ from run to run.
struct RunOptions {
  /// The outputs to compute, by name. None means all.
  std::vector<std::string> outputs{};
  /// Memory for outputs to be written into: views of the caller's buffers, of the outputs' types and shapes. None
  /// may be const, or overlap an input or another buffer.
  std::vector<NamedDatum> output_buffers{};
  /// Pins the draws of random operators. By default it is the number of runs that the session has started before.
  std::optional<std::uint64_t> run_number{};
  /// The run throws `ErrorCode::cancelled` soon after this time.
  std::optional<std::chrono::steady_clock::time_point> deadline{};
  /// The run throws `ErrorCode::cancelled` soon after this becomes true.
  const std::atomic<bool>* cancel = nullptr;
  /// Receives an entry for each step of the main graph.
  std::vector<ProfileEntry>* profile = nullptr;
  /// The stream that the run carries on. Without one, it is the first run of a stream that then ends.
  State* state = nullptr;
  /// In its place, where `Session::joins_states`: a stream for each sample of the batch, each with its values set and
  /// with a length of its own.
  std::vector<State*> states{};
};

/// The results of a run, in the order of the model's outputs or of `RunOptions::outputs`. They outlive the session.
class Outputs {
 public:
  Outputs() = default;
  explicit Outputs(std::vector<NamedDatum> entries) : entries_(std::move(entries)) {}

  /// A tensor output. Throws if there is none such.
  const Tensor& operator[](std::string_view name) const { return datum(name).tensor(); }
  const Tensor& operator[](std::integral auto index) const { return datum(index).tensor(); }

  /// An output of any kind. Throws if there is none such.
  const Datum& datum(std::string_view name) const {
    for (const NamedDatum& entry : entries_)
      if (entry.name == name) return entry.datum;
    fail(ErrorCode::invalid_argument, "there is no output '", name, "'");
  }
  const Datum& datum(std::integral auto index) const {
    if (static_cast<std::size_t>(index) >= size()) fail(ErrorCode::invalid_argument, "there is no output ", index);
    return entries_[static_cast<std::size_t>(index)].datum;
  }

  std::size_t size() const { return entries_.size(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  std::vector<NamedDatum> entries_;
};

/// An input or output as the model declares it.
struct Port {
  std::string name;
  ValueType type;
  /// Whether an input may be left out.
  bool has_default = false;
};

/// A model made ready to run: validated, optimized, and with its weights packed. Copies share all of that, and the
/// count of runs.
class ISONNX_API Session {
 public:
  /// Loads the model from an ONNX file. Throws if it is invalid or uses an operator that is not supported.
  explicit Session(const std::filesystem::path& path, const SessionOptions& options = {});
  /// Move the model in, and each weight is freed as soon as it is packed.
  explicit Session(Model model, const SessionOptions& options = {});

  /// Runs the model. Any number of threads may call this at once, and a run that throws leaves the session sound.
  Outputs run(const Inputs& inputs, const RunOptions& options = {}) const;

  /// The start of a stream of runs. A tied input that is not set begins as its default, or else as zeros: with no
  /// entries along the axis that the model appends to, a named size as in the other inputs, and any other size 1.
  State new_state() const;

  /// Whether one run can carry on several streams. That takes a model whose state is the caches of GroupQueryAttention,
  /// and a level above `none`.
  bool joins_states() const;

  /// The model's inputs, those with defaults included.
  const std::vector<Port>& inputs() const;
  /// The model's outputs, followed by `SessionOptions::extra_outputs`.
  const std::vector<Port>& outputs() const;
  /// The instruction set that the kernels use.
  Isa isa() const;
  /// The most threads that a run uses.
  int threads() const;
  /// The passes and fusions that were applied to the model.
  const Report& report() const;

 private:
  class Engine;
  std::shared_ptr<const Engine> engine_;
};

}  // namespace isonnx
