#include "lib/ops/math/binary_operator.hpp"

namespace isonnx::ops {

BinaryOperator::BinaryOperator(const Node& node) {
  if (node.opset >= 7) return;
  const Attribute* axis = node.attribute("axis");
  if (node.get<int64_t>("broadcast", 0) != 0 && axis) axis_ = axis->as<int64_t>();
}

// The axes of size 1 that the second input needs at its end, to broadcast as in NumPy.
size_t BinaryOperator::missing_axes(size_t first_rank, size_t second_rank) const {
  if (!axis_ || second_rank == 0 || second_rank >= first_rank) return 0;
  const size_t end = normalize_axis(*axis_, first_rank) + second_rank;
  require(end <= first_rank, "input 1 of rank ", second_rank, " does not fit at axis ", *axis_, " of rank ",
          first_rank);
  return first_rank - end;
}

std::optional<Dims> BinaryOperator::result_shape(const InferContext& context) const {
  if (!context.has_shapes()) return std::nullopt;
  if (!axis_) return broadcast_shapes(context.shape(0), context.shape(1));
  Dims second = context.shape(1);
  second.resize(second.size() + missing_axes(context.shape(0).size(), second.size()), 1);
  return broadcast_shapes(context.shape(0), second);
}

Tensor BinaryOperator::lined_up(const ComputeContext& context, const Tensor& second) const {
  Shape shape = second.shape();
  shape.append(Shape::filled(missing_axes(context.input(0).rank(), second.rank()), 1));
  return second.reshaped(std::move(shape));
}

}  // namespace isonnx::ops
