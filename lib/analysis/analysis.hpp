#pragma once

// The parts of the analysis that the rest of the library calls. `make_analysis` is in <isonnx/inference.hpp>.

#include <isonnx/inference.hpp>

namespace isonnx::ops {

/// How much of a node is held against its operator's rules.
enum class Checks {
  parameters,  ///< Its attributes, and how many inputs and outputs it has.
  shapes,      ///< Also the types and shapes of its inputs, except inside a subgraph, which may never run.
};

/// Like `make_analysis`, but throws for the first node that fails the checks. Operators that `operators` lacks are let
/// be. The graph must be in order.
std::unique_ptr<Analysis> make_checked_analysis(const Model& model, const OperatorRegistry& operators, Checks checks);

/// Makes all checks.
inline void check_operators(const Model& model, const OperatorRegistry& operators) {
  make_checked_analysis(model, operators, Checks::shapes);
}

/// Redeclares the inner values whose declared types contradict the facts. Other engines refuse a model once their own
/// inference gets far enough to see such a hint.
void correct_stale_hints(Model& model, Analysis& analysis);

}  // namespace isonnx::ops
