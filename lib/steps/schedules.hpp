#pragma once

#include "lib/steps/task.hpp"

namespace isonnx::steps {

/// As profiles show it.
std::string_view name_of(Schedule schedule);

/// Runs a task of `step`. That of the last part sets the outputs of `context`, and any other its last part's result.
void run(const Step& step, Task& task, std::span<BoundPart> parts, ComputeContext& context, std::span<Datum> outputs);

}  // namespace isonnx::steps
