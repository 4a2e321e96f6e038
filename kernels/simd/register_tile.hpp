#pragma once

// An array of vectors stays in registers only if every loop over it is unrolled and every lambda that sees it inlined.

#define ISONNX_UNROLLED _Pragma("GCC unroll 32")
#define ISONNX_LAMBDA __attribute__((always_inline))
