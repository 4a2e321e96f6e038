#pragma once

#include <isonnx/operator.hpp>
#include <isonnx/rewriter.hpp>

namespace isonnx::passes {

/// Replaces each composite operator by its parts, in subgraphs too, and computes the parts that only prepare constants.
/// The result is fit to run, but not to save. A node stays if its parts depend on a type or rank that only a run tells,
/// or if its inputs do not fit it, as they need not in a branch that never runs.
void expand_composites(Model& model, const OperatorRegistry& operators, const RewriteOptions& options);

}  // namespace isonnx::passes
