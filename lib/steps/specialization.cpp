#include "lib/steps/specialization.hpp"

#include "lib/steps/schedules.hpp"
#include "lib/steps/scheduling.hpp"

namespace isonnx::steps {

Specialization::Specialization() = default;
Specialization::Specialization(Specialization&&) noexcept = default;
Specialization& Specialization::operator=(Specialization&&) noexcept = default;
Specialization::~Specialization() = default;

void Specialization::infer(const Step& step, InferContext& context) {
  is_current_ = false;
  steps::infer(step, context, facts_);
}

void Specialization::specialize(const Step& step, const ComputeContext& context) {
  is_current_ = false;
  parts_.resize(step.parts.size());
  const auto input = [&](std::size_t index) { return context.has_input(index) ? &context.datum(index) : nullptr; };
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    BoundPart& part = parts_[i];
    part.inputs.clear();
    if (parts_.size() == 1) {
      for (std::size_t index = 0; index < context.input_count(); ++index) part.inputs.push_back(input(index));
    } else {
      for (const auto [index, is_part] : step.parts[i].operands)
        part.inputs.push_back(is_part ? &parts_[index].result : input(index));
      part.spec = {.type = facts_[i].type, .shape = facts_[i].fixed_shape().value()};
    }
  }
  empty_results();
  choose_tasks(step, context, parts_, tasks_);
  is_current_ = true;
}

void Specialization::empty_results() {
  for (std::size_t i = 0; i + 1 < parts_.size(); ++i)
    parts_[i].result = Tensor(parts_[i].spec.type, *parts_[i].spec.shape, nullptr);
}

void Specialization::run(const Step& step, ComputeContext& context, std::span<Datum> outputs) {
  if (!is_current_ || (parts_[0].own_formula && !parts_[0].own_formula->fits(context))) specialize(step, context);
  if (tasks_.size() == 1) return steps::run(step, tasks_[0], parts_, context, outputs);
  try {
    for (Task& task : tasks_) {
      steps::run(step, task, parts_, context, outputs);
      for (std::size_t i = task.first; i <= task.last; ++i) {
        for (const auto [index, is_part] : step.parts[i].operands) {
          Tensor* const read = is_part ? &parts_[index].result.tensor() : nullptr;
          if (read && read->bytes()) *read = Tensor(read->type(), read->shape(), nullptr);
        }
      }
    }
  } catch (...) {  // no tensor of the arena may outlive the run
    empty_results();
    throw;
  }
}

std::string Specialization::schedules() const {
  std::string names;
  for (const Task& task : tasks_) names += join_text(names.empty() ? "" : "+", name_of(task.schedule));
  return names;
}

double Specialization::flops(const Step& step, const ComputeContext& context) {
  if (parts_.size() == 1) return step.parts[0].op ? step.parts[0].op->flops(context) : 0;
  double total = 0;
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    BoundPart& part = parts_[i];
    if (step.parts[i].op)
      total += step.parts[i].op->flops({context.host(), part.inputs, {&part.spec, 1}, {&part.result, 1}});
  }
  return total;
}

}  // namespace isonnx::steps
