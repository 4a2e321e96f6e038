#pragma once

// What the analysis and the passes ask of symbolic sizes, beyond their arithmetic.

#include <isonnx/dim.hpp>

namespace isonnx::ops {

/// The polynomial `q` with `a == q * b`, if there is one.
std::optional<Dim> exact_quotient(const Dim& a, const Dim& b);

/// What is left of a size after a cast to int32.
Dim wrap_to_int32(const Dim& dim);

/// Records that a size is not zero on any run that succeeds. Every expression over the symbols that this proves to be
/// positive knows it from then on.
void learn_not_zero(const Dim& size);

}  // namespace isonnx::ops
