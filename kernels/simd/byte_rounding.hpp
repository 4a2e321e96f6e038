#pragma once

// From floats and int32 sums to the bytes of a quantized tensor.

#include "kernels/quantized/quantization.hpp"
#include "kernels/simd/bytes.hpp"
#include "kernels/simd/register_tile.hpp"

namespace isonnx::kernels::simd {
namespace {

class Rounder {
 public:
  ISONNX_INLINE explicit Rounder(const ByteRounding& rounding) : rounding_(rounding) {}

  /// A byte in each lane. Next to 1.5 * 2^23 floats lie 1 apart, so the addition rounds, and leaves the integer there.
  ISONNX_INLINE Ints operator()(Floats x) const {
    return to_bits(lesser_or_second(greater_or_second(x, level_of(rounding_.low)), level_of(rounding_.high)) +
                   0x1.8p23F) +
           rounding_.zero_point;
  }

  /// The bytes of four vectors, one vector's after the other's.
  ISONNX_INLINE Ints operator()(Floats a, Floats b, Floats c, Floats d) const {
    // On x86, a NaN and what is far too low become the least integer, and the saturating steps hold those at `low`.
    [[maybe_unused]] const Floats high = level_of(rounding_.high);
    [[maybe_unused]] const auto zero = static_cast<std::int16_t>(rounding_.zero_point - rounding_.low);
    [[maybe_unused]] const auto low = static_cast<char>(rounding_.low);
#if defined(ISONNX_ISA_AVX512)
    const auto level = [&](Floats x) { return _mm512_cvtps_epi32(lesser_or_second(high, x).raw); };
    const auto shorts = [&](Floats x, Floats y) {
      return _mm512_adds_epi16(_mm512_packs_epi32(level(x), level(y)), _mm512_set1_epi16(zero));
    };
    const __m512i bytes = _mm512_add_epi8(_mm512_packus_epi16(shorts(a, b), shorts(c, d)), _mm512_set1_epi8(low));
    return IntBatch(
        _mm512_permutexvar_epi32(_mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), bytes));
#elif defined(ISONNX_ISA_AVX2)
    const auto level = [&](Floats x) { return _mm256_cvtps_epi32(lesser_or_second(high, x).raw); };
    const auto shorts = [&](Floats x, Floats y) {
      return _mm256_adds_epi16(_mm256_packs_epi32(level(x), level(y)), _mm256_set1_epi16(zero));
    };
    const __m256i bytes = _mm256_add_epi8(_mm256_packus_epi16(shorts(a, b), shorts(c, d)), _mm256_set1_epi8(low));
    return IntBatch(_mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
#elif defined(ISONNX_ISA_NEON)
    const auto shorts = [&](Floats x, Floats y) {
      return as_ints(vuzp1q_s16(as_shorts((*this)(x)), as_shorts((*this)(y))));
    };
    return IntBatch(vreinterpretq_s32_u8(vuzp1q_u8(as_bytes(shorts(a, b)), as_bytes(shorts(c, d)))));
#else
    const auto byte = [&](Floats x) { return (*this)(x) & 0xff; };
    return byte(a) | byte(b) << 8 | byte(c) << 16 | byte(d) << 24;
#endif
  }

 private:
  ISONNX_INLINE Floats level_of(std::int32_t byte) const { return static_cast<float>(byte - rounding_.zero_point); }

  ByteRounding rounding_;
};

/// The factors and offsets of one vector of columns.
class Scaling {
 public:
  Scaling() = default;
  ISONNX_INLINE Scaling(const float* factors, const float* offsets, int64_t column, int64_t lanes)
      : factor_(factors ? load_up_to(factors + column, lanes) : 1.0F),
        offset_(offsets ? load_up_to(offsets + column, lanes) : 0.0F) {}

  ISONNX_INLINE Floats operator()(Ints sums) const { return fma(to_floats(sums), factor_, offset_); }

 private:
  Floats factor_;
  Floats offset_;
};

/// Requantizes rows of `columns` sums, which take `vectors` vectors: four at most.
template <int vectors>
class RowRequantizer {
 public:
  ISONNX_INLINE RowRequantizer(const Requantization& to, int64_t first_column, int64_t columns)
      : rounder_(to.rounding), y_(to.y + first_column), row_stride_(to.row_stride), columns_(columns) {
    ISONNX_UNROLLED for (int v = 0; v < vectors; ++v) scalings_[v] = {to.factors, to.offsets, first_column + v * width,
                                                                      v + 1 < vectors ? width : columns - v * width};
  }

  ISONNX_INLINE void operator()(int64_t row, const Ints (&sums)[vectors]) const {
    const auto at = [&](int v) ISONNX_LAMBDA { return scalings_[v % vectors](sums[v % vectors]); };
    store_first_bytes(y_ + row * row_stride_, rounder_(at(0), at(1), at(2), at(3)), columns_);
  }

 private:
  Scaling scalings_[vectors];
  Rounder rounder_;
  std::uint8_t* y_;
  int64_t row_stride_;
  int64_t columns_;
};

}  // namespace
}  // namespace isonnx::kernels::simd
