#include "lib/ops/math/conversion.hpp"

#include <bit>
#include <cmath>

#include "kernels/device.hpp"
#include "kernels/quantized/convert.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/math/broadcast_map.hpp"
#include "lib/ops/math/scalar_arithmetic.hpp"

// Every type is first widened, without loss, to one of five carriers, and goes to the target from there.

namespace isonnx::ops {
namespace {

using std::int32_t;
using std::uint16_t;
using std::uint32_t;
using std::uint64_t;
using std::uint8_t;

using CarrierTypes = Types<float, int32_t, int64_t, double, uint64_t>;

constexpr int64_t chunk_size = 512;

const kernels::ConvertKernels& conversions(const kernels::Device& device) {
  return device.kernels<kernels::ConvertKernels>();
}

DataType carrier_of(DataType type) {
  if (bit_width(type) == 64) return type;
  if (is_floating(type)) return DataType::float32;
  return type == DataType::uint32 ? DataType::int64 : DataType::int32;
}

template <class From, class To, class Function>
void map_chunk(const kernels::Device& device, const void* source, void* target, int64_t count, Function function) {
  map_dense(device.isa(), static_cast<To*>(target), count, function, static_cast<const From*>(source));
}

void widen(const kernels::Device& device, DataType type, const void* source, void* target, int64_t count) {
  const auto keep = [](auto x) { return x; };
  switch (storage_type(type)) {
    case DataType::boolean:
      return map_chunk<uint8_t, int32_t>(device, source, target, count, [](uint8_t x) { return x != 0; });
    case DataType::int8: return map_chunk<std::int8_t, int32_t>(device, source, target, count, keep);
    case DataType::uint8: return map_chunk<uint8_t, int32_t>(device, source, target, count, keep);
    case DataType::int16: return map_chunk<std::int16_t, int32_t>(device, source, target, count, keep);
    case DataType::uint16: return map_chunk<uint16_t, int32_t>(device, source, target, count, keep);
    case DataType::uint32: return map_chunk<uint32_t, int64_t>(device, source, target, count, keep);
    case DataType::float16:
    case DataType::bfloat16: return conversions(device).widen(type, source, static_cast<float*>(target), count);
    case DataType::float8e8m0: return map_chunk<uint8_t, float>(device, source, target, count, kernels::e8m0_to_float);
    default:
      return map_chunk<uint8_t, float>(
          device, source, target, count,
          [format = kernels::MinifloatFormat::of(type)](uint8_t x) { return kernels::minifloat_to_float(format, x); });
  }
}

// Rounding to odd keeps the knowledge that bits were lost, so that a second rounding to fewer bits is as good as one.
float round_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  if (nearest == value || std::isnan(value)) return nearest;
  const uint32_t toward_zero = std::bit_cast<uint32_t>(nearest) - (std::abs(nearest) > std::abs(value) ? 1 : 0);
  return std::bit_cast<float>(toward_zero | 1);
}

template <std::integral T>
float round_to_odd(T value) {
  constexpr uint64_t beyond_double = 0x7ff;
  const bool is_negative = std::cmp_less(value, 0);
  auto magnitude = static_cast<uint64_t>(is_negative ? scalar::negate(int64_t(value)) : value);
  if (magnitude >> 53 != 0) magnitude = (magnitude | ((magnitude & beyond_double) + beyond_double)) & ~beyond_double;
  return round_to_odd(is_negative ? -static_cast<double>(magnitude) : static_cast<double>(magnitude));
}

void narrow_floats(const kernels::Device& device, const float* source, DataType type, void* target, int64_t count,
                   const Float8Rules& rules) {
  switch (type) {
    case DataType::float16:
    case DataType::bfloat16: return conversions(device).narrow(type, source, target, count);
    case DataType::float8e8m0:
      return map_chunk<float, uint8_t>(device, source, target, count, [&](float x) {
        return kernels::float_to_e8m0(x, rules.rounding, rules.saturate);
      });
    default:
      return map_chunk<float, uint8_t>(
          device, source, target, count, [&, format = kernels::MinifloatFormat::of(type)](float x) {
            const bool overflows = std::isinf(x) && !rules.saturate_infinity && !format.has_negative_zero();
            return kernels::float_to_minifloat(format, x, rules.saturate && !overflows);
          });
  }
}

// 4-bit and 2-bit integers keep their low bits, also from floats: ONNX's own tests demand that.
void keep_low_bits(const kernels::Device& device, const int32_t* source, DataType type, void* target, int64_t count) {
  const int32_t mask = (1 << bit_width(type)) - 1;
  const int32_t sign = is_signed_integer(type) ? (mask + 1) / 2 : 0;
  map_chunk<int32_t, uint8_t>(device, source, target, count, [=](int32_t x) { return ((x & mask) ^ sign) - sign; });
}

// Few CPUs convert vectors to or from int64, but most numbers need no more than an int32.
template <class T>
bool fit_int32(const kernels::Device& device, const T* values, int64_t count) {
  constexpr T limit = 1 << 30;
  int64_t fitting = 0;
  kernels::run_widest(device.isa(), [&fitting, values, count] {
    std::conditional_t<sizeof(T) == 4, int32_t, int64_t> total = 0;
    for (int64_t i = 0; i < count; ++i)
      total += static_cast<int>(values[i] > -limit) & static_cast<int>(values[i] < limit);
    fitting = total;
  });
  return fitting == count;
}

template <class From>
void narrow(const kernels::Device& device, const From* source, DataType type, void* target, int64_t count,
            const Float8Rules& rules) {
  if constexpr (std::is_same_v<From, int32_t>) {
    if (type == DataType::float32)
      return conversions(device).int32_to_float(source, static_cast<float*>(target), count);
  } else if constexpr (std::is_same_v<From, float>) {
    if (type == DataType::int32)
      return conversions(device).float_to_int32(source, static_cast<int32_t*>(target), count);
  }
  if (type == DataType::boolean)
    return map_chunk<From, bool>(device, source, target, count, [](From x) { return x != 0; });
  if (is_integer(type) && !is_whole_type(type)) {
    int32_t whole[chunk_size];
    narrow(device, source, DataType::int32, whole, count, rules);
    return keep_low_bits(device, whole, type, target, count);
  }
  if (is_floating(type) && bit_width(type) < 32) {
    if constexpr (std::is_same_v<From, float>) {
      return narrow_floats(device, source, type, target, count, rules);
    } else {
      float odd[chunk_size];
      for (int64_t i = 0; i < count; ++i) odd[i] = round_to_odd(source[i]);
      return narrow_floats(device, odd, type, target, count, rules);
    }
  }
  if constexpr (std::is_same_v<From, float>) {
    if (type == DataType::int64 && fit_int32(device, source, count))
      return map_chunk<From, int64_t>(device, source, target, count, [](From x) { return static_cast<int32_t>(x); });
  } else if constexpr (std::is_same_v<From, int64_t>) {
    if (type == DataType::float32 && fit_int32(device, source, count))
      return map_chunk<From, float>(device, source, target, count, [](From x) { return static_cast<int32_t>(x); });
  }
  if constexpr (std::is_integral_v<From>) {
    dispatch(SignlessTypes(), without_sign(type),
             [&]<class To>() { map_chunk<From, To>(device, source, target, count, [](From x) { return x; }); });
  } else if (is_integer(type)) {
    dispatch(IntegerTypes(), type, [&]<class To>() {
      map_chunk<From, To>(device, source, target, count, [](From x) { return kernels::saturate_to<To>(x); });
    });
  } else {
    dispatch(FloatTypes(), type,
             [&]<class To>() { map_chunk<From, To>(device, source, target, count, [](From x) { return x; }); });
  }
}

}  // namespace

