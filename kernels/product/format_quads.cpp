#include "kernels/product/format_quads.hpp"

#include <cstring>

#include "kernels/product/integer_kernels.hpp"
#include "kernels/widest.hpp"

namespace isonnx::kernels {
namespace {

using std::int32_t;
using std::uint32_t;
using std::uint8_t;

// A packed weight stands for its unsigned byte less 128; with a channel for each column, less its zero point.
void pack_panel(const StoredWeights& source, const WeightShape& shape, const PanelPlace& panel, void* target) {
  const int64_t width = panel.stride;
  const int64_t columns = panel.columns;
  const int64_t column_stride = source.column_stride;
  const int64_t channels = shape.depth / shape.taps;
  const int64_t size = segment_size(shape);
  const bool is_depthwise = has_a_channel_per_column(shape);
  auto* quads = static_cast<int32_t*>(target);
  int32_t* const sums = quads + quad_count(shape) * width;
  int32_t* const zero_points = sums + width;
  std::fill_n(sums, 2 * width, 0);
  for (int64_t column = 0; column < columns; ++column)
    zero_points[column] = unsigned_zero_point(source, panel.first_column + column);
  const uint8_t* first =
      static_cast<const uint8_t*>(source.data) + (channels > 0 ? panel.first_column * column_stride : 0);
  const uint8_t flip = unsigned_flip(source.type);

  for (int64_t tap = 0; channels > 0 && tap < shape.taps; tap += shape.taps_per_segment) {
    for (int64_t k = 0; k < size; k += 4, quads += width) {
      // The bytes that pad a segment's last quad are read from its first, and then masked.
      const uint8_t* bytes[4];
      uint32_t mask = 0;
      for (int i = 0; i < 4; ++i) {
        const int64_t at = k + i < size ? k + i : k;
        bytes[i] = first + (tap + at / channels + at % channels * shape.taps) * source.row_stride;
        if (at == k + i) mask |= 0xffU << 8 * i;
      }
      const uint32_t flips = 0x80808080 & (shape.has_unsigned_quads ? ~mask : mask);
      const auto pack_line = [=](int64_t step) {
        ISONNX_INDEPENDENT for (int64_t column = 0; column < columns; ++column) {
          const int64_t at = column * step;
          const uint32_t raw = bytes[0][at] | bytes[1][at] << 8 | bytes[2][at] << 16 | unsigned{bytes[3][at]} << 24;
          const uint32_t quad = (raw ^ flip * 0x01010101U) & mask;
          const uint32_t pairs = (quad & 0x00ff00ff) + (quad >> 8 & 0x00ff00ff);
          sums[column] = static_cast<int32_t>(static_cast<uint32_t>(sums[column]) + (pairs & 0xffff) + (pairs >> 16));
          quads[column] = static_cast<int32_t>(is_depthwise ? quad - zero_points[column] : quad ^ flips);
        }
      };
      column_stride == 1 ? pack_line(1) : pack_line(column_stride);
      std::fill(quads + columns, quads + width, 0);
    }
  }
  for (int64_t column = 0; column < columns; ++column) {
    sums[column] = static_cast<int32_t>(sums[column] - zero_points[column] * shape.depth);
    zero_points[column] -= 128;
  }
}

void pack_shorts(const StoredWeights& source, const WeightShape& shape, const PanelPlace& panel, void* target) {
  const int64_t channels = shape.depth / shape.taps;
  const int64_t length = channels * shape.taps_per_segment;
  std::memset(target, 0, 4 * (quad_count(shape) + 2) * panel.stride);
  int32_t* const sums = static_cast<int32_t*>(target) + quad_count(shape) * panel.stride;
  for (int64_t column = 0; column < panel.columns; ++column) {
    const ColumnDifferences filter(source, panel.first_column + column);
    for (int64_t k = 0; k < shape.depth; ++k) {
      const std::int16_t difference = filter[k % channels * shape.taps + k / channels];
      const int64_t pair = k / length * divide_up(length, 2) + k % length / 2;
      std::memcpy(static_cast<std::byte*>(target) + 4 * (pair * panel.stride + column) + k % length % 2 * 2,
                  &difference, 2);
      sums[column] += difference;
    }
  }
}

template <Isa isa>
[[gnu::flatten]] void pack_quads(const StoredWeights& source, const WeightShape& shape, const PanelPlace& panel,
                                 void* target) {
  if (shape.has_shorts) return pack_shorts(source, shape, panel, target);
  run_widest(isa, [&] { pack_panel(source, shape, panel, target); });
}

}  // namespace

uint8_t unsigned_zero_point(const StoredWeights& source, int64_t column) {
  return (source.zero_points ? source.zero_points[column * source.parameters.column_stride] : 0) ^
         unsigned_flip(source.type);
}

WeightFormat quad_format(const Device& device) {
  const auto& kernels = device.kernels<IntegerProductKernels>();
  const auto column_bytes = [](const WeightShape& shape) { return 4 * (quad_count(shape) + 2); };
  return {kernels.vector_columns,
          kernels.panel_columns,
          column_bytes,
          device.isa() == Isa::scalar ? pack_quads<Isa::scalar> : pack_quads<Isa::avx2>,
          nullptr,
          nullptr};
}

bool is_symmetric(const StoredWeights& source, const WeightShape& shape) {
  const int64_t columns = source.parameters.column_stride == 0 ? 1 : shape.groups * shape.columns;
  for (int64_t column = 0; column < columns; ++column)
    if (unsigned_zero_point(source, column) != 128) return false;
  return true;
}

}  // namespace isonnx::kernels
