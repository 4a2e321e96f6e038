#include "lib/ops/block.hpp"

#include <cmath>

#include "lib/ops/math/expression.hpp"

namespace isonnx::ops {

double apply_to_doubles(Opcode opcode, double a, double b, double c) {
  switch (opcode) {
    case Opcode::copy: return a;
    case Opcode::neg: return -a;
    case Opcode::abs: return std::abs(a);
    case Opcode::relu: return expression::relu(a);
    case Opcode::exp: return std::exp(a);
    case Opcode::log: return std::log(a);
    case Opcode::tanh: return std::tanh(a);
    case Opcode::sigmoid: return expression::sigmoid(a);
    case Opcode::add: return a + b;
    case Opcode::sub: return a - b;
    case Opcode::mul: return a * b;
    case Opcode::div: return a / b;
    case Opcode::less: return a < b ? 1 : 0;
    case Opcode::less_equal: return a <= b ? 1 : 0;
    case Opcode::select: return a != 0 ? b : c;
    case Opcode::clamp: return expression::clamp(a, b, c);
    default: fail(ErrorCode::internal, "the primitive has no float64 form");
  }
}

}  // namespace isonnx::ops
