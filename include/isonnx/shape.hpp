#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <isonnx/error.hpp>
#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace isonnx {

/// A short list of integers: a tensor's dimensions, or its strides or axes. Up to six need no allocation.
class Shape {
 public:
  using value_type = std::int64_t;
  using iterator = std::int64_t*;
  using const_iterator = const std::int64_t*;

  Shape() = default;
  Shape(std::initializer_list<std::int64_t> dims) { append(dims); }
  Shape(std::span<const std::int64_t> dims) { append(dims); }
  Shape(const std::vector<std::int64_t>& dims) { append(dims); }
  Shape(const Shape& other) { *this = other; }
  Shape(Shape&& other) noexcept { *this = std::move(other); }
  ~Shape() = default;

  Shape& operator=(const Shape& other) {
    if (this == &other) return *this;
    if (other.heap_) {
      size_ = 0;
      append(other);
    } else {
      heap_.reset();
      size_ = other.size_;
      std::copy_n(other.inline_, inline_capacity, inline_);
    }
    return *this;
  }

  Shape& operator=(Shape&& other) noexcept {
    if (this == &other) return *this;
    heap_ = std::move(other.heap_);
    size_ = std::exchange(other.size_, 0);
    std::copy_n(other.inline_, inline_capacity, inline_);
    return *this;
  }

  /// `count` copies of `value`.
  static Shape filled(std::size_t count, std::int64_t value) {
    Shape shape;
    while (shape.size() < count) shape.push_back(value);
    return shape;
  }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::int64_t* data() { return heap_ ? heap_->data() : inline_; }
  const std::int64_t* data() const { return heap_ ? heap_->data() : inline_; }
  iterator begin() { return data(); }
  iterator end() { return data() + size_; }
  const_iterator begin() const { return data(); }
  const_iterator end() const { return data() + size_; }
  std::int64_t& operator[](std::size_t axis) { return data()[axis]; }
  const std::int64_t& operator[](std::size_t axis) const { return data()[axis]; }
  std::int64_t& back() { return data()[size_ - 1]; }
  const std::int64_t& back() const { return data()[size_ - 1]; }

  void push_back(std::int64_t dim) {
    if (!heap_ && size_ == inline_capacity) heap_ = std::make_unique<std::vector<std::int64_t>>(begin(), end());
    if (heap_) heap_->resize(size_ + 1);
    data()[size_++] = dim;
  }
  void pop_back() { --size_; }
  void append(std::span<const std::int64_t> dims) {
    for (const std::int64_t dim : dims) push_back(dim);
  }

  /// The dimensions from `first` up to, not including, `last`.
  Shape slice(std::size_t first, std::size_t last) const { return std::span(begin() + first, begin() + last); }

  /// The product of the dimensions from `first` up to, not including, `last`. Throws if one is negative, or if the
  /// product of those that are not zero overflows.
  std::int64_t count(std::size_t first, std::size_t last) const {
    std::int64_t product = 1;
    bool has_zero = false;
    for (const std::int64_t dim : std::span(begin() + first, begin() + last)) {
      if (dim < 0) fail(ErrorCode::invalid_input, "the shape ", *this, " has a negative dimension");
      has_zero |= dim == 0;
      if (dim != 0 && __builtin_mul_overflow(product, dim, &product))
        fail(ErrorCode::limit_exceeded, "the shape ", *this, " is too large");
    }
    return has_zero ? 0 : product;
  }

  /// The number of elements in a tensor of this shape.
  std::int64_t count() const { return count(0, size_); }

  /// The row-major strides of this shape, in elements.
  Shape strides() const {
    Shape result = filled(size_, 1);
    for (std::size_t axis = size_; axis > 1; --axis) result[axis - 2] = result[axis - 1] * (*this)[axis - 1];
    return result;
  }

  friend bool operator==(const Shape& a, const Shape& b) {
    if (a.size_ != b.size_) return false;
    for (std::size_t axis = 0; axis < a.size_; ++axis)
      if (a[axis] != b[axis]) return false;
    return true;
  }

 private:
  static constexpr std::size_t inline_capacity = 6;

  std::size_t size_ = 0;
  std::int64_t inline_[inline_capacity] = {};
  std::unique_ptr<std::vector<std::int64_t>> heap_;
};

}  // namespace isonnx