void convert_elements(const ComputeContext& context, const Tensor& source, Tensor& target, const Float8Rules& rules) {
  const DataType from = source.type();
  const DataType carrier = carrier_of(from);
  const kernels::Device& device = device_of(context);
  const bool is_short = from == DataType::boolean || is_half(from) || (is_whole_type(from) && bit_width(from) <= 16);
  const bool widens = is_short && target.type() == DataType::float32;
  const bool narrows = from == DataType::float32 &&
                       (is_half(target.type()) || (is_whole_type(target.type()) && bit_width(target.type()) == 8));
  const int64_t chunks = kernels::divide_up(source.count(), chunk_size);
  context.parallel_for(chunks, chunk_size / 2, [&](int64_t first, int64_t last) {
    if (widens || narrows) {
      const int64_t at = first * chunk_size;
      const int64_t count = std::min(last * chunk_size, source.count()) - at;
      if (widens)
        return conversions(device).widen(from, source.bytes() + at * element_size(from),
                                         target.mutable_data<float>() + at, count);
      return conversions(device).narrow(target.type(), source.data<float>() + at,
                                        target.mutable_bytes() + at * element_size(target.type()), count);
    }
    alignas(64) std::byte widened[chunk_size * sizeof(int64_t)];
    for (int64_t at = first * chunk_size; at < last * chunk_size; at += chunk_size) {
      const int64_t count = std::min(chunk_size, source.count() - at);
      const void* values = source.bytes() + at * element_size(from);
      void* results = target.mutable_bytes() + at * element_size(target.type());
      if (from != carrier) {
        widen(device, from, values, carrier == target.type() ? results : widened, count);
        if (carrier == target.type()) continue;
        values = widened;
      }
      dispatch(CarrierTypes(), carrier,
               [&]<class T>() { narrow(device, static_cast<const T*>(values), target.type(), results, count, rules); });
    }
  });
}

void set_converted_output(ComputeContext& context, const Tensor& values) {
  if (values.type() == context.output_spec().type) return context.set_output(0, values);
  convert_elements(context, values, context.output());
}

Tensor converted(const ComputeContext& context, const Tensor& source, DataType type) {
  if (source.type() == type) return source;
  Tensor target = context.allocate(type, source.shape());
  convert_elements(context, source, target);
  return target;
}

}  // namespace isonnx::ops
