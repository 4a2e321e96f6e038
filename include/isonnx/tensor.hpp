#pragma once

#include <cstring>
#include <isonnx/data_type.hpp>
#include <isonnx/error.hpp>
#include <isonnx/shape.hpp>
#include <iterator>
#include <memory>
#include <new>
#include <span>
#include <string>
#include <vector>

namespace isonnx {

/// A dense row-major array. Copies share their elements, which never change once the tensor's maker has filled them.
class Tensor {
 public:
  /// No tensor: its type is `undefined`.
  Tensor() = default;

  /// A tensor over `data`, which `owner` keeps alive. With no owner, the caller keeps it alive.
  Tensor(DataType type, Shape shape, const void* data, std::shared_ptr<const void> owner = nullptr)
      : type_(type), count_(shape.count()), shape_(std::move(shape)), data_(data), owner_(std::move(owner)) {}

  /// The same over memory that is not const, which makes the tensor writable.
  template <class T>
    requires(!std::is_const_v<T>)
  Tensor(DataType type, Shape shape, T* data, std::shared_ptr<const void> owner = nullptr)
      : Tensor(type, std::move(shape), static_cast<const void*>(data), std::move(owner)) {
    is_writable_ = true;
  }

  /// The bytes that such a tensor takes in memory. Throws if that overflows.
  static std::size_t byte_size(DataType type, const Shape& shape) {
    std::int64_t bytes = 0;
    if (__builtin_mul_overflow(shape.count(), element_size(type), &bytes))
      fail(ErrorCode::limit_exceeded, "a tensor of ", type, shape, " is too large");
    return static_cast<std::size_t>(bytes);
  }

  /// A new tensor whose elements are yet to be written.
  static Tensor allocate(DataType type, Shape shape) {
    constexpr std::align_val_t alignment{64};
    const std::size_t bytes = byte_size(type, shape);
    void* data = ::operator new(bytes, alignment, std::nothrow);
    if (!data) fail(ErrorCode::limit_exceeded, "out of memory for a tensor of ", type, shape);
    std::shared_ptr<const void> owner(data, [](void* block) { ::operator delete(block, alignment); });
    if (type == DataType::string) std::memset(data, 0, bytes);
    return {type, std::move(shape), data, std::move(owner)};
  }

  /// A new tensor with every bit clear.
  static Tensor zeros(DataType type, Shape shape) {
    Tensor tensor = allocate(type, std::move(shape));
    std::memset(tensor.mutable_bytes(), 0, tensor.byte_size());
    return tensor;
  }

  /// A tensor over the caller's elements, without a copy. They must outlive it.
  template <class T>
    requires(data_type_of<T> != DataType::undefined)
  static Tensor view(const T* values, Shape shape) {
    return {data_type_of<T>, std::move(shape), values};
  }
  template <class T>
    requires(!std::is_const_v<T> && data_type_of<T> != DataType::undefined)
  static Tensor view(T* values, Shape shape) {
    return {data_type_of<T>, std::move(shape), values};
  }

  /// The same for a contiguous container, whose size must fit the shape.
  template <class Container>
    requires requires(const Container& values) { values.data(); }
  static Tensor view(const Container& values, Shape shape) {
    check_count(values.size(), shape);
    return view(values.data(), std::move(shape));
  }
  template <class Container>
    requires requires(Container& values) { values.data(); }
  static Tensor view(Container& values, Shape shape) {
    check_count(values.size(), shape);
    return view(values.data(), std::move(shape));
  }

  /// A tensor that holds a copy of `values`.
  template <class T>
  static Tensor of(const std::vector<T>& values, Shape shape) {
    check_count(values.size(), shape);
    Tensor tensor = allocate(data_type_of<T>, std::move(shape));
    std::copy(values.begin(), values.end(), tensor.mutable_data<T>());
    return data_type_of<T> == DataType::string ? tensor.clone() : tensor;
  }

  /// A tensor of rank 1 that holds a copy of `values`.
  template <class T>
  static Tensor of(const std::vector<T>& values) {
    return of(values, {std::ssize(values)});
  }

  /// A tensor of rank 0.
  template <class T>
  static Tensor scalar(T value) {
    return of(std::vector<T>{value}, {});
  }

