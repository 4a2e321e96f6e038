#pragma once

// DynamicQuantizeLinear for each sample apart, spelled in other standard operators.

#include <isonnx/rewriter.hpp>

#include "passes/sample_axes.hpp"

namespace isonnx::passes {

/// The outputs of a DynamicQuantizeLinear of each sample. The scales and zero points are float32, and have the rank of
/// the bytes, with a size of 1 on every axis but that of the samples.
struct SampleLevels {
  Value* bytes;
  Value* scales;
  Value* zero_points;
};

/// Adds the nodes that compute them for a float32 value of known rank, from opset 11 on.
SampleLevels quantize_each_sample(Value* x, SampleAxis samples, Rewriter& rewriter);

/// Adds a reduction that keeps its axes, in the form of the model's opset.
Value* reduce_over(const std::string& op_type, Value* x, const Attribute::Ints& axes, Rewriter& rewriter);

/// Adds the nodes that give the sizes of the axes of `x` from `first` to before `last`.
Value* sizes_of(Value* x, std::int64_t first, std::int64_t last, Rewriter& rewriter);

}  // namespace isonnx::passes
