#include "lib/steps/scheduling.hpp"

#include "lib/ops/base/device_of.hpp"

namespace isonnx::steps {
namespace {

using std::int64_t;
using std::size_t;

class Scheduler {
 public:
  Scheduler(const Step& step, const ComputeContext& context, std::span<BoundPart> parts)
      : step_(step), context_(context), parts_(parts) {}

  void choose_kernels(size_t index) const {
    const Part& part = step_.parts[index];
    BoundPart& bound = parts_[index];
    const ComputeContext own =
        parts_.size() == 1 ? context_
                           : ComputeContext(context_.host(), bound.inputs, {&bound.spec, 1}, {&bound.result, 1});
    bound.loop.reset();
    bound.source.reset();
    bound.own_formula.reset();
    bound.is_epilogue = !part.op && index > 0 && can_finish(index - 1);
    if (bound.is_epilogue) {
      const Datum* const sums = std::exchange(bound.inputs[0], nullptr);
      bound.loop.emplace(ops::formula_loop(part.formula, own, false));
      bound.inputs[0] = sums;
    } else if (!part.op) {
      if (has_elements(own)) bound.loop.emplace(ops::formula_loop(part.formula, own, true));
    } else if (ops::Traits::of(*part.op).source_kind() != ops::SourceKind::none) {
      if (has_elements(own) && own.output_spec().type == DataType::float32)
        bound.source = ops::Traits::of(*part.op).source(own, part.is_channels_last);
    } else if (part.layouts.empty()) {
      bound.own_formula = ops::OwnFormula::of(*part.op, step_.definition.widens_halves, own);
      if (bound.own_formula && has_elements(own))
        bound.loop.emplace(ops::formula_loop(bound.own_formula->formula(), own, true));
    }
  }

  Task task_from(size_t first) const {
    Task task = {.first = first, .last = first};
    if (!step_.parts[first].op || parts_[first].own_formula) task.schedule = Schedule::by_formula;
    if (!parts_[first].source) return task;
    task.schedule = Schedule::by_blocks;
    add_source(task, first);
    if (continues_as_attention(task)) {
      task.schedule = Schedule::by_rows;
      add_source(task, task.last + 1);
    } else if (kernel_of<ops::WindowSource>(first)) {
      extend_by_bands(task);
    }
    return task;
  }

  // The windows that feed the Concat write their shares of it.
  void write_into_slices(std::vector<Task>& tasks) const {
    if (!step_.joins_channels || !has_elements(context_)) return;
    tasks.back().schedule = Schedule::by_slices;
    auto task = tasks.begin();
    int64_t channel = 0;
    for (size_t i = 0; const Operand& operand : step_.parts.back().operands) {
      const Tensor& image = parts_.back().inputs[i++]->tensor();
      while (operand.is_part && task->last < operand.index) ++task;
      if (operand.is_part && kernel_of<ops::WindowSource>(task->first)) task->first_channel = channel;
      if (image.count() > 0) channel += image.shape().back();
    }
  }

 private:
  static bool has_elements(const ComputeContext& context) {
    return context.output_spec().shape && context.output_shape().count() > 0;
  }

  template <class Kernel>
  const Kernel* kernel_of(size_t index) const {
    return index < parts_.size() && parts_[index].source ? std::get_if<Kernel>(&parts_[index].source->kernel) : nullptr;
  }

  bool feeds_the_next(size_t index) const {
    return index + 1 < parts_.size() && !step_.parts[index + 1].operands.empty() &&
           step_.parts[index + 1].operands[0] == Operand{index, true};
  }

  // Whether the formula after a part can work on that part's blocks.
  bool can_finish(size_t index) const {
    const OutputSpec& result = parts_[index + 1].spec;
    return parts_[index].source && feeds_the_next(index) && result.type == DataType::float32 &&
           result.shape == parts_[index].spec.shape;
  }

  void add_source(Task& task, size_t index) const {
    const BoundPart& part = parts_[index];
    const bool has_formula = index + 1 < parts_.size() && parts_[index + 1].is_epilogue;
    task.sources.push_back(index);
    task.epilogues.emplace_back(part.source->has_bias ? part.inputs[2]->tensor().data<float>() : nullptr,
                                has_formula ? &*parts_[index + 1].loop : nullptr);
    task.last = has_formula ? index + 1 : index;
  }

  bool continues_as_attention(const Task& task) const {
    const auto* scores = kernel_of<ops::MatrixSource>(task.first);
    const auto* mixing = kernel_of<ops::MatrixSource>(task.last + 1);
    return scores && mixing && feeds_the_next(task.last) && !scores->weights && !mixing->weights &&
           scores->geometry.depth > 0 && scores->geometry.rows == mixing->geometry.rows &&
           scores->geometry.batches() == mixing->geometry.batches();
  }

  void extend_by_bands(Task& task) const {
    std::vector<size_t> windows = {task.first};
    for (size_t last = task.last; feeds_the_next(last) && kernel_of<ops::WindowSource>(last + 1);) {
      windows.push_back(++last);
      if (last + 1 < parts_.size() && parts_[last + 1].is_epilogue) ++last;
    }
    if (windows.size() == 1) return;
    for (const size_t window : windows) task.layers.push_back(kernel_of<ops::WindowSource>(window)->layer);
    const int64_t batch = parts_[task.first].inputs[0]->tensor().shape()[0];
    task.layers.resize(kernels::layers_for_bands(task.layers, batch, device_of(context_).threads()));
    for (size_t i = 1; i < task.layers.size(); ++i) add_source(task, windows[i]);
    if (task.layers.size() > 1) task.schedule = Schedule::by_bands;
  }

  const Step& step_;
  const ComputeContext& context_;
  std::span<BoundPart> parts_;
};

}  // namespace

void choose_tasks(const Step& step, const ComputeContext& context, std::span<BoundPart> parts,
                  std::vector<Task>& tasks) {
  const Scheduler scheduler(step, context, parts);
  for (size_t i = 0; i < parts.size(); ++i) scheduler.choose_kernels(i);
  tasks.clear();
  for (size_t first = 0; first < parts.size(); first = tasks.back().last + 1)
    tasks.push_back(scheduler.task_from(first));
  scheduler.write_into_slices(tasks);
}

}  // namespace isonnx::steps
