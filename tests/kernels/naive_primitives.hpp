#pragma once

#include <cmath>
#include <stdexcept>

#include "kernels/formula/elementwise.hpp"

namespace isonnx::test {

template <class T>
T ieee_maximum(T a, T b) {
  return std::isnan(a) || a > b || (a == b && !std::signbit(a)) ? a : b;
}

template <class T>
T ieee_minimum(T a, T b) {
  return -ieee_maximum(-a, -b);
}

/// The primitives that are one IEEE 754 operation, or a choice.
template <class T>
T naive_primitive(kernels::Opcode opcode, T a, T b, T c) {
  using kernels::Opcode;
  switch (opcode) {
    case Opcode::copy: return a;
    case Opcode::neg: return -a;
    case Opcode::abs: return std::abs(a);
    case Opcode::sqrt: return std::sqrt(a);
    case Opcode::floor: return std::floor(a);
    case Opcode::ceil: return std::ceil(a);
    case Opcode::round: return std::nearbyint(a);
    case Opcode::relu: return ieee_maximum(a, T{0});
    case Opcode::is_nan: return std::isnan(a);
    case Opcode::add: return a + b;
    case Opcode::sub: return a - b;
    case Opcode::mul: return a * b;
    case Opcode::div: return a / b;
    case Opcode::max: return ieee_maximum(a, b);
    case Opcode::min: return ieee_minimum(a, b);
    case Opcode::leaky: return a < 0 ? b * a : a;
    case Opcode::less: return a < b;
    case Opcode::less_equal: return a <= b;
    case Opcode::equal: return a == b;
    case Opcode::fma: return std::fma(a, b, c);
    case Opcode::select: return a != 0 ? b : c;
    case Opcode::clamp: return ieee_minimum(ieee_maximum(a, b), c);
    default: throw std::logic_error("the opcode has no naive form");
  }
}

}  // namespace isonnx::test
