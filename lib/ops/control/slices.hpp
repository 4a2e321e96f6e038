#pragma once

// Taking a tensor apart along an axis, and putting one together.

#include "lib/ops/base/arguments.hpp"

namespace isonnx::ops {

/// `dims` with `dim` put in at `axis`.
template <class List, class Element>
List with_axis(const List& dims, size_t axis, const Element& dim) {
  List result;
  for (size_t i = 0; i <= dims.size(); ++i) result.push_back(i == axis ? dim : dims[i < axis ? i : i - 1]);
  return result;
}

/// `dims` without `axis`.
template <class List>
List without_axis(const List& dims, size_t axis) {
  List result;
  for (size_t i = 0; i < dims.size(); ++i)
    if (i != axis) result.push_back(dims[i]);
  return result;
}

/// `count` positions of an axis from `first` on; a view where they are contiguous.
Tensor slice_along(Host& host, const Tensor& tensor, size_t axis, int64_t first, int64_t count);

/// One position of an axis, without that axis.
Tensor element_along(Host& host, const Tensor& tensor, size_t axis, int64_t position);

/// How one output of a loop's body is stacked over the iterations.
class StackedOutput {
 public:
  /// The new axis is `axis` of the result.
  explicit StackedOutput(const Value& element, int64_t axis = 0);

  int64_t axis() const { return axis_; }

  /// The result for `trips` iterations that each give `element`.
  Facts infer(const Facts& element, const Dim& trips) const;

  /// The shape of an element where no iteration has shown one: as declared, with 0 for each size that is not fixed.
  const Shape& declared_shape() const { return declared_shape_; }
  DataType declared_type() const { return declared_type_; }

 private:
  int64_t axis_;
  DataType declared_type_;
  Shape declared_shape_;
};

/// The elements of a `StackedOutput` in one run.
class Stack {
 public:
  /// Room for `capacity` elements, of which those never put are zero. A stack along axis 0 grows as needed.
  Stack(Host& host, const StackedOutput& output, int64_t capacity)
      : host_(host), output_(output), capacity_(capacity) {}

  void put(int64_t position, const Tensor& element);

  /// The first `length` elements. Unless the axis is 0, that must be the capacity.
  Tensor finish(int64_t length);

 private:
  void start(DataType type, const Shape& element_shape);

  Host& host_;
  const StackedOutput& output_;
  int64_t capacity_;
  size_t axis_ = 0;
  Shape element_shape_;
  Tensor stacked_;
  /// The elements whose text `stacked_` views.
  std::vector<Tensor> texts_;
};

}  // namespace isonnx::ops
