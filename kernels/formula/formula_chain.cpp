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

}  // namespace

FormulaChain::FormulaChain(const Formula& formula) {
  if (formula.temporaries() == 0 || formula.temporaries() > chain_temporaries) return;
  int accumulator = -1;
  for (int i = 0; i < std::ssize(formula.steps()); ++i) {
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

bool FormulaChain::append(const Formula& formula, int index, int accumulator) {
  const Formula::Step& step = formula.step({index});
  const auto [a, b, c] = step.arguments;
  const auto is = [&](Term term, Kind kind) { return formula.step(term).kind == kind; };
  const bool is_bound = step.opcode == Opcode::clamp && is(b, Kind::constant) && is(c, Kind::constant) &&
                        can_clamp_quickly(formula.step(b).value, formula.step(c).value);
  if (!is_bound && !can_chain(step.opcode)) return false;
  if (step.opcode == Opcode::fma && (is(b, Kind::primitive) || is(c, Kind::primitive))) return false;

  if (operand_count(step.opcode) == 2 && a.index != accumulator && b.index == accumulator) {
    links_.push_back({Action::reverse, step.opcode, {a.index, -1}});
    return true;
  }
  if (a.index != accumulator) links_.push_back({.action = Action::load, .steps = {a.index, -1}});
  links_.push_back({is_bound ? Action::bound : Action::forward, step.opcode, {b.index, c.index}});
  return true;
}

void FormulaChain::run(const ChainKernels& kernels, const Formula& formula, std::span<const TileOperand> operands,
                       const Tile& target) const {
  const int64_t count = std::ssize(links_);
  const Scratch<ChainLink> links(count);
  for (int64_t i = 0; i < count; ++i) {
    links[i] = {links_[i].action, links_[i].opcode, 0, {}};
    for (int o = 0; o < 2 && links_[i].steps[o] >= 0; ++o) {
      const Formula::Step& step = formula.step({links_[i].steps[o]});
      if (step.kind == Kind::primitive) links[i].slot = step.slot;
      if (step.kind == Kind::operand) links[i].operands[o] = operands[step.slot];
      if (step.kind == Kind::constant) links[i].operands[o] = {&step.value, 0, true};
    }
    links[i].shortcut = shortcut_of(links[i]);
  }
  const auto is_dense = [&](const TileOperand& operand) {
    return operand.repeats ? operand.row_stride == 0 : operand.row_stride == target.columns;
  };
  if (target.rows > 1 && (target.row_stride != target.columns || !std::ranges::all_of(operands, is_dense)))
    return kernels.run(links.data(), count, target);

  // Dense elements are cut into rows that suit the kernel, and one short row.
  const auto for_each_stream = [&](const auto& edit) {
    for (ChainLink& link : std::span(links.data(), links_.size()))
      for (TileOperand& operand : link.operands)
        if (operand.data) edit(operand);
  };
  const int64_t size = target.rows * target.columns;
  const int64_t whole = size / kernels.columns * kernels.columns;
  for_each_stream([&](TileOperand& operand) { operand.row_stride = operand.repeats ? 0 : kernels.columns; });
  kernels.run(links.data(), count, {target.data, kernels.columns, size / kernels.columns, kernels.columns});
  if (whole == size) return;
  for_each_stream([&](TileOperand& operand) { operand.data += operand.repeats ? 0 : whole; });
  kernels.run(links.data(), count, {target.data + whole, 0, 1, size - whole});
}

}  // namespace isonnx::kernels
