#include "kernels/quantized/quantization.hpp"

#include "kernels/simd/bytes.hpp"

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

class Rounder {
 public:
  ISONNX_INLINE explicit Rounder(const ByteRounding& rounding)
      : low_(static_cast<float>(rounding.low - rounding.zero_point)),
        high_(static_cast<float>(rounding.high - rounding.zero_point)),
        zero_point_(rounding.zero_point),
        zero_above_low_(static_cast<std::int16_t>(rounding.zero_point - rounding.low)),
        low_byte_(static_cast<char>(rounding.low)) {}

  // Next to 1.5 * 2^23 floats lie 1 apart, so the addition rounds, and leaves the integer in the low byte.
  ISONNX_INLINE Ints operator()(Floats x) const {
    return to_bits(lesser_or_second(greater_or_second(x, low_), high_) + 0x1.8p23F) + zero_point_;
  }

  /// Stores two vectors at each of two places.
  ISONNX_INLINE void store(std::uint8_t* first, std::uint8_t* second, const Floats (&x)[4]) const {
#if defined(ISONNX_ISA_AVX2)
    // A NaN and what is far too low become the least integer, and the saturating steps hold those at `low`.
    const auto level = [&](int i) { return _mm256_cvtps_epi32(lesser_or_second(high_, x[i]).raw); };
    const auto above_low = [&](int i) {
      return _mm256_adds_epi16(_mm256_packs_epi32(level(i), level(i + 1)), _mm256_set1_epi16(zero_above_low_));
    };
    const __m256i bytes = _mm256_add_epi8(_mm256_packus_epi16(above_low(0), above_low(2)), _mm256_set1_epi8(low_byte_));
    _mm256_storeu2_m128i(reinterpret_cast<__m128i*>(second), reinterpret_cast<__m128i*>(first),
                         _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
#else
    _Pragma("GCC unroll 4") for (int i = 0; i < 4; ++i)
        store_bytes((i < 2 ? first : second) + i % 2 * width, (*this)(x[i]));
#endif
  }

 private:
  Floats low_;
  Floats high_;
  Ints zero_point_;
  [[maybe_unused]] std::int16_t zero_above_low_;
  [[maybe_unused]] char low_byte_;
};

// The factors and offsets of one vector of columns.
class Scaling {
 public:
  ISONNX_INLINE Scaling(const float* factors, const float* offsets, int64_t column, int64_t lanes)
      : factor_(factors ? load_up_to(factors + column, lanes) : 1.0F),
        offset_(offsets ? load_up_to(offsets + column, lanes) : 0.0F) {}

  ISONNX_INLINE Floats operator()(const std::int32_t* sums) const {
    return fma(to_floats(load(sums)), factor_, offset_);
  }

 private:
  Floats factor_;
  Floats offset_;
};

// Calls `put(row, column, lanes, value)` with each vector of scaled sums from column `first` on.
template <class Put>
ISONNX_INLINE void scale_sums(const SumTile sums, int64_t first, const float* factors, const float* offsets, Put put) {
  for_each_vector(sums.columns - first, [&](int64_t i, int64_t lanes) {
    const Scaling scaled(factors, offsets, first + i, lanes);
    for (int64_t row = 0; row < sums.rows; ++row)
      put(row, first + i, lanes, scaled(sums.data + row * sums.row_stride + first + i));
  });
}

[[gnu::flatten]] void requantize(const SumTile& tile, const float* factors, const float* offsets,
                                 const ByteRounding& rounding, std::uint8_t* y, int64_t row_stride) {
  const SumTile sums = tile;
  const Rounder to_bytes(rounding);
  int64_t paired = 0;
  for (; paired + 2 * width <= sums.columns; paired += 2 * width) {
    const Scaling first(factors, offsets, paired, width);
    const Scaling second(factors, offsets, paired + width, width);
    for (int64_t row = 0; row < sums.rows; row += 2) {
      const int64_t next = lesser(row + 1, sums.rows - 1);
      const std::int32_t* const upper = sums.data + row * sums.row_stride + paired;
      const std::int32_t* const lower = sums.data + next * sums.row_stride + paired;
      to_bytes.store(y + row * row_stride + paired, y + next * row_stride + paired,
                     {first(upper), second(upper + width), first(lower), second(lower + width)});
    }
  }
  scale_sums(sums, paired, factors, offsets, [&](int64_t row, int64_t column, int64_t lanes, Floats value) {
    store_bytes_up_to(y + row * row_stride + column, to_bytes(value), lanes);
  });
}

[[gnu::flatten]] void sums_to_floats(const SumTile& sums, const float* factors, const float* offsets, float* y,
                                     int64_t row_stride) {
  scale_sums(sums, 0, factors, offsets, [&](int64_t row, int64_t column, int64_t lanes, Floats value) {
    store_up_to(y + row * row_stride + column, value, lanes);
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
      to_bytes.store(
          y + i, y + i + 2 * width,
          {value(i, width), value(i + width, width), value(i + 2 * width, width), value(i + 3 * width, width)});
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
