#pragma once

#include <isonnx/options.hpp>

namespace isonnx {

/// The most float32 GFLOP/s that one core reaches on `isa`, measured for about a fifth of a second. It is the ceiling
/// for the figures of a profile. Throws if this CPU cannot run `isa`.
ISONNX_API double measure_fma_peak(Isa isa);

}  // namespace isonnx
