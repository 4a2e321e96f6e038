#pragma once

// Edits that leave the old sequence as it is, and take a time that grows with the logarithm of its length. So a loop
// can build a long sequence, or take one apart, at any position.

#include <isonnx/datum.hpp>

namespace isonnx::ops {

/// `position` must be at most the size.
Datum with_inserted(const Datum::Sequence& sequence, std::size_t position, Tensor tensor);

/// `position` must be less than the size.
Datum with_erased(const Datum::Sequence& sequence, std::size_t position);

}  // namespace isonnx::ops
