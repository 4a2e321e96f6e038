#include "kernels/product/epilogue.hpp"

#include <cmath>
#include <limits>

namespace isonnx::kernels {

// Fits the steps of a formula, one by one, into the fixed sequence of a RegisterEpilogue.
class RegisterFitter {
 public:
  explicit RegisterFitter(Epilogue& epilogue)
      : loop_(*epilogue.formula_),
        formula_(loop_.formula()),
        has_bias_(epilogue.bias_ != nullptr),
        result_(epilogue.registers_),
        slots_(epilogue.operands_) {}

  bool fit() {
    for (int i = 0; i < std::ssize(formula_.steps()); ++i) {
      const Formula::Step& step = formula_.step({i});
      if (step.kind == Kind::operand && step.slot == 0) current_ = {i};
      if (step.kind != Kind::primitive) continue;
      if (result_.clamps || !fit(step)) return false;
      current_ = {i};
    }
    return true;
  }

 private:
  using Kind = Formula::Step::Kind;

  bool fit(const Formula::Step& step) {
    const auto [a, b, c] = step.arguments;
    if (step.opcode == Opcode::add) return (a == current_ && add(b)) || (b == current_ && add(a));
    if (a != current_) return false;
    if (step.opcode == Opcode::relu) return clamp(0, std::numeric_limits<float>::infinity());
    if (step.opcode == Opcode::clamp) return clamp(constant(b), constant(c));
    if (step.opcode != Opcode::fma || slots_.scale || slots_.addend) return false;
    slots_.scale = operand(b, FormulaLoop::Extent::per_column);
    slots_.shift = operand(c, FormulaLoop::Extent::per_column);
    return slots_.scale && slots_.shift;
  }

  bool add(Term term) {
    if (slots_.addend) return false;
    const int per_column = operand(term, FormulaLoop::Extent::per_column);
    if (per_column && !has_bias_ && !slots_.bias && !slots_.scale) {
      slots_.bias = per_column;
      return true;
    }
    slots_.addend = per_column ? per_column : operand(term, FormulaLoop::Extent::per_element);
    result_.addend_stride = per_column ? 0 : loop_.columns();
    return slots_.addend != 0;
  }

  bool clamp(float low, float high) {
    result_.clamps = can_clamp_quickly(low, high);
    result_.low = low;
    result_.high = high;
    return result_.clamps;
  }

  int operand(Term term, FormulaLoop::Extent extent) const {
    const Formula::Step& step = formula_.step(term);
    return step.kind == Kind::operand && loop_.has_floats(step.slot, extent) ? step.slot : 0;
  }

  float constant(Term term) const {
    const Formula::Step& step = formula_.step(term);
    return step.kind == Kind::constant ? step.value : std::numeric_limits<float>::quiet_NaN();
  }

  const FormulaLoop& loop_;
  const Formula& formula_;
  bool has_bias_;
  RegisterEpilogue& result_;
  Epilogue::Operands& slots_;
  Term current_;
};

Epilogue::Epilogue(const float* bias, const FormulaLoop* formula)
    : bias_(bias), formula_(formula), runs_formula_(false) {
  if (!formula || RegisterFitter(*this).fit()) return;
  runs_formula_ = true;
  registers_ = {};
  operands_ = {};
}

Epilogue Epilogue::from_row(int64_t row) const {
  Epilogue moved = *this;
  moved.first_row_ += row;
  return moved;
}

void Epilogue::apply(int64_t row, int64_t column, const Tile& sums) const {
  const RegisterEpilogue steps = registers_at(row, column);
  const auto each = [sums](auto function) {
    if (sums.columns < 4 && sums.columns < sums.rows) {
      for (int64_t j = 0; j < sums.columns; ++j)
        for (int64_t i = 0; i < sums.rows; ++i) function(sums.data[i * sums.row_stride + j], i, j);
    } else {
      for (int64_t i = 0; i < sums.rows; ++i)
        for (int64_t j = 0; j < sums.columns; ++j) function(sums.data[i * sums.row_stride + j], i, j);
    }
  };
  if (steps.bias) each([=](float& x, int64_t /*i*/, int64_t j) { x += steps.bias[j]; });
  if (steps.scale) each([=](float& x, int64_t /*i*/, int64_t j) { x = std::fma(x, steps.scale[j], steps.shift[j]); });
  if (steps.addend) each([=](float& x, int64_t i, int64_t j) { x += steps.addend[i * steps.addend_stride + j]; });
  if (steps.clamps)
    each([=](float& x, int64_t /*i*/, int64_t /*j*/) { x = std::min(x <= steps.low ? steps.low : x, steps.high); });
  finish(row, column, sums);
}

RegisterEpilogue Epilogue::registers_at(int64_t row, int64_t column) const {
  const auto at = [&](int slot, int64_t offset) { return slot ? formula_->floats(slot) + offset : nullptr; };
  RegisterEpilogue moved = registers_;
  moved.bias = bias_ ? bias_ + column : at(operands_.bias, column);
  moved.scale = at(operands_.scale, column);
  moved.shift = at(operands_.shift, column);
  moved.addend = at(operands_.addend, (first_row_ + row) * moved.addend_stride + column);
  return moved;
}

}  // namespace isonnx::kernels
