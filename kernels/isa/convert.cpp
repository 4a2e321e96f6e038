#include "kernels/convert.hpp"

#include "kernels/simd/vector.hpp"

namespace isonnx::kernels {
namespace simd {
namespace {

void int32_to_float(const std::int32_t* source, float* target, int64_t count) {
  int64_t i = 0;
  for (; i + width <= count; i += width) store(target + i, to_floats(load(source + i)));
  for (; i < count; ++i) target[i] = static_cast<float>(source[i]);
}

ISONNX_INLINE Ints saturate(Floats x) {
  constexpr float largest_below_limit = 0x1.fffffep30F;
  const Floats held = at_most(at_least(select(is_nan(x), 0.0F, x), -0x1p31F), largest_below_limit);
  return to_ints(held) + to_ints(select(x > largest_below_limit, 127.0F, 0.0F));
}

void float_to_int32(const float* source, std::int32_t* target, int64_t count) {
  int64_t i = 0;
  for (; i + width <= count; i += width) store(target + i, saturate(load(source + i)));
  std::int32_t rest[width];
  store(rest, saturate(load_first(source + i, static_cast<int>(count - i))));
  for (int lane = 0; i + lane < count; ++lane) target[i + lane] = rest[lane];
}

}  // namespace
}  // namespace simd

template <>
const ConvertKernels& kernel_table<ConvertKernels, simd::isa>() {
  static constexpr ConvertKernels table = {simd::int32_to_float, simd::float_to_int32};
  return table;
}

}  // namespace isonnx::kernels
