#include "kernels/device.hpp"

namespace isonnx::kernels {

void Device::spread_with_checkpoints(int64_t count, int64_t cost, RangeBody body) const {
  const int64_t slice = std::max<int64_t>(1, cycles_between_checkpoints / cost);
  spread(count, cost, [&](int64_t begin, int64_t end) {
    for (; begin < end; begin += slice) {
      (*checkpoint_)();
      body(begin, std::min(end, begin + slice));
    }
  });
}

}  // namespace isonnx::kernels
