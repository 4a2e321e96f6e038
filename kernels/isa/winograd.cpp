#include "kernels/conv/winograd_kernels.hpp"
#include "kernels/simd/register_epilogue.hpp"
#include "kernels/simd/vector.hpp"

namespace isonnx::kernels {
namespace simd {
namespace {

constexpr float near = winograd_near;
constexpr float far = winograd_far;

ISONNX_INLINE void spread(const Floats (&d)[4], Floats (&t)[4]) {
  t[0] = d[2] - d[0];
  t[1] = d[2] + d[1];
  t[2] = d[2] - d[1];
  t[3] = d[3] - d[1];
}

ISONNX_INLINE void spread(const Floats (&d)[6], Floats (&t)[6]) {
  constexpr float product = near * near * far * far;
  constexpr float sum = near * near + far * far;
  t[0] = fma(d[0], product, fma(d[2], -sum, d[4]));
  const Floats near_even = fma(d[2], -far * far, d[4]);
  const Floats near_odd = fma(d[1], -far * far, d[3]);
  t[1] = fma(near_odd, near, near_even);
  t[2] = fma(near_odd, -near, near_even);
  const Floats far_even = fma(d[2], -near * near, d[4]);
  const Floats far_odd = fma(d[1], -near * near, d[3]);
  t[3] = fma(far_odd, far, far_even);
  t[4] = fma(far_odd, -far, far_even);
  t[5] = fma(d[1], product, fma(d[3], -sum, d[5]));
}

ISONNX_INLINE void collect(const Floats (&s)[4], Floats (&y)[2]) {
  y[0] = s[0] + (s[1] + s[2]);
  y[1] = (s[1] - s[2]) + s[3];
}

ISONNX_INLINE void collect(const Floats (&s)[6], Floats (&y)[4]) {
  const Floats near_even = s[1] + s[2];
  const Floats near_odd = s[1] - s[2];
  const Floats far_even = s[3] + s[4];
  const Floats far_odd = s[3] - s[4];
  y[0] = (s[0] + near_even) + far_even;
  y[1] = fma(near_odd, near, far_odd * far);
  y[2] = fma(near_even, near * near, far_even * (far * far));
  y[3] = fma(near_odd, near * near * near, fma(far_odd, far * far * far, s[5]));
}

// Down each column, then along each row.
template <int side>
ISONNX_INLINE void transform_input_lanes(const float* const* pixels, int64_t channel, int64_t channels, float* points,
                                         RowAccess<1> access) {
  Floats columns[side][side];
  for (int x = 0; x < side; ++x) {
    Floats column[side];
    ISONNX_UNROLLED for (int y = 0; y < side; ++y) column[y] = access.read(pixels[y * side + x] + channel, 0);
    spread(column, columns[x]);
  }
  points += channel;
  for (int y = 0; y < side; ++y) {
    Floats row[side];
    Floats results[side];
    ISONNX_UNROLLED for (int x = 0; x < side; ++x) row[x] = columns[x][y];
    spread(row, results);
    ISONNX_UNROLLED for (int x = 0; x < side; ++x, points += channels) access.write(points, 0, results[x]);
  }
}

template <int m>
void transform_input(const float* const* pixels, int64_t channels, float* points) {
  int64_t channel = 0;
  for (; channel + width <= channels; channel += width)
    transform_input_lanes<m + 2>(pixels, channel, channels, points, {width});
  if (channel < channels)
    transform_input_lanes<m + 2>(pixels, channel, channels, points, {static_cast<int>(channels - channel)});
}

template <int m>
ISONNX_INLINE void transform_output_lanes(const WinogradOutput& tile, const RegisterEpilogue& epilogue, int64_t filter,
                                          RowAccess<1> access) {
  constexpr int side = m + 2;
  Floats columns[side][m];
  for (int x = 0; x < side; ++x) {
    Floats column[side];
    ISONNX_UNROLLED for (int y = 0; y < side; ++y) {
      column[y] = access.read(tile.sums + (y * side + x) * tile.filters + filter, 0);
    }
    collect(column, columns[x]);
  }
  for (int y = 0; y < tile.height; ++y) {
    Floats row[side];
    Floats sums[m];
    Floats results[m][1];
    ISONNX_UNROLLED for (int x = 0; x < side; ++x) row[x] = columns[x][y];
    collect(row, sums);
    ISONNX_UNROLLED for (int x = 0; x < m; ++x) results[x][0] = sums[x];
    apply_epilogue(epilogue, results, access, y * tile.line, filter, tile.width);
    float* const target = tile.pixels + y * tile.line * tile.stride + filter;
    ISONNX_UNROLLED for (int x = 0; x < m; ++x) {
      if (x < tile.width) access.write(target + x * tile.stride, 0, results[x][0]);
    }
  }
}

template <int m>
void transform_output(const WinogradOutput& given) {
  const WinogradOutput tile = given;  // copies, which no store can change
  const RegisterEpilogue epilogue = *tile.epilogue;
  int64_t filter = 0;
  for (; filter + width <= tile.filters; filter += width) transform_output_lanes<m>(tile, epilogue, filter, {width});
  if (filter < tile.filters)
    transform_output_lanes<m>(tile, epilogue, filter, {static_cast<int>(tile.filters - filter)});
}

}  // namespace
}  // namespace simd

template <>
const WinogradKernels& kernel_table<WinogradKernels, simd::isa>() {
  static constexpr WinogradKernels table = {{simd::transform_input<2>, simd::transform_output<2>},
                                            {simd::transform_input<4>, simd::transform_output<4>}};
  return table;
}

}  // namespace isonnx::kernels
