#include "kernels/peak.hpp"

#include "kernels/simd/vector.hpp"

namespace isonnx::kernels {
namespace simd {
namespace {

// Enough independent chains to hide the latency on every pipe, and few enough to stay in registers.
constexpr int chains = isa == Isa::neon ? 24 : 12;

double multiply_add(int64_t rounds, float* sink) {
  const Floats factor = load(sink);
  Floats sums[chains];
#pragma GCC unroll 24
  for (int i = 0; i < chains; ++i) sums[i] = Floats(static_cast<float>(i));
  for (int64_t round = 0; round < rounds; ++round) {
#pragma GCC unroll 24
    for (int i = 0; i < chains; ++i) sums[i] = fma(factor, factor, sums[i]);
  }
#pragma GCC unroll 24
  for (int i = 1; i < chains; ++i) sums[0] = sums[0] + sums[i];
  store(sink, sums[0]);
  return 2.0 * width * chains * static_cast<double>(rounds);
}

}  // namespace
}  // namespace simd

template <>
const PeakKernels& kernel_table<PeakKernels, simd::isa>() {
  static constexpr PeakKernels table = {simd::multiply_add};
  return table;
}

}  // namespace isonnx::kernels
