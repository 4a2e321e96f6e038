#pragma once

// Arithmetic that is written once, as a generic lambda, and then runs on doubles or writes a float32 formula.

#include <cmath>

#include "lib/ops/fusion.hpp"
#include "lib/ops/math/scalar_arithmetic.hpp"

namespace isonnx::ops::expression {

/// A term of a formula, or a number that becomes a float32 constant once it meets a term. Each operation on it appends
/// one primitive, and so one rounding.
class Traced {
 public:
  Traced(const FormulaContext& f, Term term) : f_(&f), term_(term) {}
  Traced(double number) : number_(static_cast<float>(number)) {}

  Term term() const { return term_; }

  /// At least one operand must be a term.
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

inline Traced operator-(Traced x) { return Traced::apply(Opcode::neg, x); }
inline Traced operator+(Traced a, Traced b) { return Traced::apply(Opcode::add, a, b); }
inline Traced operator-(Traced a, Traced b) { return Traced::apply(Opcode::sub, a, b); }
inline Traced operator*(Traced a, Traced b) { return Traced::apply(Opcode::mul, a, b); }
inline Traced operator/(Traced a, Traced b) { return Traced::apply(Opcode::div, a, b); }
inline Traced operator<(Traced a, Traced b) { return Traced::apply(Opcode::less, a, b); }
inline Traced is_equal(Traced a, Traced b) { return Traced::apply(Opcode::equal, a, b); }
inline Traced abs(Traced x) { return Traced::apply(Opcode::abs, x); }
inline Traced sqrt(Traced x) { return Traced::apply(Opcode::sqrt, x); }
inline Traced floor(Traced x) { return Traced::apply(Opcode::floor, x); }
inline Traced ceil(Traced x) { return Traced::apply(Opcode::ceil, x); }
inline Traced nearbyint(Traced x) { return Traced::apply(Opcode::round, x); }
inline Traced relu(Traced x) { return Traced::apply(Opcode::relu, x); }
inline Traced exp(Traced x) { return Traced::apply(Opcode::exp, x); }
inline Traced log(Traced x) { return Traced::apply(Opcode::log, x); }
inline Traced tanh(Traced x) { return Traced::apply(Opcode::tanh, x); }
inline Traced erf(Traced x) { return Traced::apply(Opcode::erf, x); }
inline Traced sigmoid(Traced x) { return Traced::apply(Opcode::sigmoid, x); }
inline Traced clamp(Traced x, Traced low, Traced high) { return Traced::apply(Opcode::clamp, x, low, high); }
inline Traced where(Traced condition, Traced a, Traced b) { return Traced::apply(Opcode::select, condition, a, b); }

using std::abs;
using std::ceil;
using std::erf;
using std::exp;
using std::floor;
using std::log;
using std::nearbyint;
using std::sqrt;
using std::tanh;

inline bool is_equal(double a, double b) { return a == b; }
inline double relu(double x) { return scalar::maximum(x, 0.0); }
inline double sigmoid(double x) { return x < 0 ? std::exp(x) / (1 + std::exp(x)) : 1 / (1 + std::exp(-x)); }
inline double clamp(double x, double low, double high) { return scalar::minimum(scalar::maximum(x, low), high); }
inline double where(bool condition, double a, double b) { return condition ? a : b; }

/// The C++ type that a `Traced` or a double computes in.
template <class T>
using Precision = std::conditional_t<std::is_same_v<T, Traced>, float, double>;

}  // namespace isonnx::ops::expression
