#include "kernels/quantized/convert.hpp"

#include "kernels/simd/bytes.hpp"
#include "kernels/simd/halves.hpp"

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
  if (lane_bits(~(abs(x) <= largest_below_limit)) == 0) return to_ints(x);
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

struct Truth {
  using Element = std::uint8_t;
  ISONNX_INLINE static Floats load_wide(const Element* source) {
    return select(is_equal(to_floats(load_bytes(source)), 0.0F), 0.0F, 1.0F);
  }
};

template <bool is_signed>
struct Byte {
  using Element = std::uint8_t;
  ISONNX_INLINE static Floats load_wide(const Element* source) {
    return to_floats(is_signed ? load_bytes(source) << 24 >> 24 : load_bytes(source));
  }
  ISONNX_INLINE static void store_narrow(Element* target, Floats x) {
    if constexpr (is_signed) x = select(is_nan(x), 0.0F, x);
    const Floats low = is_signed ? -128.0F : 0.0F;
    store_bytes(target, to_ints(lesser_or_second(greater_or_second(x, low), low + 255.0F)));
  }
};

template <bool is_signed>
struct Short {
  using Element = std::uint16_t;
  ISONNX_INLINE static Floats load_wide(const Element* source) {
    return to_floats(is_signed ? load_shorts(source) << 16 >> 16 : load_shorts(source));
  }
};

template <class Type>
void widen_from(const void* elements, float* target, int64_t count) {
  const auto* source = static_cast<const typename Type::Element*>(elements);
  int64_t i = 0;
  for (; i + width <= count; i += width) store(target + i, Type::load_wide(source + i));
  if (i == count) return;
  typename Type::Element rest[width] = {};
  for (int lane = 0; lane < width && i + lane < count; ++lane) rest[lane] = source[i + lane];
  store_first(target + i, Type::load_wide(rest), static_cast<int>(count - i));
}

void widen(DataType type, const void* source, float* target, int64_t count) {
  switch (type) {
    case DataType::float16: return widen_from<Float16>(source, target, count);
    case DataType::bfloat16: return widen_from<Bfloat16>(source, target, count);
    case DataType::int8: return widen_from<Byte<true>>(source, target, count);
    case DataType::uint8: return widen_from<Byte<false>>(source, target, count);
    case DataType::int16: return widen_from<Short<true>>(source, target, count);
    case DataType::uint16: return widen_from<Short<false>>(source, target, count);
    default: return widen_from<Truth>(source, target, count);
  }
}

template <class Type>
void narrow_to(const float* source, void* elements, int64_t count) {
  auto* target = static_cast<typename Type::Element*>(elements);
  int64_t i = 0;
  for (; i + width <= count; i += width) Type::store_narrow(target + i, load(source + i));
  if (i == count) return;
  typename Type::Element rest[width];
  Type::store_narrow(rest, load_first(source + i, static_cast<int>(count - i)));
  for (int lane = 0; lane < width && i + lane < count; ++lane) target[i + lane] = rest[lane];
}

void narrow(DataType type, const float* source, void* target, int64_t count) {
  if (type == DataType::int8) return narrow_to<Byte<true>>(source, target, count);
  if (type == DataType::uint8) return narrow_to<Byte<false>>(source, target, count);
  type == DataType::float16 ? narrow_to<Float16>(source, target, count) : narrow_to<Bfloat16>(source, target, count);
}

}  // namespace
}  // namespace simd

template <>
const ConvertKernels& kernel_table<ConvertKernels, simd::isa>() {
  static constexpr ConvertKernels table = {simd::int32_to_float, simd::float_to_int32, simd::widen, simd::narrow};
  return table;
}

}  // namespace isonnx::kernels
