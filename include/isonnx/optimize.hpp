#pragma once

#include <isonnx/pass.hpp>
#include <string>
#include <vector>

namespace isonnx {

/// What `optimize` runs.
struct OptimizeOptions {
  Level level = Level::exact;
  /// The passes to run, by name: built-in ones, and those of `extra_passes`. None means the default pipeline.
  std::vector<std::string> passes{};
  /// The passes to leave out, by name.
  std::vector<std::string> skip{};
  /// Passes of your own. Those that `passes` does not name are tried last.
  std::vector<Pass> extra_passes{};
  /// Stop after this many rewrites, to bisect a fault.
  std::size_t max_rewrites = std::numeric_limits<std::size_t>::max();
  Limits limits{};
  /// A copy of `builtin_operators()` with your own added, so that the passes see their shapes.
  const OperatorRegistry* operators = nullptr;
};

/// Rewrites `model` in place. Its inputs, outputs and opsets stay as they are, unless one of `interface_passes()` is
/// named. If a pass throws or would leave the model invalid, the error names it, and the model stays valid.
ISONNX_API Report optimize(Model& model, const OptimizeOptions& options = {});

/// Runs just `passes`, with the library's analysis behind their facts.
ISONNX_API Report run_passes(Model& model, std::vector<Pass> passes, const RewriteOptions& options = {});

/// Every built-in pass that keeps what a model computes and how it is called, in the order in which they are tried.
ISONNX_API const std::vector<Pass>& builtin_passes();

/// The built-in passes whose purpose is to change results. Each runs only where it is named.
ISONNX_API const std::vector<Pass>& result_changing_passes();

/// The built-in passes that change the names or types of inputs and outputs. `optimize` runs those that are named last.
ISONNX_API const std::vector<Pass>& interface_passes();

/// The names of the built-in passes that run when none is named, in their order.
ISONNX_API std::vector<std::string> default_passes();

/// The built-in pass of this name. Throws if there is none.
ISONNX_API const Pass& builtin_pass(std::string_view name);

}  // namespace isonnx
