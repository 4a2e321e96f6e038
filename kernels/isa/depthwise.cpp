#include "kernels/product/float_kernels.hpp"
#include "kernels/simd/register_epilogue.hpp"
#include "kernels/simd/shuffles.hpp"

namespace isonnx::kernels {
namespace simd {
namespace {

constexpr int tile = depthwise_tile;

// Adds one row of the kernel to a tile of outputs. With its width and stride known, each input is loaded once for all
// the outputs that it reaches; each output still meets its taps from left to right. A width of 0 stands for any.
template <int kernel_width, int stride>
ISONNX_INLINE void add_kernel_row(const DepthwiseRow& row, const float* const* pixels, const float* weights,
                                  int64_t channel, RowAccess<1> access, Floats (&sums)[tile][1]) {
  if constexpr (kernel_width == 0) {
    constexpr int piece = isa == Isa::avx2 ? 4 : 5;
    int64_t tap = 0;
    for (; row.stride == 1 && row.dilation == 1 && tap + piece <= row.kernel_width; tap += piece, pixels += piece)
      add_kernel_row<piece, 1>(row, pixels, weights + tap * row.channels, channel, access, sums);
    for (; tap < row.kernel_width; ++tap, pixels += row.dilation) {
      const Floats weight = access.read(weights + tap * row.channels, 0);
      ISONNX_UNROLLED for (int x = 0; x < tile; ++x) {
        sums[x][0] = fma(access.read(pixels[x * row.stride] + channel, 0), weight, sums[x][0]);
      }
    }
  } else {
    Floats taps[kernel_width];
    ISONNX_UNROLLED for (int tap = 0; tap < kernel_width; ++tap) {
      taps[tap] = access.read(weights + tap * row.channels, 0);
    }
    ISONNX_UNROLLED for (int i = 0; i < (tile - 1) * stride + kernel_width; ++i) {
      const Floats input = access.read(pixels[i] + channel, 0);
      ISONNX_UNROLLED for (int x = 0; x < tile; ++x) {
        const int tap = i - x * stride;
        if (tap >= 0 && tap < kernel_width) sums[x][0] = fma(input, taps[tap], sums[x][0]);
      }
    }
  }
}

// The same for all rows of a kernel whose taps make several chunks.
ISONNX_INLINE void add_chunks(const DepthwiseRow& row, int64_t first, int64_t channel, RowAccess<1> access,
                              Floats (&sums)[tile][1]) {
  Floats totals[tile];
  ISONNX_UNROLLED for (Floats& total : totals) total = 0.0F;
  DepthwiseRow part = row;
  for (int64_t y = 0, tap = 0; y < row.kernel_height; ++y) {
    for (int64_t x = 0; x < row.kernel_width; x += part.kernel_width) {
      part.kernel_width = lesser(row.kernel_width - x, product_chunk - tap % product_chunk);
      add_kernel_row<0, 0>(part, row.pixels + y * row.pixel_stride + first * row.stride + x * row.dilation,
                           row.weights + tap * row.channels + channel, channel, access, sums);
      tap += part.kernel_width;
      if (tap % product_chunk != 0) continue;
      ISONNX_UNROLLED for (int i = 0; i < tile; ++i) {
        totals[i] = totals[i] + sums[i][0];
        sums[i][0] = 0.0F;
      }
    }
  }
  ISONNX_UNROLLED for (int i = 0; i < tile; ++i) sums[i][0] = totals[i] + sums[i][0];
}

// The same for groups of several channels. A vector holds whole groups, or lies inside one.
ISONNX_INLINE void add_groups(const DepthwiseRow& row, int64_t first, int64_t channel, RowAccess<1> access,
                              Floats (&sums)[tile][1]) {
  const auto group = static_cast<std::int32_t>(row.group);
  const float* weights = row.weights + channel;
  for (int64_t y = 0; y < row.kernel_height; ++y) {
    const float* const* pixels = row.pixels + y * row.pixel_stride + first * row.stride;
    for (int64_t tap = 0; tap < row.kernel_width; ++tap, pixels += row.dilation) {
      const auto add_members = [&](auto member_of) ISONNX_LAMBDA {
        _Pragma("GCC unroll 2") for (int member = 0; member < group; ++member, weights += row.channels) {
          const Floats weight = access.read(weights, 0);
          ISONNX_UNROLLED for (int x = 0; x < tile; ++x) sums[x][0] = fma(member_of(x, member), weight, sums[x][0]);
        }
      };
      const float* inputs[tile];
      ISONNX_UNROLLED for (int x = 0; x < tile; ++x) inputs[x] = pixels[x * row.stride] + (channel & -group);
      if (width <= 8 && group >= width) {
        add_members([&](int x, int member) ISONNX_LAMBDA { return Floats(inputs[x][member]); });
      } else {
        add_members([&](int x, int member) ISONNX_LAMBDA {
          return permute(access.read(inputs[x], 0), (lane_numbers() & -group) + member);
        });
      }
    }
  }
}

// These stand for a kernel of any width that has more taps than one chunk, and for one with groups.
constexpr int chunked = -1;
constexpr int grouped = -2;

template <int kernel_width, int stride>
ISONNX_INLINE void convolve_tile(const DepthwiseRow& row, int64_t first, int64_t channel, RowAccess<1> access) {
  Floats sums[tile][1];
  ISONNX_UNROLLED for (int x = 0; x < tile; ++x) sums[x][0] = 0.0F;
  if constexpr (kernel_width == chunked) {
    add_chunks(row, first, channel, access, sums);
  } else if constexpr (kernel_width == grouped) {
    add_groups(row, first, channel, access, sums);
  } else {
    for (int64_t y = 0; y < row.kernel_height; ++y) {
      add_kernel_row<kernel_width, stride>(row, row.pixels + y * row.pixel_stride + first * row.stride,
                                           row.weights + y * row.kernel_width * row.channels + channel, channel, access,
                                           sums);
    }
  }
  const int64_t count = lesser(tile, row.width - first);
  ISONNX_UNROLLED for (int x = 0; x < tile; ++x) sums[x][0] = Floats(0.0F) + sums[x][0];
  apply_epilogue(*row.epilogue, sums, access, first, channel, count);
  float* const output = row.output + first * row.output_stride + channel;
  ISONNX_UNROLLED for (int x = 0; x < tile; ++x) {
    if (x < count) access.write(output + x * row.output_stride, 0, sums[x][0]);
  }
}

template <int kernel_width, int stride>
[[gnu::noinline]] void convolve_with(const DepthwiseRow& given) {
  const RegisterEpilogue epilogue = *given.epilogue;
  DepthwiseRow row = given;  // copies, which no store can change
  row.epilogue = &epilogue;
  const int64_t whole = row.channels / width * width;
  for (int64_t first = 0; first < row.width; first += tile) {
    for (int64_t channel = 0; channel < whole; channel += width)
      convolve_tile<kernel_width, stride>(row, first, channel, {width});
    if (whole < row.channels)
      convolve_tile<kernel_width, stride>(row, first, whole, {static_cast<int>(row.channels % width)});
  }
}

void convolve_row(const DepthwiseRow& row) {
  if (row.group > 1) return convolve_with<grouped, 0>(row);
  if (row.kernel_height * row.kernel_width > product_chunk) return convolve_with<chunked, 0>(row);
  if (row.dilation == 1 && row.stride == 1) {
    if (row.kernel_width == 3) return convolve_with<3, 1>(row);
    if (row.kernel_width == 5) return convolve_with<5, 1>(row);
    if (row.kernel_width == 7) return convolve_with<7, 1>(row);
  } else if (row.dilation == 1 && row.stride == 2) {
    if (row.kernel_width == 3) return convolve_with<3, 2>(row);
    if (row.kernel_width == 5) return convolve_with<5, 2>(row);
  }
  convolve_with<0, 0>(row);
}

}  // namespace
}  // namespace simd

template <>
const DepthwiseKernels& kernel_table<DepthwiseKernels, simd::isa>() {
  static constexpr DepthwiseKernels table = {simd::convolve_row};
  return table;
}

}  // namespace isonnx::kernels
