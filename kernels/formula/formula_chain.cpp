#include "kernels/formula/formula_chain.hpp"

#include <algorithm>

#include "kernels/formula/formula.hpp"
#include "kernels/memory/scratch.hpp"

namespace isonnx::kernels {
namespace {

using Action = ChainLink::Action;
using Kind = Formula::Step::Kind;

ChainLink::Shortcut shortcut_of(const ChainLink& link) {
  using enum ChainLink::Shortcut;
  const TileOperand& other = link.operands[0];
  const bool is_number = other.data && other.repeats && other.row_stride == 0;
  const bool is_rows = other.data && !other.repeats;
  if (link.action == Action::keep) return keep;
  if (link.action == Action::bound) return bound;
  if (link.action == Action::load) return is_rows ? load_rows : none;
  if (link.opcode == Opcode::add) return is_number ? add_number : is_rows ? add_rows : none;
  if (link.opcode == Opcode::mul) return is_number ? mul_number : is_rows ? mul_rows : other.data ? none : mul_kept;
  return link.opcode == Opcode::div && link.action == Action::forward && is_number ? div_number : none;
}

int first_after_values_per_row(const Formula& formula) {
  std::vector<bool> is_per_row(formula.steps().size());
  const auto is_narrow = [&](Term term) {
    return term.index < 0 || is_per_row[term.index] || formula.step(term).kind == Kind::constant;
  };
  int first = 0;
  for (int i = 0; i < std::ssize(is_per_row); ++i) {
    const Formula::Step& step = formula.step({i});
    is_per_row[i] = step.kind == Kind::primitive &&
                    (reduces_rows(step.opcode) || (first > 0 && std::ranges::all_of(step.arguments, is_narrow)));
    if (is_per_row[i]) first = i + 1;
  }
  return first;
}

}  // namespace

FormulaChain::FormulaChain(const Formula& formula) : first_(first_after_values_per_row(formula)) {
  const auto primitives =
      std::ranges::count(std::span(formula.steps()).subspan(first_step()), Kind::primitive, &Formula::Step::kind);
  if (primitives < 2 || formula.temporaries() > chain_temporaries) return;
  int accumulator = -1;
  for (int i = first_; i < std::ssize(formula.steps()); ++i) {
    if (formula.step({i}).kind != Kind::primitive) continue;
    if (!append(formula, i, accumulator)) {
      links_.clear();
      return;
    }
    links_.push_back({.action = Action::keep, .steps = {i, -1}});
    accumulator = i;
  }
  std::vector<bool> is_read(formula.steps().size());
  for (const Link& link : links_)
    if (link.action != Action::keep && link.steps[0] >= 0) is_read[link.steps[0]] = true;
  std::erase_if(links_, [&](const Link& link) { return link.action == Action::keep && !is_read[link.steps[0]]; });
}

bool FormulaChain::holds(const Formula& formula, int index) const {
  return index >= first_ && formula.step({index}).kind == Kind::primitive;
}

bool FormulaChain::append(const Formula& formula, int index, int accumulator) {
  const Formula::Step& step = formula.step({index});
  const auto [a, b, c] = step.arguments;
  const auto is = [&](Term term, Kind kind) { return formula.step(term).kind == kind; };
  const bool is_bound = step.opcode == Opcode::clamp && is(b, Kind::constant) && is(c, Kind::constant) &&
                        can_clamp_quickly(formula.step(b).value, formula.step(c).value);
  if (!is_bound && !can_chain(step.opcode)) return false;
  if (step.opcode == Opcode::fma && (holds(formula, b.index) || holds(formula, c.index))) return false;

  if (operand_count(step.opcode) == 2 && step.opcode != Opcode::leaky && a.index != accumulator &&
      b.index == accumulator) {
    links_.push_back({Action::reverse, step.opcode, {a.index, -1}});
    return true;
  }
  if (a.index != accumulator) links_.push_back({.action = Action::load, .steps = {a.index, -1}});
  links_.push_back({is_bound ? Action::bound : Action::forward, step.opcode, {b.index, c.index}});
  return true;
}

void FormulaChain::run(const ChainKernels& kernels, const Formula& formula, const TileOperand* values,
                       const Tile& target) const {
  const int64_t count = std::ssize(links_);
  const Scratch<ChainLink> links(count);
  bool is_dense = target.row_stride == target.columns;
  for (int64_t i = 0; i < count; ++i) {
    links[i] = {links_[i].action, links_[i].opcode, 0, {}};
    for (int o = 0; o < 2 && links_[i].steps[o] >= 0; ++o) {
      const int index = links_[i].steps[o];
      if (holds(formula, index)) {
        links[i].slot = formula.step({index}).slot;
      } else {
        links[i].operands[o] = values[index];
        if (target.rows == 1 && values[index].repeats) links[i].operands[o].row_stride = 0;
        is_dense &= values[index].row_stride == (values[index].repeats ? 0 : target.columns);
      }
    }
    links[i].shortcut = shortcut_of(links[i]);
  }
  kernels.run(links.data(), count, is_dense ? Tile{target.data, 0, 1, target.rows * target.columns} : target);
}

}  // namespace isonnx::kernels
