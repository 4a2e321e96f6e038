#pragma once

// Proves two models equal, or looks for an input that tells them apart, finds the nodes that are to blame, and shrinks
// the case.
//
//     const Verdict verdict = verify(load("model.onnx"), load("model.opt.onnx"));
//     if (verdict.differs()) std::puts(to_string(verdict).c_str());

#include <chrono>
#include <filesystem>
#include <functional>
#include <isonnx/compare.hpp>
#include <isonnx/model.hpp>
#include <isonnx/read_files.hpp>
#include <isonnx/report.hpp>
#include <isonnx/session.hpp>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace isonnx {

/// What the inputs of a trial hold. In every kind that is made up, masks hold 0 and 1. `aimed` inputs are worked out
/// from the nodes that a proof could not match.
enum class InputKind { given, ordinary, negative, ties, extremes, zeros, not_finite, repeated_indices, aimed };

/// Such as "signed zeros".
ISONNX_API std::string_view to_string(InputKind kind);

/// Every kind that can be made up from one model alone.
ISONNX_API std::vector<InputKind> all_input_kinds();

/// What counts as a difference, and where to look for one.
struct VerifyOptions {
  /// Without one, the outputs must have the same bits.
  std::optional<Tolerance> tolerance{};
  /// Inputs to use as they are. The search makes up the rest.
  Inputs inputs{};
  /// Shapes by input name, for the inputs that are made up.
  std::map<std::string, Shape> shapes{};
  /// None means all, or with a tolerance, ordinary values; and then aimed ones.
  std::vector<InputKind> kinds{};
  /// The trials of each kind. Each round has other values, and other sizes of the dynamic axes.
  std::size_t rounds = 8;
  /// Whether a dynamic axis is also given the size 0.
  bool tries_empty_axes = false;
  /// Whether `verify_determinism` compares a batch with its samples. Turn it off for a model that mixes them.
  bool checks_batches = true;
  /// A run that takes longer has failed.
  std::chrono::milliseconds timeout = std::chrono::minutes(2);
  /// How the models run: as written, unless `level` is changed. Its seed is also that of the search.
  SessionOptions session{.level = Level::none, .threads = 1};
  /// Is told what is going on, many times a second.
  std::function<void(std::string_view)> progress{};
  /// Sets of inputs, each used as `inputs` is, and together with those.
  std::vector<Inputs> samples{};
  /// Outputs of A that are fed back. Each trial then runs for `steps`, or the samples are the steps of one stream.
  std::vector<Tie> ties{};
  std::size_t steps = 8;
  /// The most time for trying every input of elementwise chains, and for aimed inputs, together.
  std::chrono::milliseconds effort = std::chrono::seconds(20);
};

/// The first value where two graphs part.
struct Divergence {
  /// Its name on each side.
  std::string value_a{};
  std::string value_b{};
  /// The nodes that compute it from values on which the sides agree, one line each.
  std::vector<std::string> nodes_a{};
  std::vector<std::string> nodes_b{};
  Difference difference{};
  /// The branches, iterations and functions that it lies in, the outermost first.
  std::vector<std::string> within{};
};

/// Two models with the same inputs, on which they differ.
struct Repro {
  Model a{};
  Model b{};
  Inputs inputs{};
  /// What `a` gives.
  Outputs expected{};
};

/// An input that tells the sides apart, and what is known of the cause.
struct Counterexample {
  InputKind kind = InputKind::given;
  Inputs inputs{};
  /// Where one model was checked against itself: how side B ran, such as "level exact, avx2, 2 threads".
  std::string setting{};
  /// The first output that differs; empty if B fails, and then `difference.message` says how.
  std::string output{};
  Difference difference{};
  /// Absent if B fails.
  std::optional<Divergence> divergence{};
  /// The fewest nodes that were found to show the difference. Absent for a difference between batch sizes.
  std::optional<Repro> repro{};
  /// From `verify_rewrites`: the rewrite that caused it, and its number, counting from 1.
  std::optional<Report::Entry> rewrite{};
  std::size_t rewrite_number = 0;
  /// Which of `VerifyOptions::samples` it is, and which step of a stream. Both count from 1, and are 0 if there are
  /// none.
  std::size_t sample = 0;
  std::size_t step = 0;
};

/// "Proved", "differs, and here is the input", or "no difference found", which proves nothing.
struct Verdict {
  /// The trials that were compared.
  std::size_t trials = 0;
  /// The trials on which A itself failed, which do not count.
  std::size_t invalid_trials = 0;
  /// Where one model was checked against itself: each way in which it was run.
  std::vector<std::string> settings{};
  std::optional<Counterexample> counterexample{};

  /// Whether B gives the bits of A for every input on which A succeeds.
  bool proved = false;
  /// Whether the proof leaves out runs with an empty tensor, on which B may fail. `tries_empty_axes` rules that out.
  bool excepts_empty_tensors = false;
  /// The passes and the other rules that the proof used.
  std::vector<std::string> rules{};
  /// Short of a proof: the nodes that have no counterpart, a line each, once both models are in their normal form.
  std::vector<std::string> unmatched_a{};
  std::vector<std::string> unmatched_b{};
  /// Short of a proof: the branches and loop bodies that no trial entered.
  std::vector<std::string> unreached{};
  /// The largest absolute error of an output in the trials that passed. Without a tolerance it is zero.
  double largest_error = 0;

  bool differs() const { return counterexample.has_value(); }
};

/// Compares `b` with `a`. Inputs and outputs are paired by name, or else by position. Throws if they cannot be paired,
/// if either model has an unsupported operator, or if `a` fails on every trial. Models that match by structure get one
/// round of trials.
ISONNX_API Verdict verify(const Model& a, const Model& b, const VerifyOptions& options = {});

/// Compares the model as written with itself at `exact`, on every instruction set and on 1, 2 and 7 threads, and a
/// batch with its samples alone. If `options.session.level` is `relaxed`, all runs are at that level.
ISONNX_API Verdict verify_determinism(const Model& model, const VerifyOptions& options = {});

/// Gives a model's outputs, in the model's order. It reports a failure by throwing `Error`.
using Runner = std::function<Outputs(const Inputs&)>;

/// An inference engine: it makes a model ready to run.
using Backend = std::function<Runner(const Model&)>;

/// Compares another engine with this library. To find the cause, it hands that engine parts of the model too.
ISONNX_API Verdict verify_backend(const Model& model, const Backend& backend, const VerifyOptions& options = {});

/// Rewrites a model in place, always in the same way, and stops after so many rewrites.
using Optimizer = std::function<Report(Model& model, std::size_t max_rewrites)>;

/// Compares `optimized`, which `optimizer` made of `original`, with that, and bisects a difference to one rewrite.
/// A proof rests on the built-in passes, so this runs every round even where it has one.
ISONNX_API Verdict verify_rewrites(const Model& original, const Model& optimized, const Optimizer& optimizer,
                                   const VerifyOptions& options = {});

/// All of a verdict, in a few lines.
ISONNX_API std::string to_string(const Verdict& verdict);

/// A model's main graph in a line for each node, with attributes and small constants.
ISONNX_API std::string listing(const Model& model);

/// Writes the verdict's repro: the folders `a` and `b` in ONNX's backend-test layout, both of which expect the outputs
/// of `a`, and `report.txt`. Throws, and writes nothing, if there is none, or if that would replace one of the files
/// that were `read`, or a file that is no part of an earlier repro.
ISONNX_API void save_repro(const Verdict& verdict, const std::filesystem::path& folder, const ReadFiles& read = {});

}  // namespace isonnx
