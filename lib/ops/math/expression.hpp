#pragma once

// Arithmetic that is written once, as a generic lambda, and then writes a float32 formula or runs on strips of doubles.

#include <algorithm>
#include <cmath>

#include "lib/ops/base/traits.hpp"
#include "lib/ops/math/scalar_arithmetic.hpp"

namespace isonnx::ops::expression {

/// The operations on a `T`. Each is one primitive, and so one rounding. At least one operand must not be a number.
template <class T>
class Operations {
  friend T operator-(const T& x) { return T::apply(Opcode::neg, x); }
  friend T operator+(const T& a, const T& b) { return T::apply(Opcode::add, a, b); }
  friend T operator-(const T& a, const T& b) { return T::apply(Opcode::sub, a, b); }
  friend T operator*(const T& a, const T& b) { return T::apply(Opcode::mul, a, b); }
  friend T operator/(const T& a, const T& b) { return T::apply(Opcode::div, a, b); }
  friend T operator<(const T& a, const T& b) { return T::apply(Opcode::less, a, b); }
  friend T is_equal(const T& a, const T& b) { return T::apply(Opcode::equal, a, b); }
  friend T abs(const T& x) { return T::apply(Opcode::abs, x); }
  friend T sqrt(const T& x) { return T::apply(Opcode::sqrt, x); }
  friend T relu(const T& x) { return T::apply(Opcode::relu, x); }
  friend T leaky(const T& x, const T& slope) { return T::apply(Opcode::leaky, x, slope); }
  friend T exp(const T& x) { return T::apply(Opcode::exp, x); }
  friend T log(const T& x) { return T::apply(Opcode::log, x); }
  friend T cos(const T& x) { return T::apply(Opcode::cos, x); }
  friend T tanh(const T& x) { return T::apply(Opcode::tanh, x); }
  friend T erf(const T& x) { return T::apply(Opcode::erf, x); }
  friend T sigmoid(const T& x) { return T::apply(Opcode::sigmoid, x); }
  friend T pow(const T& x, const T& y) { return T::apply(Opcode::pow, x, y); }
  friend T clamp(const T& x, const T& low, const T& high) { return T::apply(Opcode::clamp, x, low, high); }
  friend T where(const T& condition, const T& a, const T& b) { return T::apply(Opcode::select, condition, a, b); }
};

/// A term of a formula, or a number that becomes a float32 constant once it meets a term.
class Traced : public Operations<Traced> {
 public:
  Traced(const FormulaContext& f, Term term) : f_(&f), term_(term) {}
  Traced(double number) : number_(static_cast<float>(number)) {}

  Term term() const { return term_; }

  template <class... Operands>
  static Traced apply(Opcode opcode, const Operands&... operands) {
    const FormulaContext* f = nullptr;
    ((f = f ? f : operands.f_), ...);
    if (!f) fail(ErrorCode::internal, "a step of a formula has only numbers as operands");
    const std::array<Term, 3> terms = {(operands.f_ ? operands.term_ : f->constant(operands.number_))...};
    return {*f, (*f)(opcode, terms[0], terms[1], terms[2])};
  }

 private:
  const FormulaContext* f_ = nullptr;
  Term term_;
  float number_ = 0;
};

/// A few consecutive elements in float64, or a number that stands for all of them.
class Strip : public Operations<Strip> {
 public:
  static constexpr std::int64_t longest = 128;

  /// The values `element(first)` to `element(first + count - 1)`.
  template <class Element>
  Strip(const kernels::Device& device, std::int64_t first, std::int64_t count, Element element)
      : Strip(device.kernels<kernels::ElementwiseKernels>(), count) {
    for (std::int64_t i = 0; i < count; ++i) values_[i] = static_cast<double>(element(first + i));
  }
  /// Elements that outlive it, read where they lie.
  Strip(const kernels::Device& device, std::span<const double> elements)
      : Strip(device.kernels<kernels::ElementwiseKernels>(), std::ssize(elements)) {
    view_ = elements.data();
  }
  Strip(double number) { values_[0] = number; }
  /// Copies only the values that it holds.
  Strip(const Strip& other) { *this = other; }
  Strip& operator=(const Strip& other) {
    if (this != &other && !other.view_) std::copy_n(other.values_, other.count_, values_);
    kernels_ = other.kernels_;
    count_ = other.count_;
    view_ = other.view_;
    return *this;
  }

  double operator[](std::int64_t index) const { return data()[index]; }

  template <class T>
  void store(T* target) const {
    std::copy_n(data(), count_, target);
  }

  template <class... Operands>
  static Strip apply(Opcode opcode, const Operands&... operands) {
    const Strip* model = nullptr;
    ((model = operands.kernels_ ? &operands : model), ...);
    if (!model) fail(ErrorCode::internal, "a step of an expression has only numbers as operands");
    Strip result(*model->kernels_, model->count_);
    const kernels::DoubleOperand sources[] = {{operands.data(), !operands.kernels_}...};
    result.kernels_->apply_to_doubles(opcode, sources, result.values_, result.count_);
    return result;
  }

 private:
  Strip(const kernels::ElementwiseKernels& kernels, std::int64_t count) : kernels_(&kernels), count_(count) {}

  const double* data() const { return view_ ? view_ : values_; }

  /// Null for a number.
  const kernels::ElementwiseKernels* kernels_ = nullptr;
  std::int64_t count_ = 1;
  const double* view_ = nullptr;
  double values_[longest];
};

/// Calls `body(first, count)` for strips that cover [`begin`, `end`).
template <class Body>
void for_each_strip(std::int64_t begin, std::int64_t end, Body body) {
  for (; begin < end; begin += Strip::longest) body(begin, std::min(Strip::longest, end - begin));
}

/// Fills a float64 tensor with the strips `strip(first, count)`, on several threads if that pays. `cost` is roughly the
/// cycles per element.
inline void fill_by_strips(const ComputeContext& context, Tensor& result, std::int64_t cost,
                           FunctionRef<Strip(std::int64_t first, std::int64_t count)> strip) {
  double* values = result.mutable_data<double>();
  context.parallel_for(result.count(), cost, [&](std::int64_t begin, std::int64_t end) {
    for_each_strip(begin, end,
                   [&](std::int64_t first, std::int64_t count) { strip(first, count).store(values + first); });
  });
}

/// The C++ type that a `Traced` or a `Strip` computes in.
template <class T>
using Precision = std::conditional_t<std::is_same_v<T, Traced>, float, double>;

}  // namespace isonnx::ops::expression
