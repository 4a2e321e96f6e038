#pragma once

// The arithmetic of Resize, apart from how a node spells it.

#include <isonnx/operator.hpp>

#include "lib/ops/base/arguments.hpp"

namespace isonnx::ops {

/// How values are drawn from the input.
struct Sampling {
  enum class Filter { nearest, linear, cubic };
  enum class Mapping {
    half_pixel,
    half_pixel_symmetric,
    pytorch_half_pixel,
    align_corners,
    asymmetric,
    tf_half_pixel_for_nn,
    tf_crop_and_resize
  };
  /// `by_direction` is the rule before opset 11: down where the axis grows, up where it shrinks.
  enum class Rounding { round_prefer_floor, round_prefer_ceil, floor, ceil, by_direction };

  Filter filter = Filter::nearest;
  Mapping mapping = Mapping::asymmetric;
  Rounding rounding = Rounding::by_direction;
  bool antialias = false;
  bool exclude_outside = false;
  float cubic_slope = -0.75F;
  float extrapolation_value = 0;
};

/// A scale, kept as a fraction so that a position that falls on a sample, or midway between two, does so exactly.
struct Ratio {
  double numerator = 1;
  double denominator = 1;

  double value() const { return numerator / denominator; }
};

/// One axis of a resize.
struct ResizedAxis {
  /// Which axis it is in memory.
  size_t place = 0;
  int64_t input = 0;
  int64_t output = 0;
  Ratio scale{};
  /// Whether the scale was given as a float32, not derived from sizes.
  bool has_float_scale = false;
  /// The region of interest, as shares of the input.
  double start = 0;
  double end = 1;

  bool is_identity() const { return input == output && scale.value() == 1 && start == 0 && end == 1; }
};

/// Computes output 0 from input 0, which is not empty. `axes` describes each of their axes, in logical order.
void resample(ComputeContext& context, const Sampling& sampling, std::span<const ResizedAxis> axes);

}  // namespace isonnx::ops
