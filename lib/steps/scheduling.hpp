#pragma once

#include "lib/steps/task.hpp"

namespace isonnx::steps {

/// Chooses kernels for parts whose inputs and shapes have been filled in, and cuts them into tasks. Parts that these
/// shapes keep from running together, as when a formula broadcasts its product, simply get a task each.
void choose_tasks(const Step& step, const ComputeContext& context, std::span<BoundPart> parts,
                  std::vector<Task>& tasks);

}  // namespace isonnx::steps
