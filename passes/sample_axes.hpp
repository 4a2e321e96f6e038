#pragma once

// Finding where the samples of a batch lie in a model's inner values.

#include <isonnx/rewriter.hpp>
#include <unordered_map>

namespace isonnx::passes {

/// The axis along which a tensor holds the samples.
struct SampleAxis {
  std::size_t axis = 0;
  /// Whether each sample has several positions of axis 0, as after `[batch, length, n]` is reshaped to `[-1, n]`. The
  /// tensor is then the output of a Reshape or Flatten whose input has one position of axis 0 for each sample.
  bool is_merged = false;
};

using SampleAxes = std::unordered_map<const Node*, SampleAxis>;

/// For the nodes that `is_wanted`, the sample axis of input 0, where inference can tell it.
///
/// The batch is the inputs' open dimension that has "batch" in its name, or else their first open first axis, or else
/// the first axis of the first input.
SampleAxes find_sample_axes(const Rewriter& rewriter, bool (*is_wanted)(const Node&));

}  // namespace isonnx::passes
