#pragma once

#include <cstddef>
#include <isonnx/parameters.hpp>

#include "kernels/device.hpp"

namespace isonnx::kernels {

/// Copies a dense array of `shape` into a dense one with a border, in one pass. `pads` holds what is added before each
/// axis, then what is added after each. Negative ones first remove elements, and the border is made from those left:
/// it throws if it needs one and there is none. `value` is the element for constant mode; null has every bit clear.
void pad(const Device& device, const void* source, void* target, std::size_t element_size, const Shape& shape,
         const Shape& pads, PadMode mode, const void* value);

}  // namespace isonnx::kernels
