// float16 and bfloat16 weights: a panel is [depth][stride] of their 16 bits.

#include "kernels/simd/halves.hpp"
#include "kernels/simd/panel_reading.hpp"

namespace isonnx::kernels {
namespace simd {
namespace {

void pack(const StoredWeights& source, const WeightShape& shape, const PanelPlace& panel, void* target) {
  const int64_t column_stride = source.column_stride;
  const int64_t channels = shape.depth / shape.taps;
  const auto* first = static_cast<const std::uint16_t*>(source.data) + panel.first_column * column_stride;
  auto* row = static_cast<std::uint16_t*>(target);
  for (int64_t tap = 0; tap < shape.taps; ++tap) {
    for (int64_t channel = 0; channel < channels; ++channel, row += panel.stride) {
      const std::uint16_t* from = first + (channel * shape.taps + tap) * source.row_stride;
      for (int64_t column = 0; column < panel.columns; ++column) row[column] = from[column * column_stride];
      for (int64_t column = panel.columns; column < panel.stride; ++column) row[column] = 0;
    }
  }
}

}  // namespace
}  // namespace simd

template <>
const HalfFormats& kernel_table<HalfFormats, simd::isa>() {
  static constexpr HalfFormats table = {simd::format_read_by<simd::DenseReader<simd::Float16>>(simd::pack),
                                        simd::format_read_by<simd::DenseReader<simd::Bfloat16>>(simd::pack)};
  return table;
}

}  // namespace isonnx::kernels
