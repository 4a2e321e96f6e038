#include "kernels/quantized/quantization.hpp"

#include "kernels/simd/byte_rounding.hpp"

namespace isonnx::kernels {
namespace simd {
namespace {

// Calls `step(i, lanes)` for each vector of a run, with a constant `lanes` for the whole ones.
template <class Step>
ISONNX_INLINE void for_each_vector(int64_t count, Step step) {
  int64_t i = 0;
  for (; i + width <= count; i += width) step(i, width);
  if (i < count) step(i, count - i);
}

ISONNX_INLINE Floats read_bytes(const std::uint8_t* source, int64_t lanes, Ints sign_bit) {
  return to_floats((load_bytes_up_to(source, lanes) ^ sign_bit) - sign_bit);
}

// Calls `step(i, lanes, scale, zero_point)` for each vector of a run.
template <class Step>
ISONNX_INLINE void with_parameters(int64_t count, const RunParameters parameters, Step step) {
  const std::uint8_t* zero_points = parameters.zero_points;
  if (parameters.is_per_element) {
    for_each_vector(count, [&](int64_t i, int64_t lanes) {
      step(i, lanes, load_up_to(parameters.scales + i, lanes),
           zero_points ? read_bytes(zero_points + i, lanes, parameters.is_signed ? 0x80 : 0) : 0.0F);
    });
    return;
  }
  const int byte = zero_points ? *zero_points : 0;
  const Floats zero_point = static_cast<float>(parameters.is_signed ? static_cast<std::int8_t>(byte) : byte);
  const Floats scale = *parameters.scales;
  for_each_vector(count, [&](int64_t i, int64_t lanes) { step(i, lanes, scale, zero_point); });
}

[[gnu::flatten]] void quantize(const float* x, int64_t count, const RunParameters& parameters, float low, float high,
                               std::uint8_t* y) {
  with_parameters(count, parameters, [=](int64_t i, int64_t lanes, Floats scale, Floats zero_point) {
    const Floats level = round(load_up_to(x + i, lanes) / scale) + zero_point;
    const Floats held = lesser_or_second(greater_or_second(level, low), high);
    store_bytes_up_to(y + i, to_ints(select(is_nan(level), 0.0F, held)), lanes);
  });
}

[[gnu::flatten]] void dequantize(const std::uint8_t* x, int64_t count, const RunParameters& parameters, float* y) {
  const Ints sign_bit = parameters.is_signed ? 0x80 : 0;
  with_parameters(count, parameters, [=](int64_t i, int64_t lanes, Floats scale, Floats zero_point) {
    store_up_to(y + i, (read_bytes(x + i, lanes, sign_bit) - zero_point) * scale, lanes);
  });
}

void widen_range(const float* x, int64_t count, float* range) {
  constexpr int chains = 4;
  Floats lows[chains] = {range[0], range[0], range[0], range[0]};
  Floats highs[chains] = {range[1], range[1], range[1], range[1]};
  int64_t i = 0;
  for (; i + chains * width <= count; i += chains * width) {
#pragma GCC unroll 4
    for (int chain = 0; chain < chains; ++chain) {
      const Floats values = load(x + i + chain * width);
      lows[chain] = lesser_or_second(values, lows[chain]);
      highs[chain] = greater_or_second(values, highs[chain]);
    }
  }
  float lanes[2 * width];
  store(lanes, lesser_or_second(lesser_or_second(lows[0], lows[1]), lesser_or_second(lows[2], lows[3])));
  store(lanes + width, greater_or_second(greater_or_second(highs[0], highs[1]), greater_or_second(highs[2], highs[3])));
  float low = range[0];
  float high = range[1];
  const auto take_in = [&](float value) {
    low = value < low ? value : low;
    high = value > high ? value : high;
  };
  for (const float lane : lanes) take_in(lane);
  for (; i < count; ++i) take_in(x[i]);
  range[0] = low;
  range[1] = high;
}

template <int vectors>
ISONNX_INLINE void requantize_columns(const SumTile& sums, const Requantization& target, int64_t first, int64_t count) {
  if constexpr (vectors > 1)
    if (count <= (vectors - 1) * width) return requantize_columns<vectors - 1>(sums, target, first, count);
  const RowRequantizer<vectors> write(target, first, count);
  for (int64_t row = 0; row < sums.rows; ++row) {
    Ints line[vectors];
    ISONNX_UNROLLED for (int v = 0; v < vectors; ++v) line[v] =
        load(sums.data + row * sums.row_stride + first + v * width);
    write(row, line);
  }
}

#if defined(ISONNX_ISA_AVX2)
// A panel has two vectors here, so it takes two rows to fill one with bytes.
ISONNX_INLINE void requantize_row_pairs(const SumTile& sums, const Requantization target) {
  const Rounder to_bytes(target.rounding);
  const Scaling first(target.factors, target.offsets, 0, width);
  const Scaling second(target.factors, target.offsets, width, width);
  const auto place = [&](int64_t row) { return reinterpret_cast<__m128i*>(target.y + row * target.row_stride); };
  for (int64_t row = 0; row < sums.rows; row += 2) {
    const int64_t next = lesser(row + 1, sums.rows - 1);
    const std::int32_t* const upper = sums.data + row * sums.row_stride;
    const std::int32_t* const lower = sums.data + next * sums.row_stride;
    const Ints bytes =
        to_bytes(first(load(upper)), second(load(upper + width)), first(load(lower)), second(load(lower + width)));
    _mm256_storeu2_m128i(place(next), place(row), bytes.raw);
  }
}
#endif

[[gnu::flatten]] void requantize(const SumTile& tile, const Requantization& target) {
  const SumTile sums = tile;
#if defined(ISONNX_ISA_AVX2)
  if (sums.columns == 2 * width) return requantize_row_pairs(sums, target);
#endif
  for (int64_t first = 0; first < sums.columns; first += 4 * width)
    requantize_columns<4>(sums, target, first, lesser(4 * width, sums.columns - first));
}

[[gnu::flatten]] void sums_to_floats(const SumTile& tile, const float* factors, const float* offsets, float* y,
                                     int64_t row_stride) {
  const SumTile sums = tile;
  for_each_vector(sums.columns, [&](int64_t column, int64_t lanes) {
    const Scaling scaled(factors, offsets, column, lanes);
    for (int64_t row = 0; row < sums.rows; ++row)
      store_up_to(y + row * row_stride + column, scaled(load(sums.data + row * sums.row_stride + column)), lanes);
  });
}

[[gnu::flatten]] void add(const std::uint8_t* a, const std::uint8_t* b, int64_t count, const ByteSum& terms,
                          const ByteRounding& rounding, std::uint8_t* y) {
  const Rounder to_bytes(rounding);
  const ByteSum sum = terms;
  const auto run = [&](auto factor_of) {
    const auto value = [&](int64_t i, int64_t lanes) {
      const Floats second = to_floats(load_bytes_up_to(b + i, lanes) ^ sum.b_flip);
      const Floats first = to_floats(load_bytes_up_to(a + i, lanes) ^ sum.a_flip);
      return fma(first, factor_of(second), fma(second, sum.b_factor, sum.offset));
    };
    int64_t i = 0;
    for (; i + 4 * width <= count; i += 4 * width)
      store_quads(y + i, to_bytes(value(i, width), value(i + width, width), value(i + 2 * width, width),
                                  value(i + 3 * width, width)));
    for (; i < count; i += width) store_bytes_up_to(y + i, to_bytes(value(i, count - i)), count - i);
  };
  if (sum.product_factor == 0) return run([&](Floats) { return Floats(sum.a_factor); });
  run([&](Floats second) { return fma(second, sum.product_factor, sum.a_factor); });
}

void copy_flipped(const std::uint8_t* x, int64_t count, std::uint8_t flip, std::uint8_t* y) {
  const Ints flips = Ints(flip) * 0x01010101;
  int64_t i = 0;
  for (; i + 4 * width <= count; i += 4 * width) store_quads(y + i, load_quads(x + i) ^ flips);
  for (; i < count; ++i) y[i] = x[i] ^ flip;
}

}  // namespace
}  // namespace simd

template <>
const QuantizationKernels& kernel_table<QuantizationKernels, simd::isa>() {
  static constexpr QuantizationKernels table = {simd::quantize,    simd::dequantize,     simd::widen_range,
                                                simd::requantize,  simd::sums_to_floats, simd::add,
                                                simd::copy_flipped};
  return table;
}

}  // namespace isonnx::kernels
