#include "kernels/product/weighing.hpp"

#include "kernels/simd/functions.hpp"
#include "kernels/simd/row_reductions.hpp"

namespace isonnx::kernels {
namespace simd {
namespace {

float weigh(float* scores, int64_t count, const Weighing& weighing) {
  for (int64_t i = 0; i < count; i += width) {
    Floats x = load_up_to(scores + i, count - i) * weighing.scale;
    if (weighing.softcap > 0) x = tanh(x / weighing.softcap) * weighing.softcap;
    if (weighing.bias) x = x + load_up_to(weighing.bias + i, count - i);
    store_up_to(scores + i, x, count - i);
  }
  const Floats top = maximum(maximum(row_max(scores, count), weighing.sink), -__FLT_MAX__);
  for (int64_t i = 0; i < count; i += width)
    store_up_to(scores + i, exp(load_up_to(scores + i, count - i) - top), count - i);
  // The sum is 1 or more, unless every score is -inf.
  float divisor[width];
  store(divisor, maximum(Floats(row_sum(scores, count)) + exp(Floats(weighing.sink) - top), 1.0F));
  return divisor[0];
}

}  // namespace
}  // namespace simd

template <>
const WeighingKernels& kernel_table<WeighingKernels, simd::isa>() {
  static constexpr WeighingKernels table = {simd::weigh};
  return table;
}

}  // namespace isonnx::kernels
