#pragma once

// Plain loops, vectorized by the compiler for the device. It reorders no floating-point operation, so the bits stay.

#include <isonnx/options.hpp>

// Goes before a loop whose iterations touch no element that another one writes. Clang checks that at run time.
#if defined(__clang__)
#define ISONNX_INDEPENDENT
#else
#define ISONNX_INDEPENDENT _Pragma("GCC ivdep")
#endif

namespace isonnx::kernels {

#if defined(__x86_64__)
// Without FMA, which GCC 12 would use for complex products whatever it is told.
template <class Body>
[[gnu::target("avx2"), gnu::flatten]] void run_on_avx2(Body body) {
  body();
}
#endif

/// Calls `body`, or a copy of it and of all that it calls that is compiled for wider vectors than the baseline has.
/// So keep it small, and capture by value.
template <class Body>
void run_widest([[maybe_unused]] Isa isa, Body body) {
#if defined(__x86_64__)
  if (isa != Isa::scalar) return run_on_avx2(body);
#endif
  body();
}

}  // namespace isonnx::kernels
