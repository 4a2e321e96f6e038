#pragma once

// Seeded random graphs, and the checks that passes and sessions keep their outputs.

#include <functional>
#include <isonnx/pass.hpp>
#include <isonnx/verify.hpp>
#include <map>
#include <string>
#include <vector>

namespace isonnx {

/// A small valid model, made of the patterns that passes and fusions match and of their near misses. It has awkward
/// attributes and constants, shared values, subgraphs and dynamic axes, and it runs where those axes have the size 4.
///
/// For `Level::relaxed` it holds one pattern on float32 or float64 with modest constants, so that a change of rounding
/// stays a small error. With `roots`, operators as a `Pass` names them, most of its patterns hold one of those.
ISONNX_API Model random_graph(std::uint64_t seed, Level level = Level::exact,
                              const std::vector<std::string>& roots = {});

/// The model after a few random edits, each of which may break a condition that a pass has to check: another constant,
/// attribute, operator or order of operands, a constant that is fed, a further reader, a dynamic axis. Nothing if the
/// result is not valid. For `Level::relaxed`, the constants stay ordinary.
ISONNX_API std::optional<Model> mutant_of(const Model& model, std::uint64_t seed, Level level = Level::exact);

/// What `check_random_graphs` tries.
struct RandomCheckOptions {
  /// The graphs are those of this seed and the ones after it.
  std::uint64_t first_seed = 0;
  std::size_t graphs = 1000;
  /// Passes to run, each alone. Those that need `relaxed` are held to a tolerance, on the graphs for that level.
  std::vector<Pass> passes{};
  /// Whether to check the default pipeline, and `Session` on each instruction set and on 1, 2 and 3 threads.
  bool checks_library = false;
  /// Stop after so many faults.
  std::size_t most_faults = 1;
  /// Is told how many graphs are done.
  std::function<void(std::size_t)> progress{};
  /// Every second graph is steered toward these operators.
  std::vector<std::string> roots{};
};

/// What `check_random_graphs` found.
struct RandomCheck {
  /// A graph whose outputs were changed, and by what.
  struct Fault {
    /// The arguments of `random_graph`.
    std::uint64_t seed = 0;
    Level level = Level::exact;
    /// A pass's name, "the pipeline" or "Session".
    std::string subject{};
    Verdict verdict{};
    std::vector<std::string> roots{};
  };

  /// The graphs that were checked, which leaves out any that failed on every trial.
  std::size_t graphs = 0;
  /// The runs whose outputs were compared with those of a graph as written.
  std::size_t comparisons = 0;
  /// For each pass and fusion, the graphs on which it fired. One that never did is untested.
  std::map<std::string, std::size_t> fired{};
  std::vector<Fault> faults{};
};

/// Looks for a random graph whose outputs are changed.
ISONNX_API RandomCheck check_random_graphs(const RandomCheckOptions& options);

/// The seed, the graph and the verdict.
ISONNX_API std::string to_string(const RandomCheck::Fault& fault);

}  // namespace isonnx
