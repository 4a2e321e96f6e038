#include "kernels/product/epilogue.hpp"

#include <cmath>
#include <limits>
#include <tuple>

namespace isonnx::kernels {

// Fits the steps of a formula, one by one, into the fixed sequence of a RegisterEpilogue.
class RegisterFitter {
 public:
  explicit RegisterFitter(Epilogue& epilogue)
      : loop_(*epilogue.formula_),
        formula_(loop_.formula()),
        has_bias_(epilogue.bias_ != nullptr),
        result_(epilogue.registers_),
        gate_(epilogue.gate_),
        slots_(epilogue.operands_) {}

  bool fit() {
    for (int i = 0; i < std::ssize(formula_.steps()); ++i) {
      const Formula::Step& step = formula_.step({i});
      if (step.kind == Kind::operand && step.slot == 0) current_ = {i};
      if (step.kind == Kind::primitive) pending_.push_back({i});
    }
    // Each part takes the steps that it can from the front.
    fit_bias();
    fit_scale();
    fit_gate();
    fit_addend();
    fit_clamp();
    return taken_ == pending_.size();
  }

 private:
  using Kind = Formula::Step::Kind;
  using Extent = FormulaLoop::Extent;

  // The next step, if it applies `opcode` to the running value. That is then its first argument.
  std::optional<Formula::Step> next(Opcode opcode) const {
    if (taken_ == pending_.size()) return std::nullopt;
    Formula::Step step = formula_.step(pending_[taken_]);
    if ((opcode == Opcode::add || opcode == Opcode::mul) && step.arguments[1] == current_)
      std::swap(step.arguments[0], step.arguments[1]);
    return step.opcode == opcode && step.arguments[0] == current_ ? std::optional(step) : std::nullopt;
  }
  void take() { current_ = pending_[taken_++]; }

  bool take_number(Opcode opcode, float& number) {
    const std::optional<Formula::Step> step = next(opcode);
    if (!step || std::isnan(constant(step->arguments[1]))) return false;
    number = constant(step->arguments[1]);
    take();
    return true;
  }

  bool take_affine(Affine& affine) {
    const bool scales = take_number(Opcode::mul, affine.factor);
    return take_number(Opcode::add, affine.offset) || scales;
  }

  bool take_bounds(float& low, float& high) {
    const std::optional<Formula::Step> step = next(Opcode::clamp);
    if (!step && !next(Opcode::relu)) return false;
    low = step ? constant(step->arguments[1]) : 0;
    high = step ? constant(step->arguments[2]) : std::numeric_limits<float>::infinity();
    if (!can_clamp_quickly(low, high)) return false;
    take();
    return true;
  }

  // Takes nothing unless the steps multiply the running value by a clamped function of it.
  bool take_gate(HardGate& gate) {
    const auto start = std::pair(current_, taken_);
    if (take_affine(gate.gate) && gate.gate.offset != 0 && take_bounds(gate.low, gate.high)) {
      if (const std::optional<Formula::Step> step = next(Opcode::mul); step && step->arguments[1] == start.first) {
        take();
        return true;
      }
    }
    std::tie(current_, taken_) = start;
    return false;
  }

  void fit_bias() {
    const std::optional<Formula::Step> step = has_bias_ ? std::nullopt : next(Opcode::add);
    slots_.bias = step ? operand(step->arguments[1], Extent::per_column) : 0;
    if (slots_.bias) take();
  }

  void fit_scale() {
    const std::optional<Formula::Step> step = next(Opcode::fma);
    if (!step || !operand(step->arguments[2], Extent::per_column)) return;
    slots_.scale = operand(step->arguments[1], Extent::per_column);
    if (!slots_.scale) return;
    slots_.shift = operand(step->arguments[2], Extent::per_column);
    take();
  }

  void fit_gate() {
    const std::size_t before = taken_;
    HardGate gate;
    gate.has_gate = take_gate(gate);
    if (!gate.has_gate) {
      gate = {};
      gate.has_before = take_affine(gate.before);
      gate.has_gate = take_gate(gate);
    }
    take_number(Opcode::div, gate.divisor);
    gate.has_after = take_affine(gate.after);
    if (taken_ > before) gate_ = gate;
  }

  void fit_addend() {
    const std::optional<Formula::Step> step = next(Opcode::add);
    if (!step) return;
    const int per_column = operand(step->arguments[1], Extent::per_column);
    slots_.addend = per_column ? per_column : operand(step->arguments[1], Extent::per_element);
    result_.addend_stride = per_column ? 0 : loop_.columns();
    if (slots_.addend) take();
  }

  void fit_clamp() { result_.clamps = take_bounds(result_.low, result_.high); }

  int operand(Term term, Extent extent) const {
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
  std::optional<HardGate>& gate_;
  Epilogue::Operands& slots_;
  /// The primitives in order, how many of them are fitted, and the value that those give.
  std::vector<Term> pending_;
  std::size_t taken_ = 0;
  Term current_;
};

Epilogue::Epilogue(const float* bias, const FormulaLoop* formula)
    : bias_(bias), formula_(formula), runs_formula_(false) {
  if (!formula || RegisterFitter(*this).fit()) return;
  runs_formula_ = true;
  registers_ = {};
  gate_.reset();
  operands_ = {};
}

Epilogue Epilogue::from_row(int64_t row) const {
  Epilogue moved = *this;
  moved.first_row_ += row;
  return moved;
}

void Epilogue::apply(int64_t row, int64_t column, const Tile& sums) const {
  if (bias_ && sums.columns == 1) {
    for (int64_t i = 0; i < sums.rows; ++i) sums.data[i * sums.row_stride] += bias_[column];
  } else if (bias_) {
    for (int64_t i = 0; i < sums.rows; ++i)
      for (int64_t j = 0; j < sums.columns; ++j) sums.data[i * sums.row_stride + j] += bias_[column + j];
  }
  if (formula_) formula_->run(first_row_ + row, column, sums, true);
}

RegisterEpilogue Epilogue::registers_at(int64_t row, int64_t column) const {
  const auto at = [&](int slot, int64_t offset) { return slot ? formula_->floats(slot) + offset : nullptr; };
  RegisterEpilogue moved = registers_;
  moved.bias = bias_ ? bias_ + column : at(operands_.bias, column);
  moved.scale = at(operands_.scale, column);
  moved.shift = at(operands_.shift, column);
  moved.gate = gate_ ? &*gate_ : nullptr;
  moved.addend = at(operands_.addend, (first_row_ + row) * moved.addend_stride + column);
  return moved;
}

}  // namespace isonnx::kernels
