#include "kernels/movement/transposed_cells.hpp"

#include <array>
#include <cstring>
#include <utility>

#include "kernels/widest.hpp"

namespace isonnx::kernels {
namespace {

// Every CPU of ours has vectors of 16 bytes, and an instruction that zips two of them.
template <class T>
struct Squares {
  static constexpr int side = 16 / sizeof(T);
  using Row [[gnu::vector_size(16)]] = T;

  template <int start, int... lane>
  static Row zip(Row a, Row b, std::integer_sequence<int, lane...> /*lanes*/) {
    return __builtin_shufflevector(a, b, (start + lane / 2 + lane % 2 * side)...);
  }

  // Zipping the first half of the rows with the second, log2(side) times, transposes them.
  static void transpose(const T* source, int64_t source_stride, T* target, int64_t target_stride) {
    Row rows[2][side];
#pragma GCC unroll 16
    for (int i = 0; i < side; ++i) std::memcpy(&rows[0][i], source + i * source_stride, sizeof(Row));
    int from = 0;
#pragma GCC unroll 4
    for (int round = 1; round < side; round *= 2, from ^= 1) {
#pragma GCC unroll 8
      for (int i = 0; i < side / 2; ++i) {
        const std::make_integer_sequence<int, side> lanes;
        rows[from ^ 1][2 * i] = zip<0>(rows[from][i], rows[from][i + side / 2], lanes);
        rows[from ^ 1][2 * i + 1] = zip<side / 2>(rows[from][i], rows[from][i + side / 2], lanes);
      }
    }
#pragma GCC unroll 16
    for (int i = 0; i < side; ++i) std::memcpy(target + i * target_stride, &rows[from][i], sizeof(Row));
  }
};

// Between planes and interleaved pixels.
template <int channels, class T>
void regroup_pixels(Isa isa, bool interleaves, const T* source, T* target, int64_t plane_stride, int64_t pixels) {
  run_widest(isa, [=] {
    if (interleaves) {
      ISONNX_INDEPENDENT for (int64_t i = 0; i < pixels; ++i) {
#pragma GCC unroll 4
        for (int c = 0; c < channels; ++c) target[i * channels + c] = source[c * plane_stride + i];
      }
    } else {
      ISONNX_INDEPENDENT for (int64_t i = 0; i < pixels; ++i) {
#pragma GCC unroll 4
        for (int c = 0; c < channels; ++c) target[c * plane_stride + i] = source[i * channels + c];
      }
    }
  });
}

template <class T>
void transpose_as(Isa isa, const void* from, int64_t source_stride, void* to, int64_t target_stride, int64_t rows,
                  int64_t columns) {
  constexpr int side = Squares<T>::side;
  const auto* const source = static_cast<const T*>(from);
  auto* const target = static_cast<T*>(to);
  if (rows >= side && columns >= side) {
    // The last squares overlap those before them.
    return run_widest(isa, [=] {
      for (int64_t top = 0; top < rows; top += side) {
        for (int64_t left = 0; left < columns; left += side) {
          const int64_t row = std::min(top, rows - side);
          const int64_t column = std::min(left, columns - side);
          Squares<T>::transpose(source + column * source_stride + row, source_stride,
                                target + row * target_stride + column, target_stride);
        }
      }
    });
  }
  if constexpr (side > 4) {
    const bool interleaves = columns < rows;
    const int64_t channels = std::min(rows, columns);
    if (channels >= 2 && channels <= 4 && (interleaves ? target_stride : source_stride) == channels) {
      constexpr std::array regroups = {regroup_pixels<2, T>, regroup_pixels<3, T>, regroup_pixels<4, T>};
      return regroups[channels - 2](isa, interleaves, source, target, interleaves ? source_stride : target_stride,
                                    std::max(rows, columns));
    }
  }
  for (int64_t row = 0; row < rows; ++row)
    for (int64_t column = 0; column < columns; ++column)
      std::memcpy(target + row * target_stride + column, source + column * source_stride + row, sizeof(T));
}

}  // namespace

void transpose_cells(Isa isa, int64_t size, const void* source, int64_t source_stride, void* target,
                     int64_t target_stride, int64_t rows, int64_t columns) {
  const auto transpose = size == 1   ? transpose_as<std::uint8_t>
                         : size == 2 ? transpose_as<std::uint16_t>
                                     : transpose_as<std::uint64_t>;
  transpose(isa, source, source_stride, target, target_stride, rows, columns);
}

}  // namespace isonnx::kernels
