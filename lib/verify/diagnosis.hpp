#pragma once

// From an input that shows a difference to the nodes that cause it.

#include <isonnx/verify.hpp>

#include "lib/verify/trials.hpp"

namespace isonnx::verification {

/// Fills in the divergence and the repro of two models with the same ports, which `backend` runs differently on the
/// trial. Every repro has been run, and shows a difference.
void diagnose_models(const Model& a, const Model& b, const Backend& backend, const Trial& trial,
                     const std::optional<Tolerance>& tolerance, Counterexample& found);

/// Where the divergence lies at an If, a Loop, a Scan or a call, moves it and the repro inside, as far as they go.
void diagnose_inside(const VerifyOptions& options, Counterexample& found);

/// The same as `diagnose_models` for one model that two backends run differently.
void diagnose_backends(const Model& model, const Backend& a, const Backend& b, const Trial& trial,
                       const std::optional<Tolerance>& tolerance, Counterexample& found);

}  // namespace isonnx::verification
