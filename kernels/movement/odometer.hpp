#pragma once

#include <isonnx/shape.hpp>

namespace isonnx::kernels {

/// Walks the positions of a shape in row-major order, without a division per step.
class Odometer {
 public:
  /// Starts at position number `first`. The shape must have elements, and must outlive the odometer.
  Odometer(const Shape& shape, std::int64_t first) : shape_(shape), position_(Shape::filled(shape.size(), 0)) {
    for (std::size_t axis = shape.size(); first != 0 && axis-- > 0; first /= shape[axis])
      position_[axis] = first % shape[axis];
  }

  std::int64_t operator[](std::size_t axis) const { return position_[axis]; }

  /// Where the position lies in an array with these strides.
  std::int64_t offset(const Shape& strides) const {
    std::int64_t sum = 0;
    for (std::size_t axis = 0; axis < position_.size(); ++axis) sum += position_[axis] * strides[axis];
    return sum;
  }

  /// After the last position comes the first.
  void advance() {
    for (std::size_t axis = position_.size(); axis-- > 0 && ++position_[axis] == shape_[axis];) position_[axis] = 0;
  }

 private:
  const Shape& shape_;
  Shape position_;
};

}  // namespace isonnx::kernels
