#pragma once

#include <concepts>
#include <isonnx/error.hpp>
#include <isonnx/shape.hpp>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace isonnx {

/// An integer as shape inference knows it: a number, an expression over symbols, or unknown. Symbols stand for sizes,
/// so they are never negative. Arithmetic on an unknown gives an unknown, and overflow throws.
class ISONNX_API Dim {
 public:
  /// A polynomial with integer coefficients.
  struct Expression;

  /// Unknown.
  Dim() = default;
  Dim(std::integral auto number) : number_(static_cast<std::int64_t>(number)), is_number_(true) {}
  explicit Dim(std::shared_ptr<const Expression> expression) : expression_(std::move(expression)) {}

  /// A symbol. Symbols of one name are equal.
  static Dim symbol(std::string name);

  bool is_number() const { return is_number_; }
  bool is_unknown() const { return !is_number_ && !expression_; }
  /// The number. Throws if this is none.
  std::int64_t number() const {
    if (!is_number_) fail(ErrorCode::internal, "a symbolic dimension was taken for a number");
    return number_;
  }
  /// Null for numbers and unknowns.
  const Expression* expression() const { return expression_.get(); }
  /// Whether it is proved to be zero or more.
  bool is_non_negative() const;

  /// Whether the two are *proved* equal. An unknown equals nothing; to reject a shape, use `may_equal`.
  friend bool operator==(const Dim& a, const Dim& b) {
    if (a.is_number_ || b.is_number_) return a.is_number_ && b.is_number_ && a.number_ == b.number_;
    return a.expression_ && b.expression_ && same_expression(a, b);
  }

 private:
  static bool same_expression(const Dim& a, const Dim& b);

  std::int64_t number_ = 0;
  bool is_number_ = false;
  std::shared_ptr<const Expression> expression_;
};

/// A shape whose sizes may be symbolic or unknown.
using Dims = std::vector<Dim>;

/// The sum, the difference and the product.
ISONNX_API Dim operator+(const Dim& a, const Dim& b);
ISONNX_API Dim operator-(const Dim& a, const Dim& b);
ISONNX_API Dim operator*(const Dim& a, const Dim& b);
/// The quotient, rounded down. A divisor of zero throws.
ISONNX_API Dim floor_div(const Dim& a, const Dim& b);
/// The quotient, rounded up, for a positive divisor.
ISONNX_API Dim ceil_div(const Dim& a, const Dim& b);
/// The lesser and the greater of two.
ISONNX_API Dim min(const Dim& a, const Dim& b);
ISONNX_API Dim max(const Dim& a, const Dim& b);
/// The size that two sizes broadcast to; nothing if they cannot.
ISONNX_API std::optional<Dim> broadcast(const Dim& a, const Dim& b);
/// The number or the expression, for messages.
ISONNX_API std::string to_string(const Dim& dim);

/// Whether `a <= b` is proved.
ISONNX_API bool is_at_most(const Dim& a, const Dim& b);

/// Whether it is proved to be one or more.
inline bool is_positive(const Dim& dim) { return is_at_most(1, dim); }

/// False only if the two are different numbers.
inline bool may_equal(const Dim& a, const Dim& b) { return !a.is_number() || !b.is_number() || a == b; }

/// The better known of two dimensions that an operator forces to be equal.
inline const Dim& better_known(const Dim& a, const Dim& b) { return b.is_number() || a.is_unknown() ? b : a; }

/// The product of `dims`.
inline Dim product(std::span<const Dim> dims) {
  Dim result = 1;
  for (const Dim& dim : dims) result = result * dim;
  return result;
}

/// A `Dim` for each number.
inline Dims to_dims(std::span<const std::int64_t> numbers) { return {numbers.begin(), numbers.end()}; }

/// The numbers, if all of `dims` are numbers.
inline std::optional<Shape> to_shape(std::span<const Dim> dims) {
  Shape shape;
  for (const Dim& dim : dims) {
    if (!dim.is_number()) return std::nullopt;
    shape.push_back(dim.number());
  }
  return shape;
}

}  // namespace isonnx
