#pragma once

// Matching what a caller passes to a model's inputs and outputs.

#include <isonnx/session.hpp>

#include "lib/runtime/executor.hpp"

namespace isonnx::runtime {

/// For each of `ports`, the caller's value or else its default. Throws if one is missing, unknown or ill-typed.
std::vector<const Datum*> match_inputs(const std::vector<Port>& ports, std::span<const Datum> defaults,
                                       const Inputs& inputs, const Limits& limits);

/// The outputs that `options` ask for, with their buffers.
std::vector<Request> match_outputs(const std::vector<Port>& ports, const RunOptions& options);

}  // namespace isonnx::runtime
