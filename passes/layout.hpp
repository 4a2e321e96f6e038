#pragma once

// Reading and making the nodes that rearrange elements, at any opset.

#include <isonnx/rewriter.hpp>

#include "lib/ops/tensor/slice.hpp"

namespace isonnx::passes {

/// Whether two values are proved to have one shape.
bool have_same_shape(const Value* a, const Value* b, const Rewriter& rewriter);

/// Replaces the node's only output by `source`, which holds the same.
Outcome forward(Node& node, Value* source, Rewriter& rewriter);

/// The Reshape, Flatten, Squeeze or Unsqueeze that makes `value`, or null.
Node* view_behind(const Value* value);

/// A constant target that makes a Reshape without `allowzero` turn `from` into `to`, whatever their symbols stand for
/// and even if the tensor is empty. `open_axis` is one whose -1 is known to be resolved on every run that succeeds.
std::optional<Shape> constant_target(const std::optional<Dims>& from, const Dims& to,
                                     std::optional<std::size_t> open_axis = std::nullopt);

/// The axes with negative ones counted from the end; nothing if that takes a rank that is unknown.
std::optional<Shape> absolute_axes(const Shape& axes, std::optional<std::size_t> rank);

/// Each adds a constant or a node, in the form that the model's opset has.
Value* add_ints(const Shape& numbers, Rewriter& rewriter);
Value* add_reshape(Value* input, const Shape& target, Rewriter& rewriter);
/// `op_type` is Squeeze or Unsqueeze.
Value* add_with_axes(const std::string& op_type, Value* input, const Shape& axes, Rewriter& rewriter);
/// Below opset 10, the steps must be 1.
Value* add_slice(Value* input, const ops::SliceParams& params, Rewriter& rewriter);
Node& add_split(Value* input, std::size_t axis, const Shape& sizes, Rewriter& rewriter);

}  // namespace isonnx::passes
