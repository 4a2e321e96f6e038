#include "kernels/epilogue.hpp"

#include <limits>
#include <optional>

namespace isonnx::kernels {
namespace {

using Kind = Formula::Step::Kind;

// Fits the steps of a formula, one by one, into the fixed sequence of a RegisterEpilogue.
class RegisterFitter {
 public:
  RegisterFitter(const FormulaLoop& loop, const RegisterEpilogue& start)
      : loop_(loop), formula_(loop.formula()), result_(start) {}

  std::optional<RegisterEpilogue> fit() {
    for (int i = 0; i < std::ssize(formula_.steps()); ++i) {
      const Formula::Step& step = formula_.step({i});
      if (step.kind == Kind::operand && step.slot == 0) current_ = {i};
      if (step.kind != Kind::primitive) continue;
      if (result_.clamps || !fit(step)) return std::nullopt;
      current_ = {i};
    }
    return result_;
  }

 private:
  bool fit(const Formula::Step& step) {
    const auto [a, b, c] = step.arguments;
    if (step.opcode == Opcode::add) return (a == current_ && add(b)) || (b == current_ && add(a));
    if (a != current_) return false;
    if (step.opcode == Opcode::relu) return clamp(0, std::numeric_limits<float>::infinity());
    if (step.opcode == Opcode::clamp) return clamp(constant(b), constant(c));
    if (step.opcode != Opcode::fma || result_.scale || result_.addend) return false;
    result_.scale = operand(b, FormulaLoop::Extent::per_column);
    result_.shift = operand(c, FormulaLoop::Extent::per_column);
    return result_.scale && result_.shift;
  }

  bool add(Term term) {
    if (result_.addend) return false;
    const float* per_column = operand(term, FormulaLoop::Extent::per_column);
    if (per_column && !result_.bias && !result_.scale) {
      result_.bias = per_column;
      return true;
    }
    result_.addend = per_column ? per_column : operand(term, FormulaLoop::Extent::per_element);
    result_.addend_stride = per_column ? 0 : loop_.columns();
    return result_.addend != nullptr;
  }

  bool clamp(float low, float high) {
    result_.clamps = can_clamp_quickly(low, high);
    result_.low = low;
    result_.high = high;
    return result_.clamps;
  }

  const float* operand(Term term, FormulaLoop::Extent extent) const {
    const Formula::Step& step = formula_.step(term);
    return step.kind == Kind::operand ? loop_.operand_if(step.slot, extent) : nullptr;
  }

  float constant(Term term) const {
    const Formula::Step& step = formula_.step(term);
    return step.kind == Kind::constant ? step.value : std::numeric_limits<float>::quiet_NaN();
  }

  const FormulaLoop& loop_;
  const Formula& formula_;
  RegisterEpilogue result_;
  Term current_;
};

}  // namespace

Epilogue::Epilogue(const float* bias, const FormulaLoop* formula) : registers_{.bias = bias}, formula_(formula) {
  if (!formula) return;
  if (const std::optional<RegisterEpilogue> fitted = RegisterFitter(*formula, registers_).fit()) {
    registers_ = *fitted;
    formula_ = nullptr;
  }
}

Epilogue Epilogue::from_row(int64_t row) const {
  Epilogue moved = *this;
  moved.first_row_ += row;
  return moved;
}

RegisterEpilogue Epilogue::registers_at(int64_t row, int64_t column) const {
  RegisterEpilogue moved = registers_;
  for (const float** per_column : {&moved.bias, &moved.scale, &moved.shift})
    if (*per_column) *per_column += column;
  if (moved.addend) moved.addend += (first_row_ + row) * moved.addend_stride + column;
  return moved;
}

}  // namespace isonnx::kernels
