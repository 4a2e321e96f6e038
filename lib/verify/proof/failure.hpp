#pragma once

// A pass keeps the bits of runs that succeed, and may turn a failure into a success. So what the passes take out of
// side B must be shown not to fail.

#include <isonnx/rewriter.hpp>

namespace isonnx::verification {

enum class Failure { impossible, only_if_empty, possible };

/// Whether the node can fail once its inputs are there, running out of memory aside.
Failure failure_of(const Node& node, const Rewriter& rewriter, const OperatorRegistry& operators);

/// Whether what `pass` leaves in the place of `node` fails whenever that would have.
bool keeps_failures(std::string_view pass, const Node& node);

}  // namespace isonnx::verification
