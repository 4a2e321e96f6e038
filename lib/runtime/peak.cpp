#include "kernels/peak.hpp"

#include <algorithm>
#include <chrono>
#include <isonnx/error.hpp>
#include <isonnx/peak.hpp>

namespace isonnx {

double measure_fma_peak(Isa isa) {
  using Clock = std::chrono::steady_clock;
  if (std::ranges::count(supported_isas(), isa) == 0) fail(ErrorCode::unsupported, "this CPU cannot run ", isa);
  const auto& table = kernels::kernel_table_for<kernels::PeakKernels>(isa);
  // The best of many short bursts, since some will be interrupted.
  double best = 0;
  for (const auto end = Clock::now() + std::chrono::milliseconds(200); Clock::now() < end;) {
    float sink[16] = {};
    std::ranges::fill(sink, 0.5F);
    const auto start = Clock::now();
    const double operations = table.multiply_add(200'000, sink);
    best = std::max(best, operations / std::chrono::duration<double, std::nano>(Clock::now() - start).count());
  }
  return best;
}

}  // namespace isonnx