  /// A tensor of strings.
  static Tensor strings(std::vector<std::string> values, Shape shape) {
    struct Storage {
      std::vector<std::string> texts;
      std::vector<std::string_view> views;
    };
    check_count(values.size(), shape);
    auto storage = std::make_shared<Storage>();
    storage->texts = std::move(values);
    storage->views.assign(storage->texts.begin(), storage->texts.end());
    return {DataType::string, std::move(shape), storage->views.data(), storage};
  }

  /// Whether this is a tensor at all.
  explicit operator bool() const { return type_ != DataType::undefined; }

  DataType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  std::size_t rank() const { return shape_.size(); }
  /// The number of elements.
  std::int64_t count() const { return count_; }
  std::size_t byte_size() const { return static_cast<std::size_t>(count_) * element_size(type_); }
  /// The same with the text of its strings, which is what a `clone` takes.
  std::size_t held_bytes() const {
    constexpr std::size_t most = PTRDIFF_MAX;  // many elements may view one long text
    std::size_t bytes = byte_size();
    for (std::int64_t i = 0; type_ == DataType::string && i < count_; ++i)
      bytes = std::min(most, bytes + data<std::string_view>()[i].size());
    return bytes;
  }
  /// What keeps the elements alive; null for a view of the caller's memory.
  const std::shared_ptr<const void>& owner() const { return owner_; }
  /// Whether it was made over memory that is not const. Only such a tensor can be an output buffer.
  bool is_writable() const { return is_writable_; }

  /// The elements. Throws unless `T` is the tensor's type.
  template <class T>
  std::span<const T> values() const {
    if (type_ != data_type_of<T>)
      fail(ErrorCode::invalid_argument, "expected a tensor of ", data_type_of<T>, ", got ", type_, shape_);
    return {data<T>(), static_cast<std::size_t>(count_)};
  }

  /// The elements as `T`, unchecked. This is how to reach the bits of types that C++ lacks.
  template <class T>
  const T* data() const {
    return static_cast<const T*>(data_);
  }
  const std::byte* bytes() const { return data<std::byte>(); }

  /// Write access, for the maker of a tensor that nobody has read yet.
  template <class T>
  T* mutable_data() {
    return const_cast<T*>(data<T>());
  }
  std::byte* mutable_bytes() { return mutable_data<std::byte>(); }

  /// The same elements in another shape of equal count.
  Tensor reshaped(Shape shape) const {
    check_count(static_cast<std::size_t>(count_), shape);
    Tensor tensor(type_, std::move(shape), data_, owner_);
    tensor.is_writable_ = is_writable_;
    return tensor;
  }

  /// A copy that shares nothing with this tensor.
  Tensor clone() const {
    if (type_ == DataType::string) {
      const std::span<const std::string_view> texts = values<std::string_view>();
      return strings(std::vector<std::string>(texts.begin(), texts.end()), shape_);
    }
    Tensor copy = allocate(type_, shape_);
    if (byte_size() > 0) std::memcpy(copy.mutable_bytes(), data_, byte_size());
    return copy;
  }

  /// Whether type, shape and every byte are equal. So 0 is not -0, and a NaN equals only its own bit pattern.
  friend bool operator==(const Tensor& a, const Tensor& b) {
    if (a.type_ != b.type_ || a.shape_ != b.shape_) return false;
    if (a.type_ == DataType::string)
      return std::equal(a.data<std::string_view>(), a.data<std::string_view>() + a.count_, b.data<std::string_view>());
    return a.data_ == b.data_ || a.byte_size() == 0 || std::memcmp(a.data_, b.data_, a.byte_size()) == 0;
  }

 private:
  static void check_count(std::size_t count, const Shape& shape) {
    if (static_cast<std::size_t>(shape.count()) != count)
      fail(ErrorCode::invalid_argument, "the shape ", shape, " needs ", shape.count(), " elements, got ", count);
  }

  DataType type_ = DataType::undefined;
  bool is_writable_ = false;
  std::int64_t count_ = 0;
  Shape shape_;
  const void* data_ = nullptr;
  std::shared_ptr<const void> owner_;
};

/// The tensor's type and shape, such as "float32[1, 3]".
inline std::string to_string(const Tensor& tensor) { return join_text(tensor.type(), tensor.shape()); }

}  // namespace isonnx
