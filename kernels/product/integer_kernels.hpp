#pragma once

// Products of unsigned bytes and signed weights, summed exactly in int32 that wraps round.

#include <cstdint>

#include "kernels/quantized/quantization.hpp"

namespace isonnx::kernels {

/// The rows of a left operand. Each is made of segments of contiguous bytes: segment `s` of row `r` starts at
/// `data + row_offsets[r] + segment_offsets[s]`. A matrix has one segment; a convolution, one for each run of taps.
struct ByteRows {
  const std::uint8_t* data;
  const int64_t* row_offsets;
  const int64_t* segment_offsets;
  int64_t segments;
  int64_t segment_size;
};

/// Weights that are multiplied apart from their panel; see `SpilledWeights`.
struct Spills {
  /// Where in a row the quad lies that a spilled vector is multiplied by.
  struct Place {
    int64_t segment;
    int64_t byte;

    bool operator==(const Place&) const = default;
  };

  /// Those of the panel's vector `v` are numbered from `bounds[v]` up to `bounds[v + 1]`.
  const int64_t* bounds;
  const Place* places;
  /// One vector of quads for each place.
  const std::int32_t* quads;
};

/// Some columns of a right operand, padded with zeros to whole vectors.
struct IntegerPanel {
  /// As [segment][quad][column][4] of int8, each segment padded to whole quads. Depthwise, [segment][column] of int32.
  const void* weights;
  /// What each column's sum starts from.
  const std::int32_t* starts;
  /// Memory to draw into the cache meanwhile.
  const void* upcoming;
  int64_t upcoming_bytes;
  /// Read by `multiply_pairs` alone.
  Spills spills{};
};

struct IntegerProductKernels {
  /// Fills `sums`, up to whole vectors. It reads each segment up to a whole quad.
  using Multiply = void (*)(const ByteRows& rows, const IntegerPanel& panel, const SumTile& sums);

  int64_t vector_columns;
  /// The most columns in a panel.
  int64_t panel_columns;

  /// By VNNI or NEON's dot product where the CPU has it, else by widening.
  Multiply multiply;
  /// By widening to 16 bits.
  Multiply multiply_widening;
  /// By adding pairs of products in 16 bits, for a panel that has been spilled. Null but on x86's vectors.
  Multiply multiply_pairs;
  /// Whether that is faster than `multiply`.
  bool prefers_pairs;
  /// Column `c` takes byte `c` of each segment, which is read up to a whole vector.
  Multiply multiply_depthwise;
  /// Subtracts `row_factors[row] * column_factors[column]`. The latter are read up to a whole vector.
  void (*subtract_outer_product)(const std::int32_t* row_factors, const std::int32_t* column_factors,
                                 const SumTile& sums);
  /// The sum of the bytes of each of `count` rows.
  void (*sum_rows)(const ByteRows& rows, int64_t count, std::int32_t* sums);
  /// For each of `count` rows, the bytewise maximum of its segments, XORed with `flip`.
  void (*max_of_segments)(const ByteRows& rows, int64_t count, std::uint8_t flip, std::uint8_t* y);
};

ISONNX_DECLARE_KERNEL_TABLE(IntegerProductKernels);

}  // namespace isonnx::kernels
