#include "lib/runtime/plan.hpp"

#include <isonnx/detail/hash_tables.hpp>

#include "kernels/memory/weight_memory.hpp"

namespace isonnx::runtime {
namespace {

class Planner {
 public:
  Planner(lower::LoweredSteps& lowered, const OperatorRegistry& operators, const kernels::Device& device)
      : lowered_(lowered), operators_(operators), device_(device) {}

  Plan run(Graph& graph) {
    for (const Value* input : graph.inputs()) plan_.defaults.emplace_back(input->initializer);
    std::vector<Slot> captures;
    plan_.main = translate(graph, captures);
    return std::move(plan_);
  }

 private:
  Slot add_slot(const Value* value, Datum initial = {}) {
    if (value) slots_[value] = plan_.initial_slots.size();
    plan_.initial_slots.push_back(std::move(initial));
    return plan_.initial_slots.size() - 1;
  }

  Slot slot_for(const Value* value) {
    if (!value) return no_slot;
    if (const auto found = slots_.find(value); found != slots_.end()) return found->second;
    if (!value->constant()) fail(ErrorCode::invalid_model, "'", value->name, "' is read before it is defined");
    return add_slot(value, *value->constant());
  }

  // The graph lets go of a constant after its last reader has had it.
  void note_read(Value* value) {
    if (!value || !value->constant() || ++reads_[value] < value->uses().size()) return;
    value->initializer = {};
    if (value->producer()) value->producer()->attributes.clear();
  }

  Program translate(Graph& graph, std::vector<Slot>& captures) {
    const Slot first_own = plan_.initial_slots.size();
    Program program;
    for (const Value* input : graph.inputs()) program.inputs.push_back(add_slot(input));
    for (Node& node : graph.nodes()) {
      if (node.is("Constant") && node.output() && node.output()->constant()) continue;
      try {
        program.steps.push_back(translate(node));
      } catch (const Error& error) {
        throw error.within(to_string(node));
      }
    }
    for (const Value* output : graph.outputs()) program.outputs.push_back(slot_for(output));
    find_last_reads(program, first_own, captures);
    return program;
  }

  PlannedStep translate(Node& node) {
    PlannedStep step;
    steps::Step& work = step;
    if (const auto found = lowered_.find(&node); found != lowered_.end()) {
      work = std::move(found->second);
    } else {
      std::unique_ptr<Operator> op = operators_.instantiate(node);
      work = steps::Step::of({.op = std::move(op)}, *operators_.find(node));
    }
    step.number = plan_.step_count++;
    step.node_id = node.id;
    step.place = to_string(node);
    step.name = node.output() ? node.output()->name : node.name;
    bind_inputs(node, step);
    for (const Subgraph& subgraph : node.subgraphs()) {
      step.subprograms.push_back(translate(*subgraph.graph, step.captures));
      step.subprograms.back().attribute = subgraph.attribute;
    }
    step.first_output = plan_.initial_slots.size();
    for (const Value* output : node.outputs()) {
      add_slot(output);
      step.has_output.push_back(output != nullptr);
    }
    return step;
  }

  // In place of a constant that it has released, an operator gets a tensor of that type and shape without elements.
  void bind_inputs(const Node& node, PlannedStep& step) {
    std::vector<const Tensor*> constants;
    for (const Value* input : node.inputs()) constants.push_back(input ? input->constant() : nullptr);
    PrepareContext context(device_, constants);
    const auto is_half_tensor = [](const Tensor* constant) { return constant && is_half(constant->type()); };
    if (!step.definition.widens_halves || std::ranges::none_of(constants, is_half_tensor)) steps::create(step, context);
    for (std::size_t i = 0; i < constants.size(); ++i) {
      const bool is_hollow = constants[i] && context.is_released(i);
      step.inputs.push_back(is_hollow ? add_slot(nullptr, Tensor(constants[i]->type(), constants[i]->shape(), nullptr))
                                      : slot_for(node.input(i)));
    }
    for (Value* input : node.inputs()) note_read(input);
  }

  // Walks backward, so that the first sight of a slot is its last read.
  void find_last_reads(Program& program, Slot first_own, std::vector<Slot>& captures) const {
    detail::HashSet<Slot> seen;
    const auto visit = [&](Slot slot, std::vector<Slot>& last_reads) {
      if (slot == no_slot || !plan_.initial_slots[slot].is_nothing() || !seen.insert(slot).second) return;
      (slot < first_own ? captures : last_reads).push_back(slot);
    };
    for (const Slot slot : program.outputs) visit(slot, program.leftovers);
    for (auto step = program.steps.rbegin(); step != program.steps.rend(); ++step) {
      for (const Slot slot : step->inputs) visit(slot, step->last_reads);
      for (const Slot slot : step->captures) visit(slot, step->last_reads);
      for (std::size_t i = 0; i < step->has_output.size(); ++i) visit(step->first_output + i, step->last_reads);
    }
    for (const Slot slot : program.inputs) visit(slot, program.leftovers);
  }

  lower::LoweredSteps& lowered_;
  const OperatorRegistry& operators_;
  const kernels::Device& device_;
  Plan plan_;
  detail::HashMap<const Value*, Slot> slots_;
  detail::HashMap<const Value*, std::size_t> reads_;
};

}  // namespace

Plan make_plan(Graph& graph, lower::LoweredSteps& lowered, const OperatorRegistry& operators,
               const kernels::Device& device) {
  const kernels::WeightSlabs slabs;
  return Planner(lowered, operators, device).run(graph);
}

}  // namespace isonnx::runtime
